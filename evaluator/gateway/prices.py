"""Works out the cost of a model call from its token counts."""

from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from evaluator.suite.prices import ModelPrice, Prices
from evaluator.trace import Usage

_LISTED_AS = {"gemini": "google"}


@dataclass(frozen=True, kw_only=True)
class TokenCounts:
    """The number of tokens that one model call used, by how they are priced."""

    input: int = 0
    """All input tokens, including those read from or written to the provider's cache."""
    output: int = 0
    cache_read: int = 0
    cache_written: int = 0


def price_usage(
    provider: str | None, models: Sequence[str], tokens: TokenCounts, prices: Prices | None = None
) -> Usage:
    """Return one call's usage, priced by the first of the model's names that has a price.

    The cost is None if no price is known or the provider reported no token counts.
    """
    # A name such as `openai/gpt-4o` is also tried without its prefix.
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
