"""Which judge scores which task. Whatever is missing is refused here, before anything is spent."""

import inspect
import re
from collections.abc import Iterable
from typing import Any

from evalkit.core import EvalkitError, Judge, Task
from evalkit.core.importing import load
from evalkit.judges.keyed import NAME_A_MODEL, KeyJudge, Matcher, RubricJudge
from evalkit.judges.rubric import default_judge_model
from evalkit.judges.scorer import refuse_if_empty

MAX_KEY_WORDS = 8  # past this a key is a sentence, which has too many right wordings for rules


def choose_judges(
    tasks: Iterable[Task], judge: Judge | str | None = None, judge_model: Any = None
) -> list[Judge]:
    """One judge per task: the one given, else the task's own, else a comparison with its key."""
    model = judge_model or default_judge_model()
    if isinstance(judge, str) and ":" in judge:
        judge = load(judge)
    if judge == "rubric" and not model:
        raise EvalkitError(f"The rubric judge needs a model. {NAME_A_MODEL}.")
    if not (judge is None or callable(judge) or judge in ("matcher", "rubric")):
        raise EvalkitError(f"{judge!r} is not a judge. Use matcher, rubric, a function or module:function.")
    refuse_if_empty(judge)
    if inspect.isfunction(judge):
        try:
            inspect.signature(judge, follow_wrapped=False).bind(None)
        except TypeError:
            raise EvalkitError(
                f"The judge {judge.__name__} must take one argument, a Submission. "
                "The answer is its `answer`, and the key its `task.answer`."
            ) from None
    return [_choose(task, judge, model) for task in tasks]


def _choose(task: Task, asked: Judge | str | None, model: Any) -> Judge:
    chosen: Any
    if asked == "matcher":
        chosen = Matcher()
    elif asked == "rubric":
        chosen = task.judge if isinstance(task.judge, KeyJudge) else KeyJudge()
    else:
        chosen = asked or task.judge or KeyJudge()
    if hasattr(chosen, "with_model"):
        chosen = chosen.with_model(model) or chosen

    key = (task.answer or "").strip()
    needs_key = isinstance(chosen, Matcher) or (
        isinstance(chosen, RubricJudge) and "{ground_truth}" in chosen.rubric
    )
    if needs_key and not key:
        raise EvalkitError(
            f"Task {task.id} has no answer to compare with. Give it one, or name a judge that needs none "
            "with --judge module:function (judge= in Python)."
        )
    if isinstance(chosen, Matcher) and not asked and (words := _words(key)) > MAX_KEY_WORDS:
        raise EvalkitError(
            f"The key of task {task.id} is free text ({words} words), so it needs a judge model. "
            f"{NAME_A_MODEL}, or use --judge matcher to accept only the key's own words."
        )
    return chosen


def _words(key: str) -> int:
    """Chinese and Japanese have no spaces, and about two characters to a word. Katakana spells out names."""
    return len(key.split()) + len(re.findall(r"[\u3041-\u309f\u3400-\u9fff]", key)) // 2
