"""Jobs made from other jobs: several pooled as attempts, or one agent's part of a mixed job."""

import logging
from collections import ChainMap
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from evalkit.core import EvalkitError, RunInfo, Trial
from evalkit.core.hashing import digest
from evalkit.jobs.job import Job, describe
from evalkit.jobs.layout import TaskRecord

if TYPE_CHECKING:
    import pandas as pd


class _Derived(Job):
    """Each row stands for a row of another job, which keeps its trajectory and its labels."""

    _jobs: list[Job]
    _origins: list[tuple[Job, int]]

    @property
    def _rewards(self) -> set[str]:  # type: ignore[override]
        return {name for job in self._jobs for name in job.rewards}

    def _read(self, position: int) -> Trial:
        job, row = self._origins[position]
        return job._read(row)

    def _label(self, position: int, entry: dict[str, Any]) -> None:
        job, row = self._origins[position]
        job._label(row, entry)

    def _labels(self) -> Iterator[dict[str, Any]]:
        keys = list(self._positions)
        here = dict(zip(self._origins, keys, strict=True))
        for job in self._jobs:
            for entry in job._labels():
                if key := here.get((job, job._positions[entry["task"], entry["attempt"]])):
                    yield entry | {"attempt": key[1]}

    def _read_state(self) -> None:
        self.has_plan = all(job.has_plan for job in self._jobs)
        self.running = any(job.running for job in self._jobs)
        self.stopped = next((job.stopped for job in self._jobs if job.stopped), None)

    def refresh(self) -> Job:
        for job in self._jobs:
            job.refresh()
        return super().refresh()

    @property
    def wrong_keys(self) -> list[str]:
        return [task for job in self._jobs for task in job.wrong_keys]

    @cached_property
    def tasks(self) -> Mapping[str, TaskRecord]:
        known: list[Any] = [job.tasks for job in self._jobs]
        return ChainMap(*known)


class Pool(_Derived):
    def __init__(self, jobs: list[Job]) -> None:
        places = [(job.path, job.name) if job.path else id(job) for job in jobs]
        for job, place in zip(jobs, places, strict=True):
            if places.count(place) > 1:
                raise EvalkitError(f"{job.name} is given twice, and its trials would count twice.")
        self.path, self._jobs = None, jobs
        self.name = " + ".join(job.name for job in jobs) if len(jobs) < 4 else f"{len(jobs)} pooled jobs"
        self._read_state()

    @property
    def planned(self) -> int:
        return sum(job.planned for job in self._jobs)

    @property
    def spent(self) -> float:
        return sum(job.spent for job in self._jobs)

    @cached_property
    def info(self) -> RunInfo:
        infos = [job.info for job in self._jobs]
        rows = describe(self.trials, ", ".join(dict.fromkeys(info.source for info in infos)))
        notes = dict.fromkeys([*(note for info in infos for note in info.notes), *self._doubts(self.trials)])
        fields = {name: getattr(rows, name) for name in ("source", "agent", "model", "judges", "attempts")}
        return replace(infos[0], **fields, scripted=any(info.scripted for info in infos), notes=tuple(notes))

    def _doubts(self, trials: "pd.DataFrame") -> Iterator[str]:
        infos = [job.info for job in self._jobs]
        versions = {(info.agent, info.model, info.fingerprint or digest(info.settings)) for info in infos}
        if len(versions) > len({version[:2] for version in versions}):
            yield "The pooled jobs ran different versions of one agent."
        if len({job.info.judges for job in self._jobs if job.info.judges}) > 1:
            yield "The pooled jobs were scored by different judges."
        hashes = trials[["task", "task_hash"]].dropna().drop_duplicates()
        schemes = [value.rpartition(":")[0] for value in hashes["task_hash"]]
        if changed := hashes.assign(task_hash=schemes).duplicated().sum():
            yield f"The content of {changed} of the tasks differs between the pooled jobs."
        names = [job.name for job in self._jobs]
        copies = trials[trials["seconds"] > 0].duplicated(["task", "trial", "seconds"]).sum()
        regrades = [job.info.settings.get("regraded_from") in names for job in self._jobs]
        if any(regrades) or 2 * copies > max(min(len(job.trials) for job in self._jobs), 1):
            yield "One pooled job is a copy or a regrade of another, so the same answers count twice."
        first, *later = self._jobs
        scores = first.scores
        failed = {task for task in scores if min(scores[task]) < 1}
        for job in later:
            same_agent = (job.info.agent, job.info.model) == (first.info.agent, first.info.model)
            if same_agent and set() < set(job.scores) <= failed < set(scores):
                yield f"{job.name} ran only tasks that {first.name} failed, which inflates the pooled score."

    def _table(self) -> "pd.DataFrame":
        import pandas as pd

        tables = [job.trials.assign(job=job.name) for job in self._jobs]
        self._origins = [(job, row) for job in self._jobs for row in range(len(job.trials))]
        trials = pd.concat([table for table in tables if len(table)] or tables, ignore_index=True)
        trials["attempt"] = trials.groupby("task", sort=False).cumcount() + 1
        for doubt in self._doubts(trials):
            logging.getLogger("evalkit").warning(doubt)
        return trials


class Part(_Derived):
    def __init__(self, job: Job, agent: str, model: str) -> None:
        self.path, self._jobs, self._key, self.version = job.path, [job], (agent, model), job.version
        self.name = f"{job.name} ({', '.join(filter(None, self._key)) or 'unknown agent'})"
        self._read_state()

    @property
    def planned(self) -> int:
        """Trials that never ran have no agent, so they are taken to be shared evenly."""
        whole = self._jobs[0]
        missing = whole.planned - len(whole.trials)
        return len(self.trials) + (missing and missing // len(set(_keys(whole))))

    @cached_property
    def info(self) -> RunInfo:
        rows = describe(self.trials, "")
        fields = {name: getattr(rows, name) for name in ("agent", "model", "scripted", "attempts")}
        return replace(self._jobs[0].info, **fields)

    def _table(self) -> "pd.DataFrame":
        whole = self._jobs[0]
        rows = [row for row, key in enumerate(_keys(whole)) if key == self._key]
        self._origins = [(whole, row) for row in rows]
        trials = whole.trials.iloc[rows].reset_index(drop=True)
        return trials.assign(attempt=trials.groupby("task")["attempt"].rank(method="first").astype(int))


def split(job: Job) -> list[Job]:
    keys = dict.fromkeys(_keys(job))
    return [Part(job, *key) for key in keys] if len(keys) > 1 else [job]


def _keys(job: Job) -> Iterator[tuple[str, str]]:
    agents, models = (job.trials[name].fillna("").tolist() for name in ("agent", "model"))
    return zip(agents, models, strict=True)
