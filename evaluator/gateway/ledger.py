"""The run's account of its model calls: what they came to, and which providers still answer."""

import contextlib
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from evaluator.gateway.prices import priced
from evaluator.gateway.replies import Reading
from evaluator.gateway.ticket import Exchange, Ticket
from evaluator.gateway.trouble import Trouble
from evaluator.suite.prices import Prices
from evaluator.trace import Usage

_LOST_BEFORE_AN_OUTAGE = 10
"""So many calls given up, with none answered between, and the provider is taken to be down."""


@dataclass
class Ledger:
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
    def flying(self, ticket: Ticket, exchange: Exchange) -> Iterator[None]:
        ticket.in_flight += 1
        self.in_flight += 1
        try:
            yield
        finally:
            ticket.in_flight -= 1
            self.in_flight -= 1
            exchange.ended = time.monotonic()

    def enter_live(
        self, ticket: Ticket, exchange: Exchange, reading: Reading, trouble: Trouble | None
    ) -> None:
        if not trouble:
            usage = self._charge(ticket, exchange, reading)
            self.usage += usage
            self.known_usd += usage.cost_usd or 0
            self.working.add(exchange.provider)
            self._lost[exchange.provider] = 0
        elif trouble.kind == "refused":
            exchange.fault, exchange.refusal = None, trouble.message
        else:
            self._lose(exchange, trouble)

    def enter_replayed(
        self, ticket: Ticket, exchange: Exchange, reading: Reading, trouble: Trouble | None
    ) -> None:
        """It counts towards the trial's limits, and not towards the run's budget."""
        exchange.ended, exchange.replayed = exchange.started, True
        self.replayed += 1
        if trouble:
            exchange.refusal = trouble.message
        else:
            self._charge(ticket, exchange, reading)

    def _charge(self, ticket: Ticket, exchange: Exchange, reading: Reading) -> Usage:
        names = (reading.model, exchange.model)
        exchange.fault, exchange.model = None, reading.model or exchange.model
        exchange.usage = priced(exchange.provider, names, reading.tokens, self.prices)
        ticket.usage += exchange.usage
        ticket.on_usage(ticket.usage)
        return exchange.usage

    def _lose(self, exchange: Exchange, trouble: Trouble) -> None:
        exchange.fault, exchange.given_up = trouble.message, trouble.kind != "misdirected"
        self._lost[exchange.provider] += 1
        if trouble.kind == "exhausted" or self._lost[exchange.provider] >= _LOST_BEFORE_AN_OUTAGE:
            self.working.discard(exchange.provider)
            exchange.hopeless = True
        exchange.hopeless |= trouble.kind == "misdirected"
