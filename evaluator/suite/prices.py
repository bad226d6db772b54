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
    search: NonNegativeFloat | None = None
    """For each web or file search that the provider runs for the model."""
    image: NonNegativeFloat | None = None
    """For each image that the provider does not count in tokens."""
    call: NonNegativeFloat = 0
    """For each call, as an outside judge may charge."""

    @property
    def is_flat(self) -> bool:
        """Whether every call costs the same, so that its cost is known with no token counts."""
        return not (self.input or self.output or self.search or self.image)


Prices = dict[NonBlankText, ModelPrice]
"""Prices by model `name` or `provider/name`, where `*` matches any text. The first match is used.
"""
