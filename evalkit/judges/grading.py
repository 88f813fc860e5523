"""Calling any judge, and making sure that what it returns is a verdict."""

import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any, SupportsFloat

from evalkit.core import Judge, JudgeError, SandboxError, Submission, TrialError, Verdict
from evalkit.core.calling import call


def judge_name(judge: Callable[..., Any]) -> str:
    """What results call this judge."""
    judge = getattr(judge, "func", judge)  # a partial goes by its function
    return str(getattr(judge, "name", None) or getattr(judge, "__name__", type(judge).__name__))


def grade(judge: Judge, submission: Submission) -> Verdict:
    """The judge's verdict. A judge that breaks raises JudgeError, so that the agent is not blamed."""
    try:
        result = call(judge, submission)
    except (JudgeError, SandboxError):
        raise
    except TrialError as error:
        raise JudgeError(f"The judge {judge_name(judge)} failed: {error}", fatal=error.fatal) from error
    except (Exception, SystemExit) as error:
        raise JudgeError(f"The judge {judge_name(judge)} raised {type(error).__name__}: {error}") from error
    return as_verdict(result, judge_name(judge))


def as_verdict(result: Any, name: str) -> Verdict:
    """A Verdict, number or bool as a Verdict whose scores are finite floats and whose reasons are text."""
    verdict = result if isinstance(result, Verdict) else Verdict(result)
    if not (isinstance(verdict.rewards, Mapping) and isinstance(verdict.details, Mapping)):
        raise JudgeError(f"The judge {name} gave a Verdict whose rewards or details are not a dict.")
    rewards = {str(key): _number(value, name) for key, value in verdict.rewards.items()}
    rationale = str("" if verdict.rationale is None else verdict.rationale)
    return replace(verdict, score=_number(verdict.score, name), rationale=rationale, rewards=rewards)


def _number(value: Any, name: str) -> float:
    # Arrays and NumPy strings claim to support float(), and then refuse.
    with suppress(TypeError, ValueError, OverflowError):
        if isinstance(value, SupportsFloat) and math.isfinite(value):
            return float(value)
    raise JudgeError(
        f"The judge {name} gave {value!r:.100} as a score. "
        "A judge returns a finite number, a bool or a Verdict."
    )
