"""The parts of a case's report that say how it was tested, so that its verdict can be checked."""

from typing import Literal

from evaluator.report.model.base import FrozenModel

StoppingRule = Literal[
    "quick",  # Accept as soon as passes outnumber failures.
    "baseline",  # Accept on evidence that the case has not halved, or else as `thorough` does.
    "thorough",  # Accept only on evidence that the case reaches its minimum.
    "exact",  # Run every trial, and compare the plain rate with the minimum.
]

ControlOutcome = Literal[
    "better",  # The base commit passes more often, so the change is the cause.
    "different",  # The base commit is no better, but does not fail in the way that the change does.
    "alike",  # Both fail in the same way, and about as often.
    "unclear",  # The most trials allowed did not tell which of those it is.
]


class GateRecord(FrozenModel):
    """The test that decided how many trials a case got, and what they showed."""

    rule: StoppingRule
    min_trials: int
    max_trials: int
    cases: int = 1
    """The number of cases among which the chance of a false alarm was shared."""
    baseline: tuple[int, int] | None = None
    """The passes and trials of the default branch that the case was tested against."""
    known_failures: dict[str, int] | None = None
    """If the default branch fails the case too, how many of those trials failed in each way."""
    catches_halving: float | None = None
    """The chance that a case which passed live would have failed at half its usual rate.

    It is not worked out for a nightly tier.
    """


class ControlRecord(FrozenModel):
    """The trials of a case on the base commit, run in the same job as those of the change."""

    commit: str
    passed: int
    trials: int
    errors: int = 0
    outcome: ControlOutcome | None = None
    """This is None if the control was cut short, or was run only to test all the cases together."""
    gate_counts: tuple[int, int]
    """The change's passes and failures before the control run added trials to it."""
