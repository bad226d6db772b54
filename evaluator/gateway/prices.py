"""Works out the cost of a model call from the tokens and other units that it used."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

from evaluator.suite.prices import ModelPrice, Prices
from evaluator.trace import Usage

_LISTED_AS = {"gemini": "google", "vertex": "google", "bedrock": "aws"}


@dataclass(frozen=True, kw_only=True)
class TokenCounts:
    """The number of tokens that one model call used, by how they are priced."""

    input: int = 0
    """All input tokens, including those read from or written to the provider's cache."""
    output: int = 0
    cache_read: int = 0
    cache_written: int = 0
    image_input: int = 0
    """The part of `input` that was images. The next three are likewise parts of a total."""
    image_output: int = 0
    audio_input: int = 0
    audio_output: int = 0


@dataclass(frozen=True, kw_only=True)
class ExtraCharges:
    """What a provider bills for one model call besides the tokens that it reports."""

    web_searches: int = 0
    file_searches: int = 0
    images: int = 0
    """Images whose cost is not in the token counts."""
    has_unknown: bool = False
    """Whether the call used a service, such as a code interpreter, that reports no amount."""


_NO_EXTRAS = ExtraCharges()


def price_usage(
    provider: str | None,
    models: Sequence[str],
    tokens: TokenCounts,
    prices: Prices | None = None,
    extras: ExtraCharges = _NO_EXTRAS,
) -> Usage:
    """Return one call's usage, priced by the first of the model's names that has a price.

    The cost is None if any part of it has no known price, or the provider reported no amounts.
    """
    # A name such as `openai/gpt-4o` is also tried without its prefix.
    names = [name for model in models for name in (model, model.partition("/")[2]) if name]
    own = _own_price(prices or {}, [*names, *(f"{provider}/{name}" for name in names)])
    cost: float | None = None
    if own and own.is_flat:
        cost = float(own.call)
    elif (tokens.input or tokens.output or extras.images) and not extras.has_unknown:
        cost = _at(own, tokens, extras) if own else _listed_cost(provider, names, tokens, extras)
    return Usage(calls=1, input_tokens=tokens.input, output_tokens=tokens.output, cost_usd=cost)


def _own_price(prices: Prices, names: list[str]) -> ModelPrice | None:
    for pattern, price in prices.items():
        if any(fnmatchcase(name.lower(), pattern.lower()) for name in names):
            return price
    return None


def _at(price: ModelPrice, tokens: TokenCounts, extras: ExtraCharges) -> float | None:
    searches = extras.web_searches + extras.file_searches
    if (searches and price.search is None) or (extras.images and price.image is None):
        return None
    cached = price.input if price.cached_input is None else price.cached_input
    prompt = (tokens.input - tokens.cache_read) * price.input + tokens.cache_read * cached
    each = price.call + searches * (price.search or 0) + extras.images * (price.image or 0)
    return (prompt + tokens.output * price.output) / 1e6 + each


def _listed_cost(
    provider: str | None, names: list[str], tokens: TokenCounts, extras: ExtraCharges
) -> float | None:
    import genai_prices

    units = {
        "cache_read_tokens": tokens.cache_read,
        "cache_write_tokens": tokens.cache_written,
        "input_image_tokens": tokens.image_input,
        "output_image_tokens": tokens.image_output,
        "input_audio_tokens": tokens.audio_input,
        "output_audio_tokens": tokens.audio_output,
        "web_searches": extras.web_searches,
        "storage_searches": extras.file_searches,
    }
    used = {unit: amount for unit, amount in units.items() if amount}
    usage = genai_prices.Usage(input_tokens=tokens.input, output_tokens=tokens.output, **used)
    for seller, name in itertools.product(_sellers(provider), names):
        try:
            found = genai_prices.calc_price(usage, name, **seller)
        except (LookupError, ValueError):
            continue
        # genai-prices charges nothing for a unit that it has no price for.
        listed = found.model_price
        is_incomplete = (
            extras.images
            or (extras.web_searches and listed.web_searches_kcount is None)
            or (extras.file_searches and listed.storage_searches_kcount is None)
            or (any(vars(listed).values()) and not (listed.input_mtok or listed.output_mtok))
        )
        return None if is_incomplete else float(found.total_price)
    return None


def _sellers(provider: str | None) -> list[dict[str, Any]]:
    """At a host that genai-prices does not know, a model is priced as its maker sells it."""
    if provider and re.search(r"[.:]", provider):
        return [{"provider_api_url": f"https://{provider}/"}, {}]
    return [{"provider_id": provider and _LISTED_AS.get(provider, provider)}]
