"""Many jobs in order, with ties wherever the data cannot tell them apart."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import combinations
from os import PathLike
from typing import Any

import pandas as pd

from evalkit.core import EvalkitError
from evalkit.core.wording import counted, listed
from evalkit.jobs import Job, load_job
from evalkit.stats.intervals import ALPHA, holm
from evalkit.stats.pairing import Pairing, Side
from evalkit.stats.scores import judges_of
from evalkit.stats.summary import summarize
from evalkit.stats.wording import SCRIPTED, format_score

COLUMNS = [
    "job", "agent", "model", "scripted", "planned", "scored", "errored", "tasks", "mean", "ci_low", "ci_high",
    "pass_rate", "bounded", "cost", "cost_per_solved", "notes",
]  # fmt: skip
CHANGED = "Tasks that changed in content between two jobs did not count when those two were compared."
UNRANKED = "Shares no scored task with a job on the same scale, so it has no rank."
RERUN = "Ran only tasks that {} failed, where even an unchanged agent gains, so it does not beat that job."
SCALES = "A job with scores between 0 and 1 was not compared with one that has other scores."
RANKS = "A job's rank is 1 plus the number of jobs that beat it on shared tasks, after Holm's correction."
JUDGES = "Different judges scored these jobs, so the differences may be theirs."


def leaderboard(jobs: Any, cluster: str | None = None, include_changed: bool = False) -> pd.DataFrame:
    """One row per job, agent and model, best first. A rank is 1 plus the number of jobs that beat it.

    Every two jobs are compared on the tasks that they share, and Holm's correction allows for the number
    of pairs. Two jobs that share no task neither tie nor beat each other, and a job that
    can be compared with no other has no rank.
    """
    if isinstance(jobs, str | PathLike | Job | pd.DataFrame):  # one job that holds several agents or models
        jobs = [jobs]
    parts = [part for job in jobs for part in load_job(job).split()]
    if not parts:
        raise EvalkitError("A leaderboard needs at least one job.")
    table = pd.concat([summarize(part, cluster=cluster) for part in parts], ignore_index=True)[COLUMNS]
    names = _distinct(table["job"].tolist())
    sides = dict(zip(names, map(Side, parts), strict=True))
    notes = {name: list(own) for name, own in zip(names, table["notes"], strict=True)}

    p_values = {}  # by the job that is ahead, and the one behind
    for a, b in combinations(names, 2):
        both = Pairing(sides[a], sides[b], cluster, include_changed)
        if both.other_scales:
            notes[a].append(SCALES)
            notes[b].append(SCALES)
        elif len(both.pairs):
            test = both.test(both.pairs)
            order = (b, a) if test.difference > 0 else (a, b)
            p_values[order] = test.p_value if both.is_real(test) else 1
        if both.rerun:
            later, first = (b, a) if both.rerun == "B" else (a, b)
            notes[later].append(RERUN.format(first))
        if both.changed:
            notes[a].append(CHANGED)
            notes[b].append(CHANGED)
    ties: dict[str, list[str]] = {name: [] for name in names}
    beats: dict[str, list[str]] = {name: [] for name in names}
    for (ahead, behind), p_value in zip(p_values, holm(list(p_values.values())), strict=True):
        if p_value < ALPHA:
            beats[ahead].append(behind)
        else:
            ties[ahead].append(behind)
            ties[behind].append(ahead)

    ranked = {name for pair in p_values for name in pair} if len(names) > 1 else set(names)
    all_tasks = set().union(*(sides[name].tasks for name in ranked))
    for name, side in sides.items():
        if name not in ranked:
            notes[name].append(UNRANKED)
        elif len(side.tasks) < len(all_tasks):
            notes[name].append(
                f"Ran {len(side.tasks)} of the {len(all_tasks)} tasks, so the score is over those alone."
            )
    if len({tuple(judges_of(part.trials)) for part in parts} - {()}) > 1:
        notes = {name: [*own, JUDGES] for name, own in notes.items()}

    defeats = Counter(loser for losers in beats.values() for loser in losers)
    ranks = [1 + defeats[name] if name in ranked else None for name in names]
    table.insert(0, "rank", pd.array(ranks, "Int64"))
    table = table.assign(job=names, ties=list(ties.values()), beats=list(beats.values()))
    table["notes"] = [list(dict.fromkeys(own)) for own in notes.values()]
    return table.sort_values(["rank", "mean"], ascending=[True, False], ignore_index=True)


def ranking_findings(rows: Sequence[Mapping[str, Any]]) -> list[str]:
    """What the rows of a leaderboard say, in sentences."""
    scored = [row for row in rows if pd.notna(row["mean"])]
    if not scored:
        return ["No job has a score."]
    ranked = [row for row in scored if pd.notna(row["rank"])]
    unbeaten = [row["job"] for row in ranked if row["rank"] == 1]
    first = max(ranked or scored, key=lambda row: row["mean"])
    best = f"{first['job']} has the highest score, {format_score(first['mean'], first['bounded'])}"
    if first["errored"]:
        trials = counted(first["scored"] + first["errored"], "trial")
        best += f", which leaves out the {first['errored']:,} of its {trials} that errored"
    best += "."
    if len(rows) == 1 or not unbeaten:
        return [best]
    if len(unbeaten) == len(rows):
        tie = f"All {len(rows)} tie: the data cannot tell any of them from another."
        return [tie, f"{best} Its lead may be chance."]
    if len(unbeaten) == 1:
        return [
            best,
            f"Only {unbeaten[0]} is unbeaten, and it is clearly ahead of {listed(rows[0]['beats'])}.",
        ]
    return [best, f"{listed(unbeaten)} tie for first place: no job is clearly ahead of any of them."]


def ranking_notes(rows: Sequence[Mapping[str, Any]]) -> list[str]:
    """Each note once, with the jobs that it concerns. A row itself says whether its agent is scripted."""
    concerned = defaultdict(list)
    for row in rows:
        for note in row["notes"]:
            concerned[note].append(row["job"])
    concerned.pop(SCRIPTED, None)
    return [note if len(jobs) == len(rows) else f"{listed(jobs)}: {note}" for note, jobs in concerned.items()]


def _distinct(names: list[str]) -> list[str]:
    return [f"{name} ({place})" if names.count(name) > 1 else name for place, name in enumerate(names, 1)]
