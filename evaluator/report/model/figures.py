"""Declares the pass rates and usage figures that runs, cases and trials all report."""

from typing import Literal

from evaluator.report.model.base import FrozenModel


class PassRate(FrozenModel):
    """A pass rate with its 95% Wilson interval."""

    rate: float
    low: float
    high: float


class UsageTotals(FrozenModel):
    """The number of model calls, their tokens and their cost."""

    live_calls: int = 0
    replayed_calls: int = 0
    tokens: int = 0
    cost_usd: float | None = None
    """The cost in US dollars, or None when the price of any call is unknown."""


class ModelSpending(FrozenModel):
    """The usage of one model by one agent, or by the judge, counting only live calls."""

    role: Literal["crew", "judge"]
    agent: str | None = None
    model: str
    usage: UsageTotals
