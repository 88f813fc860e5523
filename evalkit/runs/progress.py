"""Live results of a run: a bar in a terminal, the job itself in a notebook, a line now and then in a log."""

import logging
import os
import re
import sys
import sysconfig
import time
from pathlib import Path
from typing import Any

from evalkit.core import Fault, RunInfo, Trial
from evalkit.core.wording import counted, dollars, listed
from evalkit.jobs import Masker, load_job
from evalkit.runs.faults import is_outage

logger = logging.getLogger("evalkit")
LOG_EVERY = 30  # seconds
MOST_WARNINGS = 5
_NOT_THE_USERS = (
    str(Path(__file__).parent.parent),
    sysconfig.get_path("stdlib"),
    sysconfig.get_path("purelib"),
)


def in_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return hasattr(ipython and ipython.get_ipython(), "kernel")


def announce(path: Path, info: RunInfo, planned: int, left: int) -> None:
    """Say what is about to run, and what a reader of its score must know."""
    if left < planned:  # a warning, since a notebook shows nothing less
        logger.warning(
            f"{planned - left:,} of {planned:,} trials are already in {path}, and are not run again. "
            "If the agent has changed since, use another output folder."
        )
    if not left:
        return
    trials, judges = counted(left, "trial"), listed(info.judges, 3)
    sandboxes = f" in {' and '.join(info.sandboxes)}" if info.sandboxes else ""
    logger.info(f"Running {trials} of {info.agent}{sandboxes}, judged by {judges}, into {path}")
    for note in info.notes:
        logger.warning(note)
    calls_models = info.model or info.settings.keys() & {"judge_model", "user_model"}
    for name in ("LANGSMITH_TRACING", "LANGCHAIN_TRACING_V2"):
        if calls_models and os.environ.get(name) == "true":
            logger.warning(f"{name} is set, so LangChain sends each model call to LangSmith, unmasked.")


def _is_crash(fault: Fault) -> bool:
    return fault.origin == "agent" and bool(fault.traceback or fault.kind == "NonZeroAgentExitCodeError")


class Progress:
    def __init__(self, job: Path, planned: int, done: int, visible: bool) -> None:
        self._job, self._planned, self._done = job, planned, done
        self._scored, self._points, self._errored, self._spent = 0, 0.0, 0, 0.0
        self._crashed = self._unanswered = self._unjudged = 0
        self._warned: set[str] = set()
        self._bar: Any = None
        self._display: Any = None
        self._next_update = time.monotonic() + LOG_EVERY if visible else float("inf")
        if visible and in_notebook():
            from IPython.display import HTML, display

            self._display = display(HTML(self._bar_html()), display_id=True)
            self._next_update = time.monotonic() + 1
        elif visible and sys.stderr.isatty():
            from tqdm import tqdm

            self._bar = tqdm(total=planned, initial=done, unit=" trials", leave=False, dynamic_ncols=True)

    def add(self, trial: Trial) -> None:
        self._done += 1
        self._spent += trial.spent
        if trial.score is None:
            self._errored += 1
        else:
            self._scored += 1
            self._points += trial.score
        self._crashed += bool(trial.fault and _is_crash(trial.fault))
        needs_answer = str(trial.judge).startswith(("matcher", "rubric")) and trial.trajectory.agent != "nop"
        self._unanswered += needs_answer and not trial.fault and trial.trajectory.answer is None
        self._unjudged += bool(trial.fault and trial.fault.origin == "judge" and is_outage(trial.fault))
        self._warn(trial)
        if self._bar is not None:
            self._bar.set_postfix_str(self._results(), refresh=False)
            self._bar.update()
        elif time.monotonic() >= self._next_update:
            self._update()

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
        if self._display:
            self._display.update({"text/plain": ""}, raw=True)
        if self._crashed:
            logger.warning(
                f"The agent crashed in {self._crashed:,} of the trials. Each was judged as it stood."
            )
        if self._unjudged:
            logger.warning(
                f"The judge failed in {self._unjudged:,} of the trials. `regrade` scores their stored "
                "answers, whereas a resume runs the agent again."
            )
        if self._unanswered > self._scored / 2:
            logger.warning(
                f"The agent gave no answer in {self._unanswered:,} of the trials. "
                "Only what it returns, or writes to the task's answer file, counts."
            )

    def _results(self) -> str:
        mean = f"score {self._points / self._scored:.1%}" if self._scored else "none scored yet"
        errored = f", {self._errored:,} errored" if self._errored else ""
        return mean + errored + (f", {dollars(self._spent)}" if self._spent else "")

    def _bar_html(self) -> str:
        bar = f'<progress value="{self._done}" max="{self._planned}"></progress>'
        return f"<p>{bar} {self._done:,} of {self._planned:,} trials, {self._results()}</p>"

    def _update(self) -> None:
        began = time.monotonic()
        if not self._display:
            logger.info(f"{self._done:,} of {self._planned:,} trials, {self._results()}")
            self._next_update = began + LOG_EVERY
            return
        self._display.update({"text/html": self._bar_html() + load_job(self._job)._repr_html_()}, raw=True)
        self._next_update = began + max(1, 10 * (time.monotonic() - began))  # a tenth of the time at most

    def _warn(self, trial: Trial) -> None:
        """A crash scores 0 like any wrong answer, so say at once that it was one."""
        fault = trial.fault
        if not fault or (trial.verdict and not _is_crash(fault)):
            return
        if fault.kind in self._warned or len(self._warned) >= MOST_WARNINGS:
            return
        self._warned.add(fault.kind)
        what = "the agent crashed" if fault.origin == "agent" else "errored"
        if self._bar is not None:
            self._bar.clear()
        frames = re.findall(r'^  File "(.+)", line (\d+)', fault.traceback, re.MULTILINE)
        places = [
            f" at {Path(file).name}:{line}" for file, line in frames if not file.startswith(_NOT_THE_USERS)
        ]
        message = Masker().text(fault.message)[:400]
        logger.warning(f"{trial.task}: {what}{''.join(places[-1:])} with {fault.kind}: {message}")
