"""The views of an audit: are the keys right, and is the judge?"""

from contextlib import suppress
from typing import Any

import pandas as pd

from evalkit.core import EvalkitError
from evalkit.core.wording import counted, listed
from evalkit.jobs import load_job
from evalkit.stats.agreement import Agreement, corrected_score, judge_agreement
from evalkit.views.render import View, render

STATUSES = ("ok", "ambiguous", "wrong", "unchecked")
UNLABELLED = (
    "No trial has a label with a score yet. Say what some trials deserve in the explorer, "
    "or give a second judge's job as the reference."
)


def key_audit(audit: pd.DataFrame, name: str = "Answer keys") -> View:
    """The table that `ek.audit` gives, with the doubtful keys first."""
    tasks = {status: audit.loc[audit["status"] == status, "task"].tolist() for status in STATUSES}
    sentences = [f"The audit confirms {len(tasks['ok']):,} of {counted(len(audit), 'key')}."]
    sentences += [
        f"{status.capitalize()}: {listed(tasks[status])}."
        for status in ("wrong", "ambiguous")
        if tasks[status]
    ]
    doubtful = audit["status"].isin(["wrong", "ambiguous"])
    first = audit[doubtful].sort_values("status", ascending=False, kind="stable").to_dict("records")
    counts = {status: len(found) for status, found in tasks.items()}
    return View.of(
        render("objects", "audit", name, counts, sentences, first, audit[~doubtful].to_dict("records"))
    )


def judge_check(job: Any, reference: Any = None) -> View:
    """The judge against a second judge's job, or against the scores in the job's own labels."""
    job = load_job(job)
    labels = job.labels
    if reference is None and labels.loc[~labels["model_labelled"], "score"].isna().all():
        return View.of(render("job", "section", "Can the judge be trusted?", UNLABELLED))
    corrected = None
    with suppress(EvalkitError):  # too few labels for a correction still give an agreement
        corrected = corrected_score(job, reference).iloc[0].to_dict()
    return agreement_view(judge_agreement(job, reference), corrected)


def agreement_view(agreement: Agreement, corrected: dict[str, Any] | None = None) -> View:
    disagreements = agreement.disagreements.to_dict("records")
    return View.of(render("objects", "agreement", agreement, disagreements, corrected))
