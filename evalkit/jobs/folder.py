"""Job folders. `FolderJob` reads any that has Harbor's layout, and `OwnJob` adds what evalkit stores."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from evalkit.core import EvalkitError, RunInfo, Trial
from evalkit.jobs import files, recovery
from evalkit.jobs.failures import categorize
from evalkit.jobs.job import Job, describe
from evalkit.jobs.layout import LOCK, TASKS, Manifest, TaskRecord, read_manifest, read_tasks
from evalkit.jobs.results import DAMAGED, AgentInfo, Model, Result, aware, read_result
from evalkit.jobs.trial_folder import parse_name, read_record, slug

if TYPE_CHECKING:
    import pandas as pd

ERROR_IN_TABLE = 1000  # characters
_NEVER = datetime.max.replace(tzinfo=UTC)
_NUMBERED = re.compile(r"__(?:run|attempt)-?(\d{1,4})$")  # converted jobs often name their attempts

Entry = tuple[str, int, str]  # task, attempt, trial name


class FolderJob(Job):
    path: Path

    def __init__(self, path: Path) -> None:
        self.path, self.name = path, files.printable(path.name)
        self._results: dict[str, Result] = {}
        self._read_state()

    def _read_state(self) -> None:
        self._planned, self.running, self.stopped = recovery.progress(self.path)
        # Harbor retries a trial under its old name, so only a score is final.
        self._results = {name: result for name, result in self._results.items() if result.scores}

    @property
    def planned(self) -> int:
        return max(self._planned, len(self._entries))

    @cached_property
    def info(self) -> RunInfo:
        trials = self.trials
        sources = dict.fromkeys(result.source for result in self._results.values() if result.source)
        info = describe(trials, ", ".join(sources) or self.name)
        mains = {next(iter(result.scores), "reward") for result in self._results.values()} - {"reward"}
        notes = tuple(f"With no reward named 'reward', the score is {name!r}." for name in sorted(mains))
        return replace(info, notes=notes, **recovery.configuration(self.path, min(self._results, default="")))

    @cached_property
    def tasks(self) -> Mapping[str, TaskRecord]:
        folders = defaultdict(list)
        for task, _, name in self._entries:
            folders[task].append(name)
        return recovery.RecoveredTasks(self.path, folders, self._results)

    def _outcomes(self) -> Iterator[tuple[str, float | None]]:
        for task, _, name in self._entries:
            yield task, next(iter(self._results[name].scores.values()), None)

    @cached_property
    def _entries(self) -> list[Entry]:
        """The rows of `trials`. Only results that are new since the last look are read."""
        job, known = str(self.path), self._results
        names = [name for name in os.listdir(job) if name[0] != "."]  # noqa: PTH208
        found = ((name, known.get(name) or read_result(job, name)) for name in names)
        self._results = {name: result for name, result in found if result}
        return self._arrange()

    def _arrange(self) -> list[Entry]:
        """Harbor does not number attempts, so they are counted in the order in which they started."""
        self._results |= recovery.identify(self.path, self._results)
        self._results |= recovery.tell_apart(self.path, self._results)
        starts = defaultdict(list)
        for name, result in self._results.items():
            start = aware(result.started_at) if result.started_at else _NEVER
            numbered = _NUMBERED.search(name)
            starts[result.task_name].append((int(numbered[1]) if numbered else 0, start, name))
        entries = []
        for task in sorted(starts):
            attempt = 0
            for number, _, name in sorted(starts[task]):
                attempt = max(attempt + 1, number)
                entries.append((task, attempt, name))
        return entries

    def _metadata(self) -> Mapping[str, Mapping[str, Any]]:
        firsts = {result.task_name: name for name, result in self._results.items()}
        return recovery.task_metadata(self.path, firsts)

    def _table(self) -> "pd.DataFrame":
        rows, rewards = [], []
        cause = cache(categorize)  # a job's faults repeat, and matching them is the slow part of a row
        for task, attempt, name in self._entries:
            result = self._results[name]
            scores = iter(result.scores.items())
            rows.append(_row(task, attempt, name, result, next(scores, (None, None))[1], cause))
            rewards.append(dict(scores))
        metadata = self._metadata()
        return self._frame(rows, rewards, [metadata.get(task, {}) for task, _, _ in self._entries])

    def _read(self, position: int) -> Trial:
        name = self._entries[position][2]
        opened = getattr(self.__dict__.get("tasks"), "opened", {}).pop(name, None)
        return recovery.recover_trial(self.path / name, self._results[name], opened)


class OwnJob(FolderJob):
    _manifest: Manifest
    _stamp: Any = None  # changes with the tasks' file, which it rarely does while a job runs

    def _read_state(self) -> None:
        manifest = self._read_manifest()
        self.running = not manifest.finished_at and _locked(self.path)
        if not manifest.finished_at and not self.running:
            manifest = self._read_manifest()  # it may have finished just now
        if self._results and manifest.id != self._manifest.id:  # a new job has taken the folder over
            self._results = {}
        self._manifest, self.version, self._planned = manifest, manifest.version, manifest.planned
        ended_well = manifest.finished_at or self.running
        self.stopped = manifest.stopped if ended_well else "killed before it finished"
        stamp = [(path.stat().st_mtime_ns, path.stat().st_size) for path in self.path.glob(TASKS)]
        if stamp != self._stamp:
            self.__dict__.pop("_outline", None)
            self.__dict__.pop("_records", None)
        self._stamp = stamp

    def _read_manifest(self) -> Manifest:
        if manifest := read_manifest(self.path):
            return manifest
        raise EvalkitError(f"The job {self.path} has been deleted or moved.")

    @cached_property
    def info(self) -> RunInfo:
        return self._manifest.info

    @cached_property
    def tasks(self) -> Mapping[str, TaskRecord]:
        return self._records

    @cached_property
    def _records(self) -> dict[str, TaskRecord]:
        return {record.id: record for record, _ in read_tasks(self.path)}

    @cached_property
    def _outline(self) -> tuple[dict[str, Mapping[str, Any]], list[str]]:
        """The metadata and the wrong keys. A summary needs no more, and whole tasks can fill memory."""
        metadata, wrong_keys = {}, []
        for record, _ in read_tasks(self.path):
            metadata[record.id] = record.metadata
            if record.evidence and record.evidence.get("status") == "wrong":
                wrong_keys.append(record.id)
        return metadata, wrong_keys

    def _metadata(self) -> Mapping[str, Mapping[str, Any]]:
        return self._outline[0]

    @property
    def spent(self) -> float:
        return sum(self._results[name].evalkit.spent for _, _, name in self._entries)

    @property
    def wrong_keys(self) -> list[str]:
        return self._outline[1]

    def _arrange(self) -> list[Entry]:
        """In the order of the tasks. Where a kill left two tries of one trial, the later one counts."""
        latest: dict[tuple[str, int], tuple[int, str]] = {}
        order = {task: position for position, task in enumerate(self._metadata())}
        damaged = any(result.evalkit.attempt is None for result in self._results.values())
        by_slug = {slug(task): task for task in order} if damaged else {}
        for name, result in self._results.items():
            task, attempt, tries = result.task_name, result.evalkit.attempt, result.evalkit.tries
            if attempt is None:  # a damaged trial is known by its folder's name
                stem, attempt, tries = parse_name(name) or (name, 1, 1)
                task = by_slug.get(stem, task)
                result.agent_info = AgentInfo(self.info.agent, Model(self.info.model))
            latest[task, attempt] = max(latest.get((task, attempt), (0, "")), (tries, name))
        keys = sorted(latest, key=lambda key: (order.get(key[0], len(order)), key))
        return [(task, attempt, latest[task, attempt][1]) for task, attempt in keys]

    def _read(self, position: int) -> Trial:
        folder = self.path / self._entries[position][2]
        result = self._results[folder.name]
        if not (result.fault and result.fault.kind == DAMAGED):
            with suppress(*files.DAMAGE):
                trial = read_record(folder)
                trial.trajectory = recovery.trajectory_at(folder, ["agent/trajectory.json"])
                return trial
        return super()._read(position)


def _row(
    task: str, attempt: int, name: str, result: Result, score: float | None, cause: Callable[..., Any]
) -> tuple[Any, ...]:
    ours, spend = result.evalkit, result.spend
    fault = result.fault if score is None or result.exception_info or result.step_results else None
    # fmt: off
    return (
        task, attempt, score, cause(score, fault, ours.out_of_memory), files.printable(name),
        result.agent, result.model, ours.judge, ours.answer,
        fault and f"{fault.kind}: {fault.message[:ERROR_IN_TABLE]}",
        result.seconds, spend.n_input_tokens, spend.n_output_tokens, spend.cost_usd,
        ours.steps, ours.tool_calls, result.task_checksum or None,
    )
    # fmt: on


def _locked(job: Path) -> bool:
    """Whether a live process is writing the job. Looking changes nothing, and needs no right to write."""
    try:
        import fcntl

        with (job / LOCK).open("rb") as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except (OSError, ImportError) as error:  # Windows can read jobs, and has no fcntl
        return isinstance(error, BlockingIOError)
    return False
