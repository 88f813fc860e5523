"""What a model call cost, by genai-prices' list."""

from functools import cache
from typing import Any

from evalkit.core import Usage

_PRICE_LIST_NAMES = {
    "azure_openai": "azure",
    "bedrock": "aws",
    "bedrock_converse": "aws",
    "google_genai": "google",
    "google_vertexai": "google",
    "mistralai": "mistral",
    "xai": "x-ai",
}


def price(model: str, **tokens: int) -> float | None:
    """Dollars for `input_tokens`, `output_tokens` and so on, or None for a model that is not listed."""
    import genai_prices

    if not (listed := _listing(model)):
        return None
    try:
        return float(listed.model.calc_price(genai_prices.Usage(**tokens), listed.provider).total_price)
    except ValueError:  # counts that do not add up
        return None


@cache
def _listing(model: str) -> Any:
    """The model's entry and its provider's. Searching the list in vain costs more than the sum itself."""
    import genai_prices

    provider, _, name = model.partition(":")
    try:
        provider = _PRICE_LIST_NAMES.get(provider, provider)
        return genai_prices.calc_price(genai_prices.Usage(), name, provider_id=provider)
    except LookupError:
        return None


def usage_of(message: Any, model: str) -> Usage:
    """The tokens and cost of a LangChain reply. With no token counts, the cost is unknown."""
    counts = message.usage_metadata
    if not counts:
        return Usage()
    details = counts.get("input_token_details", {})
    read, written = details.get("cache_read") or 0, details.get("cache_creation") or 0
    tokens = {"input_tokens": counts["input_tokens"], "output_tokens": counts["output_tokens"]}
    cost = price(model, **tokens, cache_read_tokens=read, cache_write_tokens=written)
    return Usage(**tokens, cached_tokens=read, cost=cost)
