"""Tracks what a run spends against its budget."""

import math
from collections import defaultdict
from typing import Literal

from evaluator.gateway import GatewaySession, ModelExchange
from evaluator.gateway.ledger import UsageLedger
from evaluator.report.model import ModelSpending, UsageTotals
from evaluator.suite.settings import BudgetSettings
from evaluator.trace import Usage
from evaluator.trial.result import TrialResult

_Payer = tuple[Literal["crew", "judge"], str | None, str]
_MARGIN = 2


class BudgetTracker:
    """Adds up what a run spends on models, and says when its budget allows no more."""

    def __init__(self, budget: BudgetSettings, ledger: UsageLedger) -> None:
        self._budget, self._ledger = budget, ledger
        self._bypassed = Usage()
        self._bypassed_usd = 0.0
        self._by_payer: dict[_Payer, Usage] = defaultdict(Usage)
        self._largest_trial: tuple[int, float] | None = None
        """The most calls, and the most dollars, that a finished trial took or replayed."""
        self.why_refused: str | None = None
        """The message of the limit at which a model call was first refused."""

    def admit_call(self) -> bool:
        """Say whether one more live model call may be made."""
        why = self.why_spent
        self.why_refused = self.why_refused or why
        return not why

    @property
    def why_spent(self) -> str | None:
        """The message of the limit that has been reached, or None while there is budget left.

        Calls in flight count as made. Their price is not known yet, so only dollars can overshoot.
        """
        calls, usd = self._left
        if calls <= 0:
            return self.limit_message("model_calls")
        return self.limit_message("usd") if usd <= 0 else None

    def affordable_trials(self) -> float:
        """Return how many trials could run to their end at once. More would all be cut off."""
        if self.why_spent:
            return math.inf  # Only replays start now, and they are free.
        pairs = zip(self._left, self._reserve, strict=True)
        return min(left / each if each and left < math.inf else math.inf for left, each in pairs)

    @property
    def _left(self) -> tuple[float, float]:
        """The calls and the dollars that the budget still has."""
        budget, ledger = self._budget, self._ledger
        calls = ledger.usage.calls + ledger.in_flight + self._bypassed.calls
        usd = ledger.known_usd + self._bypassed_usd
        return (budget.model_calls or math.inf) - calls, (budget.usd or math.inf) - usd

    @property
    def _reserve(self) -> tuple[float, float]:
        """The calls and the dollars to set aside for one trial.

        That is twice the most expensive trial so far, or `budget.trial` until one has finished.
        """
        if self._largest_trial:
            return _MARGIN * self._largest_trial[0], _MARGIN * self._largest_trial[1]
        limit, made = self._budget.trial_limit, self._ledger.usage.calls
        calls = limit.model_calls or 1
        return calls, limit.usd or (calls * self._ledger.known_usd / made if made else math.inf)

    def limit_message(self, key: str) -> str:
        """Say that the run reached the limit under this key of `budget`."""
        return f"The run reached its budget of {amount_of(key, getattr(self._budget, key))}."

    def add_trial(self, result: TrialResult) -> UsageTotals:
        """Add a finished trial's calls to the totals, and return the crew's share of them."""
        trace, crew, judge, bypassed = result.trace, result.crew, result.judge, result.bypassed
        spans = {span.id: span for span in trace.spans}
        paid: list[tuple[_Payer, Usage]] = []
        for span in bypassed:
            paid.append((("crew", span.agent, span.name), span.usage or Usage()))
            self._bypassed += span.usage or Usage()
            self._bypassed_usd += (span.usage and span.usage.cost_usd) or 0
        for exchange, usage in _live(crew):
            agent = spans[exchange.span].agent if exchange.span in spans else None
            paid.append((("crew", agent, exchange.model), usage))
        own = sum((usage for _, usage in paid), Usage())
        paid += [(("judge", None, exchange.model), usage) for exchange, usage in _live(judge)]
        for payer, usage in paid:
            self._by_payer[payer] += usage
        took = [each.usage for each in crew.exchanges + judge.exchanges if each.usage]
        took += [span.usage for span in bypassed if span.usage]
        calls, usd = self._largest_trial or (0, 0)
        self._largest_trial = (
            max(calls, len(took)),
            max(usd, sum(each.cost_usd or 0 for each in took)),
        )
        return _totals(own, sum(exchange.replayed for exchange in crew.exchanges))

    @property
    def usage(self) -> UsageTotals:
        return _totals(self._ledger.usage + self._bypassed, self._ledger.replayed)

    @property
    def judge_usage(self) -> UsageTotals | None:
        parts = [usage for (role, *_), usage in self._by_payer.items() if role == "judge"]
        return _totals(sum(parts, Usage())) if parts else None

    @property
    def breakdown(self) -> list[ModelSpending]:
        return [
            ModelSpending(role=role, agent=agent, model=model, usage=_totals(usage))
            for (role, agent, model), usage in self._by_payer.items()
            if usage.calls
        ]

    @property
    def notes(self) -> list[str]:
        if self._budget.usd and self.usage.cost_usd is None:
            return [
                "`budget.usd` leaves out a model whose price is unknown. Give it under `prices`."
            ]
        return []


def amount_of(key: str, amount: float) -> str:
    """Write an amount under a key of `budget` with its unit, as in "20 model calls"."""
    if key == "usd":
        return f"${amount:g}"
    noun = {"model_calls": "model call", "minutes": "minute"}[key]
    return f"{amount:,.10g} {noun}{'s' * (amount != 1)}"


def _totals(usage: Usage, replayed: int = 0) -> UsageTotals:
    cost = None if usage.cost_usd is None else round(usage.cost_usd, 8)
    return UsageTotals(
        live_calls=usage.calls, replayed_calls=replayed, tokens=usage.tokens, cost_usd=cost
    )


def _live(session: GatewaySession) -> list[tuple[ModelExchange, Usage]]:
    return [(each, each.usage) for each in session.exchanges if each.usage and not each.replayed]
