"""Telling a provider's failures from an agent's, whichever client library raised them."""

import re

from evalkit.core import ProviderError

# Each kind is one that Harbor's error policy knows.
_BY_STATUS = {
    400: "BadRequestError",
    401: "AuthenticationError",
    402: "ApiUsageLimitError",
    403: "PermissionDeniedError",
    404: "ModelNotFoundError",
    408: "Timeout",
    429: "ApiRateLimitError",
    529: "ApiOverloadedError",
}
_BY_CLASS = {
    "ContextOverflowError": "ContextWindowExceededError",
    "ModelAuthenticationError": "AuthenticationError",
    "ModelPermissionDeniedError": "PermissionDeniedError",
    "ModelNotFoundError": "ModelNotFoundError",
    "ModelInvalidRequestError": "BadRequestError",
    "ModelRateLimitError": "ApiRateLimitError",
    "ModelTimeoutError": "Timeout",
    "APITimeoutError": "Timeout",
    "ModelConnectionError": "ApiConnectionError",
    "APIConnectionError": "ApiConnectionError",
}
_OVERFLOW = (
    r"context_length_exceeded|maximum (context|prompt) length|prompt is too long|exceed\w* the \w* ?context"
    r"|input token count .* exceeds|reduce the length of the messages"
)
# Providers send these under a general status, such as 400 or 429.
_BY_TEXT = {
    _OVERFLOW: "ContextWindowExceededError",
    r"content_(filter\b|policy_violation)|invalid_prompt|input was flagged": "ContentPolicyViolationError",
    r"insufficient_quota|credit balance is too low": "ApiUsageLimitError",
    r"model_not_found|invalid model|not a valid model": "ModelNotFoundError",
    r"unsupported_parameter|unsupported_value|does not support tools": "UnsupportedModelParametersError",
    r"api key not valid|missing credentials": "AuthenticationError",
}
_FIXES = {
    "AuthenticationError": "Check the API key.",
    "PermissionDeniedError": "Check that the API key may use this model.",
    "ModelNotFoundError": "Check the model's name and the base URL.",
    "ApiUsageLimitError": "Check the account's credit.",
    "UnsupportedModelParametersError": "Check the model settings.",
}
_CLIENTS = {"openai", "anthropic", "litellm", "groq", "ollama"}
_HTTP_LIBRARIES = {"requests", "httpx", "httpx2", "urllib", "aiohttp"}
_UNREACHED = {"ConnectionError", "Timeout", "TransportError", "URLError", "ClientConnectionError"}
# What a model's own limits bring about. To the agent whose model it is, these are failures, not outages.
MODELS_LIMITS = ("ContextWindowExceededError", "ContentPolicyViolationError")


def provider_error(error: BaseException, model: str | None = None) -> ProviderError | None:
    """The error as a ProviderError if a model's client raised it, or an outage did. Otherwise None."""
    if not _from_provider(error):
        return _http_outage(error, model)
    said = f"{getattr(error, 'code', '')} {error}"
    kinds = [
        *(kind for text, kind in _BY_TEXT.items() if re.search(text, said, re.I)),
        *(_BY_CLASS[name] for name in _class_names(error) if name in _BY_CLASS),
        _by_status(getattr(error, "status_code", None) or 0),
    ]
    fix = _FIXES.get(kinds[0], "")
    message = f"{model or 'The model'}: {str(error)[:1000].rstrip('. ')}. {fix}"
    return ProviderError(message.strip(), kinds[0], fatal=bool(fix))


def failed_request(error: BaseException, model: str) -> ProviderError:
    """Whatever a request to a model raised, as a ProviderError."""
    junk = ProviderError(f"{model} sent an unusable reply: {str(error)[:500]}", "UnknownApiError")
    return provider_error(error, model) or junk


def may_pass(kind: str) -> bool:
    """Whether this kind of provider error comes from the provider's state, and not from the request."""
    return kind not in {"BadRequestError", *MODELS_LIMITS, *_FIXES}


def _http_outage(error: BaseException, model: str | None) -> ProviderError | None:
    """An agent may call its model over plain HTTP. A status such as 404 could be its own mistake."""
    if not _libraries(error) & _HTTP_LIBRARIES:
        return None
    status = getattr(getattr(error, "response", None), "status_code", None) or getattr(error, "status", None)
    if status in (408, 429) or (status or 0) >= 500:
        kind = _by_status(status or 0)
    elif not status and _UNREACHED.intersection(_class_names(error)):
        kind = "ApiConnectionError"
    else:
        return None
    return ProviderError(f"{model or 'A service that the agent called'}: {str(error)[:1000]}", kind)


def _by_status(status: int) -> str:
    return _BY_STATUS.get(status, "ApiInternalServerError" if status >= 500 else "ApiError")


def _class_names(error: BaseException) -> list[str]:
    return [kind.__name__ for kind in type(error).__mro__]


def _libraries(error: BaseException) -> set[str]:
    """By name, so that no client library is imported just to be ruled out."""
    return {kind.__module__.partition(".")[0] for kind in type(error).__mro__}


def _from_provider(error: BaseException) -> bool:
    libraries = _libraries(error)
    return bool(libraries & _CLIENTS) or (
        "langchain_core" in libraries and "ModelError" in _class_names(error)
    )
