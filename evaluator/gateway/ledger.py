"""Totals the run's model usage, and tracks which providers are still answering."""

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

_FAILURES_BEFORE_AN_OUTAGE = 10
"""After this many failed calls in a row, a provider is treated as down."""


@dataclass
class UsageLedger:
    """The usage and cost of all the model calls in a run, and the health of each provider."""

    prices: Prices = field(default_factory=dict)
    usage: Usage = field(default_factory=Usage)
    """The total usage of live calls. Replayed calls are left out."""
    known_usd: float = 0
    """The total cost of the live calls whose price is known."""
    in_flight: int = 0
    replayed: int = 0
    working: set[str] = field(default_factory=set)
    """The providers that have answered a call, and have not since gone down or run out of quota."""
    _consecutive_failures: Counter[str] = field(default_factory=Counter)

    @contextlib.contextmanager
    def track_call(self, session: GatewaySession, exchange: ModelExchange) -> Iterator[None]:
        """Count the call as in flight until the block ends, and then note its end time."""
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
        """Record the outcome of a call that went to its provider."""
        if not failure:
            usage = self._charge(session, exchange, summary)
            self.usage += usage
            self.known_usd += usage.cost_usd or 0
            self.working.add(exchange.provider)
            self._consecutive_failures[exchange.provider] = 0
        elif failure.kind == "refused":
            exchange.fault, exchange.refusal = None, failure.message
        else:
            self._record_failure(exchange, failure)

    def record_replayed(
        self,
        session: GatewaySession,
        exchange: ModelExchange,
        summary: ReplySummary,
        failure: ProviderError | None,
    ) -> None:
        """Record a replayed call, which counts towards the trial's limits but not the budget."""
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
        exchange.usage = price_usage(
            exchange.provider, names, summary.tokens, self.prices, summary.extras
        )
        session.usage += exchange.usage
        session.on_usage(session.usage)
        return exchange.usage

    def _record_failure(self, exchange: ModelExchange, failure: ProviderError) -> None:
        exchange.fault, exchange.given_up = failure.message, failure.kind != "misconfigured"
        self._consecutive_failures[exchange.provider] += 1
        if (
            failure.kind == "exhausted"
            or self._consecutive_failures[exchange.provider] >= _FAILURES_BEFORE_AN_OUTAGE
        ):
            self.working.discard(exchange.provider)
            exchange.fatal = True
        exchange.fatal |= failure.kind == "misconfigured"
