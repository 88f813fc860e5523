"""What a comparison means, in words, and whether it passes a gate."""

from math import isfinite
from typing import Literal, NamedTuple

import pandas as pd

from evalkit.core.wording import counted, listed
from evalkit.stats.intervals import ALPHA, Difference
from evalkit.stats.pairing import Pairing
from evalkit.stats.scores import INFRASTRUCTURE, judges_of
from evalkit.stats.wording import counted_tasks, format_change, format_change_range, format_p, format_size

Outcome = Literal["better", "worse", "same", "unclear"]
FEWEST_TASKS = 6  # with fewer, not even losing every task is significant
MOST_UNPAIRED = 0.2  # the share of tasks that a gate lets go without a score
OTHER_SCALES = "Only one job's scores lie between 0 and 1, so the two may not share a scale."


class Gate(NamedTuple):
    passed: bool
    reason: str
    unclear: bool = False  # a loss beyond the margin is neither shown nor ruled out


def outcome(both: Pairing, test: Difference, margin: float) -> Outcome:
    if both.is_real(test):
        return "better" if test.difference > 0 else "worse"
    is_small = test.p_value >= ALPHA and -margin <= test.ci_low and test.ci_high <= margin
    return "same" if is_small and not both.other_scales else "unclear"


def evidence(both: Pairing, test: Difference, tasks: pd.Series, groups: int = 1) -> str:
    """The figures behind a verdict. `groups` is the number of tests that the p-value allows for."""
    size = format_change(test.difference, both.bounded)
    over = counted_tasks(len(tasks), None if both.stopped else both.clusters(tasks))
    interval = f"95% interval {format_change_range(test.ci_low, test.ci_high, both.bounded)}"
    adjusted = f" allowing for {groups} groups" if groups > 1 else ""
    return f"{size} on {over} ({interval}, p {format_p(test.p_value, '= ')}{adjusted})"


def verdict(both: Pairing, result: Outcome, numbers: str | None, margin: float) -> str:
    if numbers is None:
        text = "Not enough data: no task has a score on the same content in both jobs."
    elif both.other_scales:
        text = f"No verdict. {OTHER_SCALES}"
    elif result == "better":
        text = f"B is better, a real gain: {numbers}."
    elif result == "worse":
        text = f"B is worse, a real loss: {numbers}."
    elif result == "same":
        text = f"No difference beyond {format_size(margin, both.bounded)} either way: {numbers}."
    elif both.rerun:
        text = f"Not enough data: {numbers}, but {_only_failures(both)}. Run {both.rerun} on all of them."
    else:
        text = f"Not enough data to tell: {numbers}."
    if both.stopped:
        text += " The run could stop early, so these figures come from a test that allows for that."
    return text + _scripted(both)


def _only_failures(both: Pairing) -> str:
    return "B ran only tasks that A failed" if both.rerun == "B" else "A ran only tasks that B failed"


def _scripted(both: Pairing) -> str:
    if both.a.scripted and both.b.scripted:
        return " A and B are scripted agents."
    return "".join(
        f" {name} is a scripted agent." for name, job in (("A", both.a), ("B", both.b)) if job.scripted
    )


def parity_verdict(both: Pairing, row: pd.Series, margin: float) -> str:
    within, size = format_size(margin, both.bounded), format_size(row["difference"], both.bounded)
    if both.other_scales:
        text = f"No verdict. {OTHER_SCALES}"
    elif row["agrees"]:
        text = f"The harnesses agree within {within}."
    elif row["outcome"] in ("better", "worse"):
        text = f"The harnesses differ: B scores {size} {'higher' if row['difference'] > 0 else 'lower'}."
    else:
        text = f"Not enough data to show that the harnesses agree within {within}, or that they differ."
    return text + _scripted(both)


def cautions(both: Pairing) -> list[str]:
    """What a reader must know before trusting the verdict."""
    found = []
    if both.rerun:
        found.append(
            f"{_only_failures(both)}. Some of those pass by luck on a second try, and no passed task "
            "had the chance to fail, so even an unchanged agent shows a gain."
        )
    if both.a.path and (both.a.path, both.a.name) == (both.b.path, both.b.name):
        found.append("A and B are the same job.")
    judges = [judges_of(job.trials) for job in (both.a, both.b)]
    if all(judges) and judges[0] != judges[1]:
        found.append(
            f"Different judges scored A ({listed(judges[0])}) and B ({listed(judges[1])}), so the difference "
            "may be theirs. `evalkit regrade` can give both jobs one judge."
        )
    if both.changed:
        found.append(
            f"{counted(len(both.changed), 'task')} changed in content between the jobs, and did not count: "
            f"{listed(both.changed)}. Pass --include-changed (include_changed=True) to pair by id alone."
        )
    if both.errored:
        count = counted(len(both.errored), "task")
        found.append(f"{count} errored in A or B, and did not count: {listed(both.errored)}.")
    moved = both.pairs.loc[both.pairs["difference"] != 0, "task"]
    for name, job, tasks in (("A", both.a, both.only_a), ("B", both.b, both.only_b)):
        scored = job.trials.dropna(subset="score")
        if broken := moved[moved.isin(scored.loc[scored["failure"].isin(INFRASTRUCTURE), "task"])].tolist():
            found.append(
                f"Infrastructure broke a scored trial of {name} in {len(broken):,} of the tasks that were "
                f"gained or lost: {listed(broken)}."
            )
        if tasks:
            found.append(f"{counted(len(tasks), 'task')} ran only in {name}: {listed(tasks)}.")
        if job.stopped:
            found.append(f"{name}: {job.stopped}")
        elif job.planned > len(job.trials):
            found.append(
                f"{name} has only {len(job.trials):,} of its {job.planned:,} trials. Quick ones finish "
                "first, and repeated looks find false differences, so wait for the rest."
            )
    return found


def gate(both: Pairing, margin: float = 0, fail_if_unclear: bool = False) -> Gate:
    """Fail on a real loss that measures more than `margin`, or when there is too little data to find one."""
    test, paired = both.test(both.pairs), len(both.pairs)
    allowed = f"more than {format_size(margin, both.bounded)} below A" if margin else "below A"
    unpaired = len(both.errored) + len(both.changed)
    chose_its_tasks = both.b.has_plan and both.b.planned <= len(both.b.trials)
    if not both.stopped and not chose_its_tasks:
        unpaired += len(both.only_a)
    loss = format_size(test.difference, both.bounded)
    if both.other_scales:
        return Gate(False, OTHER_SCALES)
    if test.p_value < ALPHA and test.difference < -margin:
        beyond = f", more than the margin of {format_size(margin, both.bounded)}" if margin else ""
        return Gate(False, f"B is worse than A by {loss}{beyond}.")
    if paired < FEWEST_TASKS:
        return _too_little(f"{counted(paired, 'paired task')}, and a verdict needs {FEWEST_TASKS}")
    if unpaired > MOST_UNPAIRED * (paired + unpaired):
        return _too_little(f"{unpaired} of {paired + unpaired} tasks errored, changed or did not finish")
    if both.rerun == "B":
        return _too_little(f"{_only_failures(both)}, so it could not lose any")
    if test.ci_low >= -margin:
        return Gate(True, f"B is not {allowed}.")
    worst = f", by up to {format_size(test.ci_low, both.bounded)}" if isfinite(test.ci_low) else ""
    reason = f"Not enough data to show a loss or to rule one out: B may be {allowed}{worst}."
    if fail_if_unclear:
        return Gate(False, reason, unclear=True)
    return Gate(True, f"{reason} --fail-if-unclear fails on this.", unclear=True)


def _too_little(reason: str) -> Gate:
    return Gate(False, f"Too little data: {reason}.")
