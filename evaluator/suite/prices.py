"""The suite's own prices, for a model that has no public one or that you pay less for."""

from pydantic import NonNegativeFloat

from evaluator.schema import NonBlankText, SuiteSection


class ModelPrice(SuiteSection):
    """Dollars for a million tokens."""

    input: NonNegativeFloat
    """For the prompt."""
    output: NonNegativeFloat = 0
    """For the reply, reasoning included."""
    cached_input: NonNegativeFloat | None = None
    """For the part of the prompt that the provider had cached. As `input`, if absent."""


Prices = dict[NonBlankText, ModelPrice]
"""By model, as `name` or `provider/name`, where `*` stands for any text. The first fit is used."""
