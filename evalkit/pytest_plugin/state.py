"""What the plugin and `run_agent` tell each other about the test that is running."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from evalkit.core import Task, Trial

Run = tuple["Task", "Trial"]


@dataclass(frozen=True)
class Options:
    """The command line's options."""

    model: str | None = None
    agent: str | None = None
    judge_model: str | None = None
    attempts: int = 1
    eval_category: list[str] = field(default_factory=list)
    openrouter_provider: str | None = None
    eval_out: str | None = None

    @property
    def model_settings(self) -> dict[str, Any]:
        if not self.openrouter_provider:
            return {}
        return {"openrouter_provider": {"only": [self.openrouter_provider], "allow_fallbacks": False}}


@dataclass
class RunningTest:
    id: str = "eval"
    attempt: int = 1
    options: Options = Options()
    traced: bool = False  # whether it is marked for LangSmith
    chat: Any = None  # what the `model` fixture gave it
    runs: list[Run] = field(default_factory=list)
    in_body: bool = False  # a report that is made meanwhile is a subtest's
    subtest_error: BaseException | None = None


current: RunningTest | None = None
