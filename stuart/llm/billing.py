"""What a reply used and cost, and what the price list that ships with genai-prices knows."""

from contextlib import suppress
from copy import copy
from dataclasses import replace

from genai_prices import calc_price
from genai_prices.types import PriceCalculation
from pydantic_ai.usage import RequestUsage

from stuart.llm.endpoint import Endpoint
from stuart.llm.messages import Reply
from stuart.llm.presets import ANY_MODEL
from stuart.llm.wire import Json

_PRICE_LISTS = {"gemini": "google", "compatible": None}
_MOST_TOKENS = 2**40


def billed(reply: Reply, usage: RequestUsage, raw: Json, endpoint: Endpoint, served: str) -> Reply:
    """The reply with its counts and cost. `served` is the server's own name for the model."""
    usage = copy(usage)
    # Some servers leave the cached tokens out of the prompt's, and some give 0 for unknown.
    if usage.cache_read_tokens > usage.input_tokens:
        usage.input_tokens += usage.cache_read_tokens
    if not (0 < usage.input_tokens < _MOST_TOKENS and 0 <= usage.output_tokens < _MOST_TOKENS):
        return reply
    cost = raw.get("cost") if usage.cost is None else float(usage.cost)
    if not (isinstance(cost, int | float) and 0 <= cost < _MOST_TOKENS):
        price = list_price(endpoint, usage) or list_price(replace(endpoint, model=served), usage)
        cost = float(price.total_price) if price else None
    return replace(
        reply,
        prompt_tokens=usage.input_tokens,
        completion_tokens=usage.output_tokens,
        cached_tokens=usage.cache_read_tokens,
        cache_write_tokens=usage.cache_write_tokens,
        reasoning_tokens=usage.output_reasoning_tokens,
        cost=cost,
    )


def list_price(endpoint: Endpoint, usage: RequestUsage | None = None) -> PriceCalculation | None:
    """The model's entry, at its provider's price or else, as behind a proxy, at its maker's."""
    if endpoint.preset.local or endpoint.model == ANY_MODEL:
        return None
    usage, name = usage or RequestUsage(), endpoint.model
    with suppress(LookupError, ValueError):
        if provider := _PRICE_LISTS.get(endpoint.backend, endpoint.backend):
            return calc_price(usage, name, provider_id=provider)
        return calc_price(usage, name, provider_api_url=endpoint.url)
    with suppress(LookupError, ValueError):
        return calc_price(usage, name.rpartition("/")[2])
    return None
