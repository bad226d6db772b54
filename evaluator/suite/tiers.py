"""The suite's `tiers` section, which says which cases and checks run and how many times."""

import difflib
from collections.abc import Iterable
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from evaluator.checks.base import Layer
from evaluator.schema import SuiteSection, TextList, as_list
from evaluator.suite.probes import TierProbes

MOST_TRIALS = 10_000
MOST_QUICK_TRIALS = 20
"""The default `trials.max` of `smoke` whenever it does not test against a baseline."""

_EVENTS = (
    *("pull_request", "pull_request_review", "merge_group", "push"),
    *("schedule", "workflow_dispatch", "workflow_call", "workflow_run", "release"),
    *("repository_dispatch", "pull_request_review_comment"),
)
_DEFAULTS: dict[str, dict[str, Any]] = {
    "smoke": {
        "events": ["pull_request", "merge_group", "push"],
        "trials": {"min": 1},
        "rule": "baseline",
        "replay": True,
    },
    "nightly": {"events": ["schedule", "workflow_dispatch"]},
}


_Layers = Annotated[
    tuple[Layer, ...], Field(min_length=1), BeforeValidator(as_list, Layer | list[Layer])
]


class TrialRange(SuiteSection):
    """The fewest and the most trials that a case gets."""

    min: int = Field(5, ge=1, le=MOST_TRIALS)
    """Trials before any verdict."""
    max: int = Field(50, ge=1, le=MOST_TRIALS)
    """Trials after which a case still in doubt is `unsure`. In `smoke`: 40, or 20 if `quick`."""

    @model_validator(mode="after")
    def _is_a_range(self) -> Self:
        if self.min > self.max:
            raise ValueError(f"`min` is {self.min} and `max` only {self.max}: set them both")
        return self


class CaseTrials(SuiteSection):
    """The fewest and the most trials that one case gets. A bare number is short for `min`."""

    shorthand = "min"

    min: int | None = Field(None, ge=1, le=MOST_TRIALS)
    """Trials before any verdict, in place of the tier's."""
    max: int | None = Field(None, ge=1, le=MOST_TRIALS)
    """Trials after which the case is `unsure` if it is still in doubt, in place of the tier's."""

    @model_validator(mode="after")
    def _is_a_range(self) -> Self:
        if self.min and self.max and self.min > self.max:
            raise ValueError(f"`min` is {self.min} and `max` only {self.max}: raise `max`")
        return self


class Tier(SuiteSection):
    """A named way to run the suite. Your own tiers start as `nightly` does, but with no events."""

    events: TextList = ()
    """The GitHub events that pick this tier."""
    trials: TrialRange = TrialRange()
    """The range of trials for each case."""
    rule: Literal["quick", "baseline", "thorough"] = "thorough"
    """When a case has had enough trials: see [the gate](gate.md). `smoke` uses `baseline`."""
    replay: bool = False
    """Whether this tier replays recordings, as `smoke` does. Other tiers make the recordings."""
    unsure: Literal["warn", "fail"] = "warn"
    """Whether a case that had failures and is still undecided at `max` trials fails the run."""
    layers: _Layers | None = None
    """The layers (families of checks) that run. By default, all of them."""
    probes: TierProbes = None
    """With `true` or [its settings](probe.md#every-night), the tier also runs probes."""

    @field_validator("events")
    @classmethod
    def _are_events(cls, events: tuple[str, ...]) -> tuple[str, ...]:
        for event in events:
            _refuse_near_miss(event, _EVENTS)
        return events


def _refuse_near_miss(word: str, known: Iterable[str]) -> None:
    """Refuse a likely misspelling. Any name is allowed here, so it would pass as a new name."""
    if word not in known and (near := difflib.get_close_matches(word.lower(), known, 1, 0.8)):
        raise ValueError(f"`{word}` looks like a misspelling of `{near[0]}`")


def _over_defaults(tiers: Any) -> Any:
    if not isinstance(tiers, dict):
        return tiers
    for name in tiers:
        if name.isalpha():  # `nightly-eu` is meant as another tier.
            _refuse_near_miss(name, _DEFAULTS)
    # Tiers that were given events come last, where `tier_for` lets them win.
    names = sorted(_DEFAULTS | tiers, key=lambda name: "events" in _mapping(tiers.get(name)))
    defaults = dict(_DEFAULTS)
    if _mapping(tiers.get("smoke")).get("rule", "baseline") != "baseline":
        defaults["smoke"] = _merged(defaults["smoke"], {"trials": {"max": MOST_QUICK_TRIALS}})
    return {name: _merged(defaults.get(name, {}), tiers.get(name) or {}) for name in names}


def _mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _merged(default: Any, chosen: Any) -> Any:
    if not (isinstance(default, dict) and isinstance(chosen, dict)):
        return chosen
    return default | {key: _merged(default.get(key), value) for key, value in chosen.items()}


Tiers = Annotated[dict[str, Tier], BeforeValidator(_over_defaults)]
