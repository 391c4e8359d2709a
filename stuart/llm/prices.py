"""What a reply cost, from the prices that ship with genai-prices. Nothing is fetched."""

from contextlib import suppress

from stuart.llm.api import Answer
from stuart.llm.presets import ANY_MODEL, Endpoint


def cost_of(answer: Answer, model: str, endpoint: Endpoint) -> float | None:
    reply = answer.reply
    if reply.cost is not None:
        return reply.cost
    if endpoint.preset.local or model == ANY_MODEL or reply.prompt_tokens is None:
        return None
    from genai_prices import Usage, calc_price

    usage = Usage(
        input_tokens=reply.prompt_tokens,
        cache_read_tokens=answer.cached_tokens,
        output_tokens=reply.completion_tokens or 0,
    )
    # Behind a proxy, the price is taken to be that of the model's maker.
    for provider in (endpoint.url, None):
        with suppress(LookupError):
            return float(calc_price(usage, model, provider_api_url=provider).total_price)
    return None
