"""The run's account of its model calls: what they came to, and which providers still answer."""

import contextlib
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from evaluator.gateway.prices import price_usage
from evaluator.gateway.provider_errors import ProviderError
from evaluator.gateway.replies import ReplySummary
from evaluator.gateway.session import GatewaySession, ModelExchange
from evaluator.suite.prices import Prices
from evaluator.trace import Usage

_LOST_BEFORE_AN_OUTAGE = 10
"""So many calls given up, with none answered between, and the provider is taken to be down."""


@dataclass
class UsageLedger:
    prices: Prices = field(default_factory=dict)
    usage: Usage = field(default_factory=Usage)
    """Of the live calls."""
    known_usd: float = 0
    """Their cost, leaving out those whose price is unknown."""
    in_flight: int = 0
    replayed: int = 0
    working: set[str] = field(default_factory=set)
    """The providers that have answered a call, and have not since gone down or run out of quota."""
    _lost: Counter[str] = field(default_factory=Counter)

    @contextlib.contextmanager
    def track_call(self, session: GatewaySession, exchange: ModelExchange) -> Iterator[None]:
        session.in_flight += 1
        self.in_flight += 1
        try:
            yield
        finally:
            session.in_flight -= 1
            self.in_flight -= 1
            exchange.ended = time.monotonic()

    def record_live(
        self,
        session: GatewaySession,
        exchange: ModelExchange,
        summary: ReplySummary,
        failure: ProviderError | None,
    ) -> None:
        if not failure:
            usage = self._charge(session, exchange, summary)
            self.usage += usage
            self.known_usd += usage.cost_usd or 0
            self.working.add(exchange.provider)
            self._lost[exchange.provider] = 0
        elif failure.kind == "refused":
            exchange.fault, exchange.refusal = None, failure.message
        else:
            self._lose(exchange, failure)

    def record_replayed(
        self,
        session: GatewaySession,
        exchange: ModelExchange,
        summary: ReplySummary,
        failure: ProviderError | None,
    ) -> None:
        """It counts towards the trial's limits, and not towards the run's budget."""
        exchange.ended, exchange.replayed = exchange.started, True
        self.replayed += 1
        if failure:
            exchange.refusal = failure.message
        else:
            self._charge(session, exchange, summary)

    def _charge(
        self, session: GatewaySession, exchange: ModelExchange, summary: ReplySummary
    ) -> Usage:
        names = (summary.model, exchange.model)
        exchange.fault, exchange.model = None, summary.model or exchange.model
        exchange.usage = price_usage(exchange.provider, names, summary.tokens, self.prices)
        session.usage += exchange.usage
        session.on_usage(session.usage)
        return exchange.usage

    def _lose(self, exchange: ModelExchange, failure: ProviderError) -> None:
        exchange.fault, exchange.given_up = failure.message, failure.kind != "misdirected"
        self._lost[exchange.provider] += 1
        if failure.kind == "exhausted" or self._lost[exchange.provider] >= _LOST_BEFORE_AN_OUTAGE:
            self.working.discard(exchange.provider)
            exchange.fatal = True
        exchange.fatal |= failure.kind == "misdirected"
