"""Rates and costs, as a run, a case and a trial each have them."""

from typing import Literal

from evaluator.report.model.base import FrozenModel


class PassRate(FrozenModel):
    """A pass rate with its 95% Wilson interval."""

    rate: float
    low: float
    high: float


class UsageTotals(FrozenModel):
    live_calls: int = 0
    replayed_calls: int = 0
    tokens: int = 0
    cost_usd: float | None = None
    """None when a price is unknown."""


class ModelSpending(FrozenModel):
    """What one agent, or the judge, paid one model for live calls."""

    role: Literal["crew", "judge"]
    agent: str | None = None
    model: str
    usage: UsageTotals
