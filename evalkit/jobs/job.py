"""A job: the trials of a run as tables, wherever they are stored."""

import math
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

from evalkit.core import EvalkitError, RunInfo, Trial
from evalkit.core.display import Displayed
from evalkit.core.errors import did_you_mean
from evalkit.jobs import failures, labels
from evalkit.jobs.files import encode, printable, readable
from evalkit.jobs.layout import TaskRecord

if TYPE_CHECKING:
    import pandas as pd

# fmt: off
COLUMNS = (
    "task", "attempt", "score", "failure", "trial", "agent", "model", "judge", "answer", "error",
    "seconds", "input_tokens", "output_tokens", "cost", "steps", "tool_calls", "task_hash",
)
NUMBERS = ("score", "seconds", "input_tokens", "output_tokens", "cost", "steps", "tool_calls")
_STEP_COLUMNS = (
    "task", "attempt", "step", "source", "text", "reasoning", "tool", "arguments", "output", "exit_code",
    "input_tokens", "output_tokens", "cost", "timestamp",
)
# fmt: on
Further = Sequence[Mapping[str, Any]]


class Job(Displayed, ABC):
    """Made by `load_job`. Nothing is read until it is asked for."""

    path: Path | None
    name: str
    stopped: str | None = None  # why the run ended before its last planned trial
    running: bool = False
    has_plan: bool = True  # whether `planned` counts the trials that never ran, which a table cannot know
    counts_from_zero: bool = False  # whether its attempts were numbered from 0, and moved up by 1
    version: str | None = None  # of the evalkit that wrote it
    _rewards: Collection[str] = ()

    @abstractmethod
    def _table(self) -> "pd.DataFrame":
        """`trials`. It also names the further rewards, in `_rewards`."""

    @abstractmethod
    def _read(self, position: int) -> Trial:
        """The trial in that row of `trials`."""

    def _read_state(self) -> None:
        """Find out anew whether the job is running, and why it stopped."""

    @cached_property
    def trials(self) -> "pd.DataFrame":
        """One row per trial: `COLUMNS`, further rewards, then task metadata. An errored score is NaN."""
        return self._table()

    @cached_property
    def tasks(self) -> Mapping[str, TaskRecord]:
        return {task: TaskRecord(task) for task in self.trials["task"].unique()}

    @cached_property
    def info(self) -> RunInfo:
        return describe(self.trials, self.name)

    @property
    def planned(self) -> int:
        return len(self.trials)

    @property
    def scores(self) -> dict[str, list[float]]:
        """The scores of each task's scored trials. A job folder gives them without pandas."""
        scores: dict[str, list[float]] = {}
        for task, score in self._outcomes():
            if score is not None:
                scores.setdefault(task, []).append(score)
        return scores

    @property
    def errored(self) -> int:
        return sum(score is None for _, score in self._outcomes())

    def _outcomes(self) -> Iterator[tuple[str, float | None]]:
        for task, score in zip(self.trials["task"].tolist(), self.trials["score"].tolist(), strict=True):
            yield task, None if math.isnan(score) else score

    @property
    def scripted(self) -> bool:
        """Whether the agent was a script, whose scores say nothing about any model."""
        return self.info.scripted

    @property
    def state(self) -> str:
        if self.running or not self.stopped:
            return "running" if self.running else "finished"
        return self.stopped if self.stopped.startswith("Stopped") else f"stopped: {self.stopped}"

    @property
    def spent(self) -> float:
        """The known dollars of agent, judge, simulated user and earlier tries. Only evalkit records them."""
        return 0

    @property
    def wrong_keys(self) -> list[str]:
        """The tasks whose key the job's own evidence shows to be wrong."""
        return []

    @property
    def rewards(self) -> list[str]:
        """The columns of `trials` that hold further scores."""
        return [name for name in self.trials.columns if name in self._rewards]

    @property
    def metadata(self) -> list[str]:
        """The columns of `trials` that describe the tasks."""
        return [name for name in self.trials.columns[len(COLUMNS) :] if name not in self._rewards]

    def __repr__(self) -> str:
        scored = sum(map(len, self.scores.values()))
        counts = f"{self.planned} planned, {scored} scored, {self.errored} errored"
        state = "" if self.state == "finished" else f", {self.state}"
        return f"<Job {self.name}: {counts}{state}>"

    def refresh(self) -> "Job":
        """Take in the trials that have finished since the job was read."""
        self._read_state()
        for name in ("trials", "tasks", "info", "steps", "failures", "_positions", "_categories", "_entries"):
            self.__dict__.pop(name, None)
        return self

    def trial(self, task: str, attempt: int = 1) -> Trial:
        """One trial whole, with its trajectory."""
        return replace(self._read(self._position(task, attempt)), task=str(task), attempt=int(attempt))

    @cached_property
    def steps(self) -> "pd.DataFrame":
        """One row per step of every trial. This opens every trajectory."""
        import pandas as pd

        rows = [row for key in self._positions for row in _step_rows(self.trial(*key))]
        numbers = dict.fromkeys(("exit_code", "input_tokens", "output_tokens", "cost"), float)
        return pd.DataFrame(rows, columns=_STEP_COLUMNS).astype(numbers)

    @cached_property
    def failures(self) -> "pd.DataFrame":
        """One row per trial without full marks: its category, a finer label, and the evidence for it."""
        import pandas as pd

        failed = self.trials.loc[self.trials["failure"].notna(), ["task", "attempt", "score", "failure"]]
        rows = [(*row, *self.why(row[0], row[1])) for row in failed.itertuples(index=False)]  # type: ignore[misc]
        table = pd.DataFrame(rows, columns=[*failed.columns, "label", "step", "evidence"])
        return table.astype({"step": "Int64"})

    def why(
        self, task: str, attempt: int = 1, trial: Trial | None = None
    ) -> tuple[str, int | None, str] | None:
        """A trial's failure label, step and evidence, or None at full marks. Give `trial` if at hand."""
        category = self._categories[self._position(task, attempt)]
        if not isinstance(category, str):
            return None
        record, trial = self.tasks.get(task), trial or self.trial(task, attempt)
        label, step, evidence = failures.explain(trial, category, bool(record and record.key is not None))
        return label, step, printable(evidence)

    @property
    def labels(self) -> "pd.DataFrame":
        """The current label, note and score of each trial, one row per trial and labeller."""
        return labels.table(self._labels())

    def label(
        self,
        task: str,
        attempt: int = 1,
        label: str | None = None,
        note: str | None = None,
        score: float | str | None = None,
        by: str = "human",
    ) -> None:
        """Label a trial. What is left out stays as it was, and "" clears it. No result changes.

        `score` is the score that the trial deserves, to check the judge against. A model's labels
        are `by="model:NAME"`.
        """
        self._label(self._position(task, attempt), labels.entry(label, note, score, by))

    def split(self) -> list["Job"]:
        """One job per agent and model, since their scores must not be averaged together."""
        from evalkit.jobs.pooling import split

        return split(self)

    def _label(self, position: int, entry: dict[str, Any]) -> None:
        if self.path is None:
            raise EvalkitError("A table in memory has nowhere to keep labels. Save it, and load the file.")
        labels.append(self.path, {"trial": self.trials["trial"].iat[position]} | entry)

    def _labels(self) -> Iterator[dict[str, Any]]:
        if entries := labels.read(self.path) if self.path else []:
            keys = dict(zip(self.trials["trial"], self._positions, strict=True))
            for entry in entries:
                if key := keys.get(entry["trial"]):
                    yield entry | {"task": key[0], "attempt": key[1]}

    @cached_property
    def _positions(self) -> dict[tuple[str, int], int]:
        keys = zip(self.trials["task"].tolist(), self.trials["attempt"].tolist(), strict=True)
        return {key: position for position, key in enumerate(keys)}

    @cached_property
    def _categories(self) -> list[Any]:
        return self.trials["failure"].tolist()  # pandas takes longer over one cell than a rule does

    def _position(self, task: str, attempt: int) -> int:
        task = str(task)
        if (task, attempt) in self._positions:
            return self._positions[task, attempt]
        if attempts := [str(number) for name, number in self._positions if name == task]:
            raise EvalkitError(f"{self.name} has no attempt {attempt} at {task}, only {', '.join(attempts)}.")
        hint = did_you_mean(task, {name for name, _ in self._positions})
        raise EvalkitError(f"{self.name} has no trial of the task {task!r}.{hint}")

    def _frame(self, rows: Sequence[tuple[Any, ...]], rewards: Further, metadata: Further) -> "pd.DataFrame":
        """`trials`, from rows in the order of `COLUMNS` and each row's further rewards and metadata."""
        import numpy as np
        import pandas as pd

        columns: dict[str, Any] = {}
        for position, name in enumerate(COLUMNS):
            values = [row[position] for row in rows]
            kind = int if name == "attempt" else float if name in NUMBERS else object
            column = pd.Series(np.array(values, dtype=kind), dtype=kind)
            columns[name] = _compact(values) if name == "answer" and any(values) else column.infer_objects()

        def add(name: str, values: Any) -> str:
            name = printable(name)
            while name in columns:
                name = f"task_{name}"
            columns[name] = values
            return name

        self._rewards = [
            add(name, np.array([one.get(name) for one in rewards], dtype=float))
            for name in dict.fromkeys(chain.from_iterable(rewards))
        ]
        for name in dict.fromkeys(chain.from_iterable(metadata)):
            add(name, [cell(one.get(name)) for one in metadata])
        return pd.DataFrame(columns)


def _compact(texts: list[str | None]) -> "pd.Series":
    """Handed to Arrow as bytes and in pieces. Whole and as `str`, long texts are copied twice more."""
    import pyarrow as pa

    pieces = ([text and text.encode() for text in texts[at : at + 1000]] for at in range(0, len(texts), 1000))
    return pa.chunked_array(
        pa.array(piece, pa.large_string(), memory_pool=pa.system_memory_pool()) for piece in pieces
    ).to_pandas()


def cell(value: Any) -> Any:
    """A metadata value as something that a table can group by and export."""
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        value = ", ".join(value)
    if isinstance(value, list | dict) or (isinstance(value, int) and abs(value) >= 2**63):
        value = encode(value)
    return printable(value) if isinstance(value, str) else value


def describe(trials: "pd.DataFrame", source: str) -> RunInfo:
    """What the rows themselves tell of a run."""
    agents, models, judges = (trials[name].dropna().unique() for name in ("agent", "model", "judge"))
    scripts = [name in ("oracle", "nop") or name.startswith("scripted") for name in agents]
    return RunInfo(
        source=source,
        agent=", ".join(agents) or "unknown",
        model=", ".join(models) or None,
        scripted=bool(scripts) and all(scripts),
        judges=tuple(judges),
        attempts=int(trials["attempt"].max()) if len(trials) else 1,
    )


def _step_rows(trial: Trial) -> Iterator[tuple[Any, ...]]:
    for step in trial.trajectory.steps:
        calls, usage = step.action.tool_calls, step.usage and step.usage.known
        texts = (
            step.action.text,
            step.action.reasoning,
            ", ".join(call.name for call in calls),
            "\n".join(readable(call.arguments) for call in calls),
            "\n".join(seen.text for seen in step.observations),
        )
        codes = [seen.exit_code for seen in step.observations if seen.exit_code is not None]
        code = next(filter(None, codes), 0) if codes else None
        spend = (usage.input_tokens, usage.output_tokens, usage.cost) if usage else (None, None, None)
        time = step.timestamp and printable(step.timestamp)
        yield trial.task, trial.attempt, step.index, step.source, *map(printable, texts), code, *spend, time
