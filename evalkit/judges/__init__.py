"""Judges turn a submission into a verdict."""

from evalkit.judges.assertions import (
    file_absent,
    file_contains,
    file_equals,
    file_excludes,
    final_text_contains,
    final_text_excludes,
    final_text_matches,
    in_turn,
    tool_called,
    tool_not_called,
    tools_called_in_order,
)
from evalkit.judges.choice import choose_judges
from evalkit.judges.criteria import llm_judge
from evalkit.judges.grading import grade, judge_name
from evalkit.judges.keyed import KeyJudge, Matcher, RubricJudge
from evalkit.judges.scorer import TrajectoryScorer
from evalkit.matcher import matches

__all__ = [
    "KeyJudge",
    "Matcher",
    "RubricJudge",
    "TrajectoryScorer",
    "choose_judges",
    "file_absent",
    "file_contains",
    "file_equals",
    "file_excludes",
    "final_text_contains",
    "final_text_excludes",
    "final_text_matches",
    "grade",
    "in_turn",
    "judge_name",
    "llm_judge",
    "matches",
    "tool_called",
    "tool_not_called",
    "tools_called_in_order",
]
