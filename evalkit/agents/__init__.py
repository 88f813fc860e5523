"""Agents: any function of an Episode, and the built-in ones."""

import inspect
from collections.abc import Sequence
from datetime import date
from pathlib import PurePath
from typing import Any, SupportsFloat

from evalkit.agents.builtin import Command, Oracle, nop, react
from evalkit.agents.episode import Episode
from evalkit.agents.langchain import LangChainAgent, from_langchain
from evalkit.agents.limits import Limits
from evalkit.agents.model import ModelSpec
from evalkit.core import EvalkitError
from evalkit.core.importing import load

__all__ = [
    "NAMES",
    "Episode",
    "Limits",
    "ModelSpec",
    "agent_name",
    "answer_text",
    "find_agent",
    "from_langchain",
]

NAMES = ("react", "deepagents", "command", "oracle", "nop", "scripted-careful", "scripted-hasty")


def find_agent(agent: Any, command: str | None = None, env: Sequence[str] = ()) -> Any:
    """The agent for a built-in name, `module:function`, a function or a LangChain agent."""
    if (agent == "command") != bool(command):
        raise EvalkitError("The agent `command` and the option --command 'PROGRAM ...' go together.")
    if agent in NAMES:
        return _built_in(agent, command or "", tuple(env))
    if isinstance(agent, str):
        if agent.endswith(".py"):
            raise EvalkitError(f"Name the function too, as in {agent}:my_agent.")
        if agent.startswith(("openai:", "anthropic:")):
            raise EvalkitError(f"{agent} looks like a model. Give it as --model (model= in Python).")
        if ":" not in agent:
            raise EvalkitError(
                f"Unknown agent {agent!r}. Use {', '.join(NAMES)} or module:function. "
                "Harbor's own agents, such as terminus-2, need --engine harbor."
            )
        agent = load(agent, is_agent=True)
    if hasattr(agent, "invoke"):
        return from_langchain(agent)
    if not hasattr(agent, "for_task"):
        _check_function(agent)
    return agent


def agent_name(agent: Any) -> str:
    agent = getattr(agent, "func", agent)  # a functools.partial
    name = getattr(agent, "name", None) or getattr(agent, "__name__", type(agent).__name__)
    return str(name).strip("<>")


def answer_text(returned: Any) -> str | None:
    """What an agent returned, as its answer. A command's result or a model's message stands for its text."""
    value = getattr(returned, "output", getattr(returned, "text", returned))
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if not isinstance(value, str | SupportsFloat | list | tuple | dict | date | PurePath | None):
        # Its printed form would be judged, and look like a wrong answer.
        raise TypeError(f"The agent returned a {type(value).__name__}. Return the answer alone, as text.")
    return None if value is None else str(value)


def _check_function(agent: Any) -> None:
    rule = "An agent is a function of an Episode, its one argument"
    if isinstance(agent, type) or not callable(agent):
        raise EvalkitError(f"{rule}, and {agent!r:.100} is not.")
    name = agent_name(agent)
    try:
        inspect.signature(agent, follow_wrapped=False).bind(None)
    except (TypeError, ValueError) as error:
        raise EvalkitError(f"{rule}, and {name} is not ({error}). Write {name}(episode).") from None
    if inspect.isgeneratorfunction(agent) or inspect.isasyncgenfunction(agent):
        raise EvalkitError(
            f"The agent {name} yields, so it would never run. Return the whole answer instead."
        )


def _built_in(name: str, command: str, env: tuple[str, ...]) -> Any:
    if name.startswith("scripted-"):
        from evalkit.agents.scripted import careful, hasty

        return careful if name == careful.name else hasty
    if name == "deepagents":
        try:
            from evalkit.agents.deepagents import deep_agent
        except ModuleNotFoundError as error:
            raise EvalkitError("The agent deepagents needs the extra: pip install deepagents") from error
        return LangChainAgent(deep_agent, name)
    return {"react": react, "nop": nop, "oracle": Oracle(), "command": Command(command, env)}[name]
