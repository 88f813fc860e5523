"""Feeds trials to the workers and their records to the job, until all are done or a rule says stop."""

import logging
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future
from contextlib import closing
from dataclasses import dataclass
from queue import Empty, SimpleQueue

from evalkit.core import EvalkitError, Trajectory, Trial
from evalkit.jobs import JobWriter, Masker
from evalkit.runs.executors import Workers
from evalkit.runs.faults import fault_of
from evalkit.runs.progress import Progress, in_notebook
from evalkit.runs.stopping import StopRule
from evalkit.runs.trial import TrialSpec, run_trial

logger = logging.getLogger("evalkit")


@dataclass
class Schedule:
    """Only a few trials are submitted at a time, so memory is flat and a stop takes effect at once."""

    workers: Workers
    writer: JobWriter
    progress: Progress
    rules: Sequence[StopRule]
    work: Callable[[TrialSpec], Trial] = run_trial
    before_write: Callable[[Trial], None] | None = None

    def __post_init__(self) -> None:
        self._running: dict[Future[Trial], TrialSpec] = {}
        self._finished: SimpleQueue[Future[Trial]] = SimpleQueue()
        self._last_written: Trial | None = None  # an interrupt may come before it leaves `_running`

    def complete(self, specs: Iterable[TrialSpec], stopped: str | None = None) -> None:
        """Run the trials, and leave the job saying how it ended. `stopped` is for when no rule says."""
        try:
            with closing(self.progress):
                self._run(specs)
        except KeyboardInterrupt:
            self._cut_short("Interrupted. Run it again with the same output folder to resume.")
            if not in_notebook():  # there, the cell goes on to show what has finished
                logger.warning(f"Interrupted. To resume, run it again into {self.writer.path}")
                raise
        except EvalkitError as error:
            self._cut_short(f"Stopped: {error}")
            raise
        else:
            self.writer.finish(self._reason() or stopped)

    def _run(self, specs: Iterable[TrialSpec]) -> None:
        for spec in specs:
            while self._running and len(self._running) >= self._room():
                self._take_one()
            for rule in self.rules:
                if not self._reason():
                    rule.before_start()
            if self._reason():
                break
            future = self.workers.executor.submit(self.work, spec)
            self._running[future] = spec
            future.add_done_callback(self._finished.put)
        while self._running:
            self._take_one()

    def _room(self) -> float:
        return min([self.workers.room, *(rule.room(self.workers.width) for rule in self.rules)])

    def _reason(self) -> str | None:
        return next((rule.reason for rule in self.rules if rule.reason), None)

    def _take_one(self) -> None:
        try:
            future = self._finished.get(timeout=1)  # an interrupt can land on another thread; this sees it
        except Empty:
            return
        trial = self._record_of(future)
        if trial.fault and trial.fault.fatal:
            raise EvalkitError(Masker().text(trial.fault.message))
        if self.before_write:
            self.before_write(trial)
        self.writer.add(trial)
        self._last_written = trial
        del self._running[future]
        self.progress.add(trial)
        for rule in self.rules:
            rule.add(trial)

    def _record_of(self, future: Future[Trial]) -> Trial:
        try:
            return future.result()
        except Exception as error:  # the executor's own failure, such as a trial that kills every worker
            spec = self._running[future]
            return Trial(spec.task.id, spec.attempt, Trajectory(), fault=fault_of(error, "sandbox"))

    def _cut_short(self, reason: str) -> None:
        """Store what has finished with a score or a cost, and drop the rest."""
        begun = [future for future in self._running if not future.cancel()]
        for trial in [future.result() for future in begun if future.done() and not future.exception()]:
            stored = trial is self._last_written or (trial.task, trial.attempt) in self.writer.done
            if (trial.verdict or trial.spent) and not stored:
                self.writer.add(trial)
        self.writer.finish(reason)
