"""Reasons to start no more trials: the spending cap, an outage, and a comparison that is decided."""

import logging
import math
import time
from collections import deque
from collections.abc import Mapping, Sequence
from typing import Any

from evalkit.core import EvalkitError, Fault, RunInfo, Task, Trial
from evalkit.core.wording import dollars, listed
from evalkit.jobs import Masker
from evalkit.runs.faults import is_outage

logger = logging.getLogger("evalkit")
MOST_UNPRICED = 3  # trials, under a spending cap
OUTAGE_STREAK = 10  # trials in a row
OUTAGE_PAUSE = 60  # seconds


class StopRule:
    """Sees each finished trial, and is asked before each new one. Trials under way always finish."""

    reason: str | None = None  # set it to stop the run

    def add(self, trial: Trial) -> None:
        raise NotImplementedError

    def room(self, width: int) -> float:
        """How many trials may be under way. Above `width`, they queue for a worker."""
        return width

    def before_start(self) -> None:
        pass


class SpendingCap(StopRule):
    """`free` is for an agent that is known to cost nothing, such as `oracle`."""

    def __init__(self, cap: float, spent: float, free: bool) -> None:
        self._cap, self._spent, self._free = cap, spent, free
        self._seen, self._seen_cost = 0, 0.0

    def add(self, trial: Trial) -> None:
        self._spent += trial.spent
        if trial.verdict or trial.spent:  # one that broke before its first reply says nothing of the price
            self._seen += 1
            self._seen_cost += trial.spent

    def room(self, width: int) -> float:
        """Trials under way will cost what the others did. Until one is known, they go one at a time."""
        if not self._seen_cost:
            return width if self._free and self._seen else 1
        return min(width, (self._cap - self._spent) / (self._seen_cost / self._seen))

    def before_start(self) -> None:
        if self._spent >= self._cap:
            self.reason = f"Stopped at the spending cap ({dollars(self._spent)} of {dollars(self._cap)})."
        elif self._seen >= MOST_UNPRICED and not (self._spent or self._free):
            self.reason = (
                f"Stopped, since the spending cap cannot hold: {self._seen} trials had no known cost. "
                "Call the model through `episode.model`, or run with no cap."
            )
            logger.warning(self.reason)


class Outage(StopRule):
    """A streak of trials that a provider failed brings a pause, and a second streak after it the stop.

    Any trial that gets through starts the count again, so a flaky provider or a short outage stops nothing.
    """

    def __init__(self, judge_only: bool = False) -> None:
        self._judge_only = judge_only  # a regrade copies the agent's old faults, which are no news
        self._streak = 0
        self._last: Fault | None = None  # until a trial gets through
        self._paused = False

    def add(self, trial: Trial) -> None:
        fault = trial.fault
        if trial.verdict:
            # A rubric scores a missing answer without asking its model, which may well be down.
            unasked = str(trial.judge).startswith("rubric") and not trial.verdict.usage
            if not (unasked and self._last and self._last.origin == "judge"):
                self._streak, self._last, self._paused = 0, None, False
        elif fault and is_outage(fault) and (fault.origin == "judge" or not self._judge_only):
            self._streak, self._last = self._streak + 1, fault

    def room(self, width: int) -> float:
        if self._streak >= OUTAGE_STREAK:
            return 0  # failures finish first, so hear those under way before deciding
        return width if self._last else math.inf

    def before_start(self) -> None:
        if self._streak < OUTAGE_STREAK or not (last := self._last):
            return
        who = "The judge" if last.origin == "judge" else "The model's provider"
        if not self._paused:
            logger.warning(f"{who} failed {self._streak} trials in a row. Pausing for {OUTAGE_PAUSE} s.")
            time.sleep(OUTAGE_PAUSE)
            self._streak, self._paused = 0, True
            return
        self.reason = (
            f"Stopped for an outage. {who} failed trial after trial, before and after a pause: "
            f"{Masker(host=True).text(last.message)[:300].rstrip('. ')}. "
            "Once it is back, run this again with the same output folder to resume."
        )
        logger.warning(f"{who} is still failing, so the run stops here.")


class EarlyStop(StopRule):
    """Stops a run as soon as it is known to differ from a baseline.

    Results count in the drawn order, not as they finish: failures often take longer than successes.
    """

    def __init__(self, baseline: Any, tasks: Sequence[Task], attempts: int, info: RunInfo) -> None:
        from evalkit.stats.sequential import SequentialTest

        if attempts > 1:
            raise EvalkitError(
                "A run that stops early takes one attempt per task; more would not be fresh evidence."
            )
        self._test = SequentialTest(baseline)
        self._test.leave_out_changed({task.id: task.hash for task in tasks})
        values = {task.id: task.metadata.get(info.cluster_by or "") for task in tasks}
        clusters = {task: str(value) for task, value in values.items() if value not in (None, "")}
        self.order = self._test.order(values, clusters=clusters)
        if self._test.judges and not set(self._test.judges) & set(info.judges):
            logger.warning(
                f"The baseline was judged by {listed(self._test.judges)}, so a difference may be the judges'."
            )
        self.note = self._test.note
        self._waiting = deque(self.order)
        self._scores: dict[str, float | None] = {}

    def add(self, trial: Trial) -> None:
        self.count({trial.task: trial.score})

    def count(self, scores: Mapping[str, float | None]) -> None:
        self._scores |= scores
        while self._waiting and self._waiting[0] in self._scores and not self._test.decision:
            task = self._waiting.popleft()
            self._test.add(task, self._scores[task])
        self.reason = self._test.decision
