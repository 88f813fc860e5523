"""Any LangChain or LangGraph agent as an evalkit agent."""

import uuid
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from evalkit import models
from evalkit.agents.episode import Episode
from evalkit.agents.model import TRIES, as_agents
from evalkit.agents.tools import shown_text
from evalkit.core import Observation, Tool, ToolCall


def from_langchain(agent: Any, name: str | None = None) -> "LangChainAgent":
    """Wrap a built agent, or a function `(model, tools)` that builds one for each trial.

    A function such as `langchain.agents.create_agent` is given the run's model and the task's tools.
    A built agent keeps its own model and tools, which run outside the sandbox.
    """
    if hasattr(agent, "invoke"):
        return LangChainAgent(partial(_built, agent), name or getattr(agent, "name", None) or "langchain")
    return LangChainAgent(partial(_build, agent), name or getattr(agent, "__name__", "langchain").strip("<>"))


@dataclass(frozen=True)
class LangChainAgent:
    build: Callable[[Episode], Any]
    name: str

    def __call__(self, episode: Episode) -> None:
        from evalkit.agents.langchain_recorder import Recorder

        with episode.clock.paused():
            graph = self.build(episode)
        recorder = Recorder(episode)
        try:
            self._converse(graph, episode, recorder)
        except Exception as error:
            # Junk from a provider raises whatever its parser trips on, which would pass for a crash.
            model = next((model for failure, model in recorder.failed_calls if failure is error), None)
            if model:
                raise as_agents(models.failed_request(error, model)) from error
            raise

    def _converse(self, graph: Any, episode: Episode, recorder: Any) -> None:
        config = {
            "callbacks": [recorder],
            "configurable": {"thread_id": uuid.uuid4().hex},
            "recursion_limit": 20 * episode.limits.max_steps,  # so that the episode's own limit comes first
        }
        messages: list[Any] = [("system", episode.system)] if episode.system else []
        # A Deep Agent with no sandbox keeps its files in the graph's state.
        files = episode.files if "files" in getattr(graph, "channels", ()) else {}
        stored = {path: {"content": text, "encoding": "utf-8"} for path, text in files.items()}
        turn: str | None = episode.instruction
        while turn is not None:
            messages.append(("user", turn))
            if hasattr(graph, "channels"):
                state = graph.invoke({"messages": messages, "files": stored}, config)
                messages, stored = list(state["messages"]), state.get("files", {})
                recorder.saw(messages)
                if stored:
                    episode.files = {path: file["content"] for path, file in stored.items()}
            else:
                messages.append(graph.invoke(messages, config))
            said = str(getattr(messages[-1], "text", messages[-1]))
            turn = None if episode.finished else episode.reply(said)


def langchain_tools(episode: Episode) -> list[Any]:
    """The episode's tools, for a LangChain agent."""
    from langchain_core.tools import StructuredTool

    def adapt(tool: Tool) -> Any:
        def run(**arguments: Any) -> tuple[str, Observation]:
            seen = episode.run_tool(ToolCall("", tool.name, arguments))
            return shown_text(seen), seen

        return StructuredTool(
            name=tool.name,
            description=tool.description,
            args_schema=tool.parameters,
            func=run,
            response_format="content_and_artifact",
        )

    return [adapt(tool) for tool in episode.tools.values()]


def _built(graph: Any, episode: Episode) -> Any:
    return graph


def _build(factory: Callable[..., Any], episode: Episode) -> Any:
    return factory(episode.model.chat(max_retries=TRIES - 1), langchain_tools(episode))
