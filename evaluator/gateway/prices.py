"""What a call cost."""

from evaluator.trace import Usage


def priced(
    provider: str | None, model: str, input_tokens: int, output_tokens: int, cached_tokens: int = 0
) -> Usage:
    """One call's usage. With no price or no token count, its cost is unknown and not zero."""
    counted = input_tokens or output_tokens
    cost = _cost(provider, model, input_tokens, output_tokens, cached_tokens) if counted else None
    return Usage(calls=1, input_tokens=input_tokens, output_tokens=output_tokens, cost_usd=cost)


def _cost(provider: str | None, model: str, given: int, made: int, cached: int) -> float | None:
    import genai_prices

    usage = genai_prices.Usage(input_tokens=given, output_tokens=made, cache_read_tokens=cached)
    for name in dict.fromkeys((model, model.partition("/")[2])):  # `openai/gpt-4o` is `gpt-4o`.
        try:
            return float(genai_prices.calc_price(usage, name, provider_id=provider).total_price)
        except (LookupError, ValueError):
            continue
    return None
