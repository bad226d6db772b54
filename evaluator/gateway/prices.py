"""What a call cost."""

from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from evaluator.suite.prices import ModelPrice, Prices
from evaluator.trace import Usage

_LISTED_AS = {"gemini": "google"}


@dataclass(frozen=True, kw_only=True)
class TokenCounts:
    input: int = 0
    """All of them, whether or not they were read from the provider's cache or written to it."""
    output: int = 0
    cache_read: int = 0
    cache_written: int = 0


def price_usage(
    provider: str | None, models: Sequence[str], tokens: TokenCounts, prices: Prices | None = None
) -> Usage:
    """One call's usage, given the model's names. With no price or no count, its cost is unknown."""
    # `openai/gpt-4o` is `gpt-4o`.
    names = [name for model in models for name in (model, model.partition("/")[2]) if name]
    own = _own_price(prices or {}, [*names, *(f"{provider}/{name}" for name in names)])
    cost: float | None = None
    if tokens.input or tokens.output:
        cost = _at(own, tokens) if own else _listed_cost(provider, names, tokens)
    elif own and not (own.input or own.output):
        cost = 0.0
    return Usage(calls=1, input_tokens=tokens.input, output_tokens=tokens.output, cost_usd=cost)


def _own_price(prices: Prices, names: list[str]) -> ModelPrice | None:
    for pattern, price in prices.items():
        if any(fnmatchcase(name.lower(), pattern.lower()) for name in names):
            return price
    return None


def _at(price: ModelPrice, tokens: TokenCounts) -> float:
    cached = price.input if price.cached_input is None else price.cached_input
    prompt = (tokens.input - tokens.cache_read) * price.input + tokens.cache_read * cached
    return (prompt + tokens.output * price.output) / 1e6


def _listed_cost(provider: str | None, names: list[str], tokens: TokenCounts) -> float | None:
    import genai_prices

    usage = genai_prices.Usage(
        input_tokens=tokens.input,
        output_tokens=tokens.output,
        cache_read_tokens=tokens.cache_read,
        cache_write_tokens=tokens.cache_written,
    )
    seller = provider and _LISTED_AS.get(provider, provider)
    for name in names:
        try:
            return float(genai_prices.calc_price(usage, name, provider_id=seller).total_price)
        except (LookupError, ValueError):
            continue
    return None
