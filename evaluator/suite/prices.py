"""The suite's own prices, for a model that has no public one or that you pay less for."""

from typing import Annotated

from pydantic import Field

from evaluator.schema import Section, Words

_Dollars = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class Price(Section):
    """Dollars for a million tokens."""

    input: _Dollars
    """For the prompt."""
    output: _Dollars = 0
    """For the reply, reasoning included."""
    cached_input: _Dollars | None = None
    """For the part of the prompt that the provider had cached. As `input`, if absent."""


Prices = dict[Words, Price]
"""By model, as `name` or `provider/name`, where `*` stands for any text. The first fit is used."""
