"""What a run spends, and the budget that ends it."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Literal

from evaluator.gateway import Gateway, GatewaySession, ModelExchange
from evaluator.report.model import ModelSpending, UsageTotals
from evaluator.suite.settings import BudgetSettings
from evaluator.trace import Span, Trace, Usage

_Payer = tuple[Literal["crew", "judge"], str | None, str]
_MARGIN = 2
"""A trial is started only if there is room for it to cost this many times the dearest so far."""


class BudgetTracker:
    def __init__(self, budget: BudgetSettings, gateway: Gateway) -> None:
        self._budget, self._ledger = budget, gateway.ledger
        self._outside = Usage()
        self._outside_usd = 0.0
        self._by_payer: dict[_Payer, Usage] = defaultdict(Usage)
        self._dearest: tuple[int, float] | None = None
        """The most calls, and the most dollars, that a finished trial took or replayed."""
        self.why_refused: str | None = None
        self.on_call: Callable[[], object] = lambda: None
        gateway.admit = self._admit

    def _admit(self) -> bool:
        self.on_call()
        reached = self.reached
        self.why_refused = self.why_refused or reached
        return not reached

    @property
    def reached(self) -> str | None:
        """Calls in flight count as made, so only dollars can overshoot: by those calls."""
        calls, usd = self._left
        if calls <= 0:
            return self.ended_by("model_calls")
        return self.ended_by("usd") if usd <= 0 else None

    def affordable(self) -> float:
        """How many trials could run to their end at once. More would all be cut off together."""
        if self.reached:
            return math.inf  # Only replays start now, and they are free.
        pairs = zip(self._left, self._reserve, strict=True)
        return min(left / each if each and left < math.inf else math.inf for left, each in pairs)

    @property
    def _left(self) -> tuple[float, float]:
        """In calls and in dollars."""
        budget, ledger = self._budget, self._ledger
        calls = ledger.usage.calls + ledger.in_flight + self._outside.calls
        usd = ledger.known_usd + self._outside_usd
        return (budget.model_calls or math.inf) - calls, (budget.usd or math.inf) - usd

    @property
    def _reserve(self) -> tuple[float, float]:
        """For one trial. Until any has finished, that is all which its limits allow it."""
        if self._dearest:
            return _MARGIN * self._dearest[0], _MARGIN * self._dearest[1]
        limit, made = self._budget.trial_limit, self._ledger.usage.calls
        calls = limit.model_calls or 1
        return calls, limit.usd or (calls * self._ledger.known_usd / made if made else math.inf)

    def ended_by(self, key: str) -> str:
        return f"The run reached its budget of {amount_of(key, getattr(self._budget, key))}."

    def add(
        self, trace: Trace, crew: GatewaySession, judge: GatewaySession, bypassed: Sequence[Span]
    ) -> UsageTotals:
        """Count a trial, given the spans that went round the gateway. Returns the crew's share."""
        spans = {span.id: span for span in trace.spans}
        paid: list[tuple[_Payer, Usage]] = []
        for span in bypassed:
            paid.append((("crew", span.agent, span.name), span.usage or Usage()))
            self._outside += span.usage or Usage()
            self._outside_usd += (span.usage and span.usage.cost_usd) or 0
        for exchange, usage in _live(crew):
            agent = spans[exchange.span].agent if exchange.span in spans else None
            paid.append((("crew", agent, exchange.model), usage))
        own = sum((usage for _, usage in paid), Usage())
        paid += [(("judge", None, exchange.model), usage) for exchange, usage in _live(judge)]
        for payer, usage in paid:
            self._by_payer[payer] += usage
        took = [each.usage for each in crew.exchanges + judge.exchanges if each.usage]
        took += [span.usage for span in bypassed if span.usage]
        calls, usd = self._dearest or (0, 0)
        self._dearest = max(calls, len(took)), max(usd, sum(each.cost_usd or 0 for each in took))
        return totals(own, sum(exchange.replayed for exchange in crew.exchanges))

    @property
    def usage(self) -> UsageTotals:
        return totals(self._ledger.usage + self._outside, self._ledger.replayed)

    @property
    def judges(self) -> UsageTotals | None:
        parts = [usage for (role, *_), usage in self._by_payer.items() if role == "judge"]
        return totals(sum(parts, Usage())) if parts else None

    @property
    def breakdown(self) -> list[ModelSpending]:
        return [
            ModelSpending(role=role, agent=agent, model=model, usage=totals(usage))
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
    if key == "usd":
        return f"${amount:g}"
    noun = {"model_calls": "model call", "minutes": "minute"}[key]
    return f"{amount:,.10g} {noun}{'s' * (amount != 1)}"


def totals(usage: Usage, replayed: int = 0) -> UsageTotals:
    cost = None if usage.cost_usd is None else round(usage.cost_usd, 8)
    return UsageTotals(
        live_calls=usage.calls, replayed_calls=replayed, tokens=usage.tokens, cost_usd=cost
    )


def _live(session: GatewaySession) -> list[tuple[ModelExchange, Usage]]:
    return [(each, each.usage) for each in session.exchanges if each.usage and not each.replayed]
