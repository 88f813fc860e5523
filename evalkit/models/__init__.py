"""Chat models of every provider, through LangChain: names, retries, errors and prices."""

from evalkit.models.chat import Reply, ask, chat_model, harbor_model, model_name, with_retries
from evalkit.models.errors import failed_request, is_context_overflow, may_pass, provider_error
from evalkit.models.prices import price, usage_of

__all__ = [
    "Reply",
    "ask",
    "chat_model",
    "failed_request",
    "harbor_model",
    "is_context_overflow",
    "may_pass",
    "model_name",
    "price",
    "provider_error",
    "usage_of",
    "with_retries",
]
