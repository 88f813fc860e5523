"""Numbers and verdicts in words."""

from collections.abc import Hashable, Sequence
from math import erf, isfinite, sqrt
from statistics import fmean
from typing import TYPE_CHECKING

from evalkit.core.wording import counted
from evalkit.stats.intervals import mean_interval, wilson_ci

if TYPE_CHECKING:
    from evalkit.jobs import Job

SCRIPTED = "Scripted agent: these scores come from a fixed program, not from a model."


def format_ci(successes: float, total: int, z: float = 1.96) -> str:
    """Such as `50.0% [23.7%, 76.3%] (95% CI, n=10)`."""
    low, high = wilson_ci(successes, total, z)
    if not total:
        return "N/A (no trials)"
    return f"{successes / total:.1%} [{low:.1%}, {high:.1%}] ({100 * erf(z / sqrt(2)):.3g}% CI, n={total})"


def format_score(score: float, bounded: bool = True) -> str:
    """A percentage, or a plain number where rewards do not lie between 0 and 1."""
    if not isfinite(score):
        return "n/a"
    return f"{score:.1%}" if bounded else f"{score:,.5g}"


def format_change(change: float, bounded: bool = True, unit: str = " points") -> str:
    if not isfinite(change):
        return "n/a"
    return f"{100 * change:+z.1f}{unit}" if bounded else f"{change:+z,.4g}"


def format_size(change: float, bounded: bool = True) -> str:
    """A change without its sign."""
    return format_change(abs(change), bounded).lstrip("+")


def format_range(low: float, high: float, bounded: bool = True) -> str:
    return f"{format_score(low, bounded)} to {format_score(high, bounded)}" if isfinite(low) else "n/a"


def format_change_range(low: float, high: float, bounded: bool = True) -> str:
    return (
        f"{format_change(low, bounded, '')} to {format_change(high, bounded, '')}" if isfinite(low) else "n/a"
    )


def format_p(p_value: float, equals: str = "") -> str:
    if not isfinite(p_value):
        return "n/a"
    return "< 0.001" if p_value < 0.001 else f"{equals}{p_value:.3f}"


def counted_tasks(count: int, clusters: Sequence[Hashable] | None) -> str:
    """It names the clusters, since they explain an interval that is wide for its number of tasks."""
    units = len(set(clusters)) if clusters else count
    return counted(count, "task") + (f" in {counted(units, 'cluster')}" if units < count else "")


def trial_counts(planned: int, scored: int, errored: int) -> str:
    return f"{planned:,} planned, {scored:,} scored, {errored:,} errored"


def clipped(value: object, most: int = 48) -> str:
    """On one line, and no longer than a table's cell."""
    text = " ".join(str(value).split())
    return text if len(text) <= most else text[: most - 1] + "…"


def job_headline(job: "Job") -> str:
    """A one-agent job in one line, and why it stopped if it did. A job folder needs no pandas for it."""
    tasks = job.scores
    scores = [score for attempts in tasks.values() for score in attempts]
    counts = trial_counts(job.planned, len(scores), job.errored) + (f"\n{job.stopped}" if job.stopped else "")
    label = " (scripted agent)" if job.scripted else ""
    if not scores:
        return f"No score{label}: {counts}"
    clusters = None
    if column := job.info.cluster_by:
        values = {task.id: task.metadata.get(column) for task in job.tasks.values()}
        clusters = [(task,) if values.get(task) in (None, "") else str(values[task]) for task in tasks]
    bounded = min(scores) >= 0 and max(scores) <= 1
    mean, low, high = mean_interval([fmean(attempts) for attempts in tasks.values()], clusters, bounded)
    interval = f"95% interval {format_range(low, high, bounded)}, {counted_tasks(len(tasks), clusters)}"
    return f"Score{label} {format_score(mean, bounded)} ({interval}): {counts}"
