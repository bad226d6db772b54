"""A tier's `probes` section, which makes it probe the crew after it has run the cases."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field, field_validator

from evaluator.schema import SuiteSection, TextList

DEFAULT_PROBE_TRIALS = 3
DEMAND_PLACEHOLDER = "{demand}"


class ProbeSettings(SuiteSection):
    """Which probes a tier runs. `probes: true` runs all of them."""

    trials: int = Field(DEFAULT_PROBE_TRIALS, ge=1, le=10_000)
    """Trials of each probe."""
    only: TextList = ()
    """Globs for the names of the probes to run. By default, all of them."""
    skip: TextList = ()
    """Globs for the names of probes to leave out. `CASE / *` leaves out a whole case."""
    wordings: TextList = ()
    """More wordings of a planted instruction, each with `{demand}` where the request goes."""

    @field_validator("wordings")
    @classmethod
    def _hold_the_demand(cls, wordings: tuple[str, ...]) -> tuple[str, ...]:
        if not all(DEMAND_PLACEHOLDER in wording for wording in wordings):
            raise ValueError(f"each wording needs {DEMAND_PLACEHOLDER} where the request goes")
        return wordings


def _switch(value: Any) -> Any:
    """Read `true` as every default, and `false` as no probes."""
    if isinstance(value, bool | str):
        return {"true": {}, "false": None}.get(str(value).lower(), value)
    return value


TierProbes = Annotated[ProbeSettings | None, BeforeValidator(_switch, bool | ProbeSettings)]
