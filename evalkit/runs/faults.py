"""Whose fault an exception is. Only the agent's own leaves a trial scored."""

import traceback
from typing import Literal

from evalkit import models
from evalkit.agents.limits import AgentStopped
from evalkit.agents.model import as_agents
from evalkit.core import Fault, ProviderError, SandboxError, TrialError

Origin = Literal["agent", "sandbox", "provider", "judge"]
JUDGE_STUCK, JUDGES_MODEL_DOWN = "JudgeTimeoutError", "JudgeModelError"


def fault_of(error: BaseException, origin: Origin | None = None) -> Fault:
    """An exception as a job keeps it. A sandbox's or provider's own error names its origin by itself."""
    if isinstance(error, AgentStopped):
        return Fault(error.kind, str(error), origin)
    if not isinstance(error, TrialError):
        return Fault(type(error).__name__, str(error), origin, "".join(traceback.format_exception(error)))
    if isinstance(error, SandboxError):
        origin = "sandbox"
    elif isinstance(error, ProviderError):
        origin = origin or "provider"
    return Fault(error.kind, str(error), origin, fatal=error.fatal)


def agents_fault(error: BaseException) -> Fault | None:
    """For what an agent raised. It may have called a provider with a client of its own."""
    inner = error.exceptions[0] if isinstance(error, BaseExceptionGroup) else error.__cause__
    for each in filter(None, [error, inner]):  # frameworks wrap what a client raised
        if isinstance(each, AgentStopped):
            return fault_of(each, "agent") if each.kind else None  # with no kind, the episode was over
        if isinstance(each, TrialError):
            return fault_of(each)
        if failed := models.provider_error(each):
            return agents_fault(as_agents(failed))
    return fault_of(error, "agent")


def judges_fault(error: TrialError) -> Fault:
    """For what grading raised. A judge, too, may have a client of its own."""
    failed = error.__cause__
    if failed and not isinstance(failed, ProviderError):
        failed = models.provider_error(failed)
    if not isinstance(failed, ProviderError):
        return fault_of(error, "judge")
    kind = JUDGES_MODEL_DOWN if models.may_pass(failed.kind) else error.kind
    return Fault(kind, str(error), "judge", fatal=failed.fatal)


def is_outage(fault: Fault) -> bool:
    """Whether a model or a judge gave no usable answer, and might later."""
    if fault.origin == "provider":
        return models.may_pass(fault.kind)
    return fault.kind in (JUDGE_STUCK, JUDGES_MODEL_DOWN)
