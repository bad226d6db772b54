"""What a run spends, and the budget that ends it."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Literal

from evaluator.gateway import Exchange, Gateway, Ticket
from evaluator.report.model import Spend, UsageTotals
from evaluator.suite.settings import Budget
from evaluator.trace import Span, Trace, Usage

_Payer = tuple[Literal["crew", "judge"], str | None, str]


class Spending:
    def __init__(self, budget: Budget, gateway: Gateway) -> None:
        self._budget, self._gateway = budget, gateway
        self._outside = Usage()
        self._outside_usd = 0.0
        self._by_payer: dict[_Payer, Usage] = defaultdict(Usage)
        self.why_refused: str | None = None
        gateway.admit = self._admit

    def _admit(self) -> bool:
        reached = self.reached
        self.why_refused = self.why_refused or reached
        return not reached

    @property
    def reached(self) -> str | None:
        """Calls in flight count as made, so only dollars can overshoot: by those calls."""
        budget, gateway = self._budget, self._gateway
        calls = gateway.usage.calls + gateway.in_flight + self._outside.calls
        if budget.model_calls and calls >= budget.model_calls:
            return self.ended_by("model_calls")
        if budget.usd and gateway.known_usd + self._outside_usd >= budget.usd:
            return self.ended_by("usd")
        return None

    def ended_by(self, key: str) -> str:
        amount = getattr(self._budget, key)
        form = {"usd": "${:g}", "model_calls": "{:,} model calls", "minutes": "{:g} minutes"}[key]
        return f"The run reached its budget of {form.format(amount)}."

    def add(
        self, trace: Trace, crew: Ticket, judge: Ticket, outside: Iterable[Span]
    ) -> UsageTotals:
        """Count a trial, given the spans that went round the gateway. Returns the crew's share."""
        spans = {span.id: span for span in trace.spans}
        paid: list[tuple[_Payer, Usage]] = []
        for span in outside:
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
        return totals(own, sum(exchange.replayed for exchange in crew.exchanges))

    @property
    def usage(self) -> UsageTotals:
        return totals(self._gateway.usage + self._outside, self._gateway.replayed)

    @property
    def judges(self) -> UsageTotals | None:
        parts = [usage for (role, *_), usage in self._by_payer.items() if role == "judge"]
        return totals(sum(parts, Usage())) if parts else None

    @property
    def breakdown(self) -> list[Spend]:
        return [
            Spend(role=role, agent=agent, model=model, usage=totals(usage))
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


def totals(usage: Usage, replayed: int = 0) -> UsageTotals:
    cost = None if usage.cost_usd is None else round(usage.cost_usd, 8)
    return UsageTotals(
        live_calls=usage.calls, replayed_calls=replayed, tokens=usage.tokens, cost_usd=cost
    )


def _live(ticket: Ticket) -> list[tuple[Exchange, Usage]]:
    return [(each, each.usage) for each in ticket.exchanges if each.usage and not each.replayed]
