"""The suite's own prices, for a model that has no public one or that you pay less for."""

from pydantic import NonNegativeFloat

from evaluator.schema import NonBlankText, SuiteSection


class ModelPrice(SuiteSection):
    """What one model costs, in US dollars for a million tokens."""

    input: NonNegativeFloat
    """The price of prompt tokens."""
    output: NonNegativeFloat = 0
    """The price of reply tokens, including reasoning."""
    cached_input: NonNegativeFloat | None = None
    """The price of prompt tokens that the provider had cached. By default, the same as `input`."""


Prices = dict[NonBlankText, ModelPrice]
"""Prices by model `name` or `provider/name`, where `*` matches any text. The first match is used.
"""
