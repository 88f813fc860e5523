"""One trial, without a job around it."""

from evalkit.agents import Limits, find_agent
from evalkit.core import Task
from evalkit.core.task import ANSWER_FILE
from evalkit.judges import Matcher
from evalkit.runs.trial import TrialSpec, run_trial


def question(name="q", key="42", **fields):
    return Task(name, "What is six times seven?", answer=key, **{"answer_file": ANSWER_FILE} | fields)


def attempt(agent, task=None, judge=None, limits=None, **fields):
    limits = Limits(**limits or {})
    return run_trial(
        TrialSpec(task or question(), 1, find_agent(agent), judge or Matcher(), limits=limits, **fields)
    )
