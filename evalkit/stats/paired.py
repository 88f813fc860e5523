"""Did the change help: two jobs, paired by task."""

from functools import cached_property
from itertools import product
from typing import Any

import pandas as pd

from evalkit.core import EvalkitError
from evalkit.core.display import Displayed
from evalkit.core.wording import listed
from evalkit.jobs import Job, load_job
from evalkit.stats import differences
from evalkit.stats.intervals import Difference, holm
from evalkit.stats.pairing import Pairing, Side
from evalkit.stats.scores import MISSING, find_column, in_order, only_part, task_groups
from evalkit.stats.verdict_table import VerdictTable
from evalkit.stats.verdicts import cautions, evidence, outcome, parity_verdict, verdict

MARGIN = 0.05  # of the scale. Jobs that are surely closer than this are called the same


class Comparison(Pairing, Displayed):
    """Everything about B against A. Each difference is B minus A."""

    def __init__(
        self,
        a: Job,
        b: Job,
        cluster: str | None = None,
        margin: float | None = None,
        include_changed: bool = False,
    ) -> None:
        super().__init__(Side(a), Side(b), cluster, include_changed)
        self.margin = MARGIN * self.span if margin is None else margin
        if margin is not None and not 0 <= margin < self.span:
            raise EvalkitError(
                f"The margin must lie between 0 and {self.span:g}, as in 0.05 for 5 points, not {margin:g}."
            )
        for job in (a, b):
            if job.trials.empty:
                raise EvalkitError(f"{job.name} has no finished trial yet, so there is nothing to compare.")
        if not (len(self.pairs) or self.errored or self.changed):
            raise EvalkitError(
                f"{self.a.name} and {self.b.name} share no task, so there is nothing to pair. The first has "
                f"{listed(self.only_a, 3)}; the second has {listed(self.only_b, 3)}."
            )

    def __repr__(self) -> str:
        return f"<Comparison of {self.b.name} (B) with {self.a.name} (A). {self.verdict}>"

    @cached_property
    def row(self) -> dict[str, Any]:
        return self._row(self.pairs, self.test(self.pairs))

    @property
    def table(self) -> pd.DataFrame:
        return VerdictTable([self.row])

    @property
    def verdict(self) -> str:
        return self.row["verdict"]

    @property
    def gained(self) -> list[str]:
        return self._moved(1)

    @property
    def lost(self) -> list[str]:
        return self._moved(-1)

    @cached_property
    def warnings(self) -> list[str]:
        return cautions(self)

    @cached_property
    def config(self) -> pd.DataFrame:
        """The settings that differ."""
        return differences.config(self.a, self.b)

    @cached_property
    def drift(self) -> pd.DataFrame:
        """Steps, tool calls, tokens, cost and seconds per trial, on the paired tasks."""
        return differences.drift(self)

    def tools(self) -> pd.DataFrame:
        """Calls of each tool per trial, on the `tasks` with a trajectory in both jobs. It opens them all."""
        return differences.tools(self)

    def by(self, column: str) -> pd.DataFrame:
        """One row per value of a column. The verdicts allow for the number of groups."""
        job = self.job_with(column)
        column = find_column(job, column)
        names = task_groups(job.trials, column)
        groups = dict(in_order(self.pairs.groupby(self.pairs["task"].map(names)))) or {MISSING: self.pairs}
        tests = [self.test(pairs) for pairs in groups.values()]
        adjusted = holm([test.p_value for test in tests])
        rows = [
            self._row(pairs, test._replace(p_value=p_value), len(groups))
            for pairs, test, p_value in zip(groups.values(), tests, adjusted, strict=True)
        ]
        table = VerdictTable(rows)
        table.insert(0, f"by_{column}" if column in table else column, list(groups))
        return table

    def _moved(self, direction: int) -> list[str]:
        """The largest moves first."""
        moves = direction * self.pairs.set_index("task")["difference"]
        return moves[moves > 0].sort_values(ascending=False, kind="stable").index.tolist()

    def _row(self, pairs: pd.DataFrame, test: Difference, groups: int = 1) -> dict[str, Any]:
        result = outcome(self, test, self.margin)
        numbers = evidence(self, test, pairs["task"], groups) if len(pairs) else None
        return {
            "a": self.a.name,
            "b": self.b.name,
            "tasks": len(pairs),
            "mean_a": float(pairs["a"].mean()),
            "mean_b": float(pairs["b"].mean()),
            **test._asdict(),
            "method": "sequential" if self.stopped else "paired",
            "outcome": result,
            "verdict": verdict(self, result, numbers, self.margin),
            "gained": int((pairs["difference"] > 0).sum()),
            "lost": int((pairs["difference"] < 0).sum()),
            "unchanged": int((pairs["difference"] == 0).sum()),
            **{name: len(getattr(self, name)) for name in ("only_a", "only_b", "errored", "changed")},
            "bounded": self.bounded,
            "scripted": self.a.scripted or self.b.scripted,
            "warnings": self.warnings,
        }


def comparison(
    a: Any, b: Any, cluster: str | None = None, margin: float | None = None, include_changed: bool = False
) -> Comparison:
    """B against A in full: the verdict, the tasks that flipped, those left out, and what else differs."""
    return Comparison(only_part(load_job(a)), only_part(load_job(b)), cluster, margin, include_changed)


def comparisons(a: Any, b: Any, **options: Any) -> list[Comparison]:
    """One comparison per pair of agents. Jobs that hold the same agents and models are matched by them."""
    pairs = list(product(load_job(a).split(), load_job(b).split()))
    alike = [(first, second) for first, second in pairs if _identity(first) == _identity(second)]
    if len(alike) ** 2 == len(pairs):
        pairs = alike
    return [comparison(first, second, **options) for first, second in pairs]


def compare(
    a: Any,
    b: Any,
    by: str | None = None,
    cluster: str | None = None,
    margin: float | None = None,
    include_changed: bool = False,
) -> pd.DataFrame:
    """B minus A on the tasks that both scored, with a verdict. One row, or one per value of the column `by`.

    Jobs that are surely within `margin` of each other (5 points unless given) are called the same.
    A task whose content differs between the jobs is left out, unless `include_changed`.
    """
    found = comparisons(a, b, cluster=cluster, margin=margin, include_changed=include_changed)
    return VerdictTable(pd.concat([each.by(by) if by else each.table for each in found], ignore_index=True))


def parity(a: Any, b: Any, by: str | None = None, margin: float | None = None) -> pd.DataFrame:
    """Whether two harnesses give one agent the same score: a row per value of `by`, then one for all tasks.

    `agrees` is true where the whole interval lies within the margin. Harnesses word a task differently,
    so tasks are paired by id alone.
    """
    both = comparison(a, b, margin=margin, include_changed=True)
    table = both.table
    table.insert(0, "stratum", "all")
    if by:
        strata = both.by(by)
        table = pd.concat([strata.rename(columns={strata.columns[0]: "stratum"}), table], ignore_index=True)
    table["agrees"] = (table["ci_low"] >= -both.margin) & (table["ci_high"] <= both.margin)
    return VerdictTable(
        table.assign(verdict=[parity_verdict(both, row, both.margin) for _, row in table.iterrows()])
    )


def _identity(job: Job) -> tuple[str, str | None]:
    return job.info.agent, job.info.model
