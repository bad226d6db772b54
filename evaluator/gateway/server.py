"""The gateway's front: whose call this is, whether it may be made, and what answers it."""

import contextlib
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from evaluator.gateway.answer import Answer, Caller, Forward, Patience
from evaluator.gateway.ledger import Ledger
from evaluator.gateway.messages import Call, Reply, passed_on
from evaluator.gateway.providers import PROVIDERS, Upstream
from evaluator.gateway.replies import read_reply
from evaluator.gateway.routing import crew_variables, route
from evaluator.gateway.ticket import Exchange, Ticket
from evaluator.gateway.trouble import Trouble, diagnose
from evaluator.secrets import Redactor
from evaluator.suite.prices import Prices
from evaluator.trace import Usage
from evaluator.worker.wire import SPAN_HEADER

if TYPE_CHECKING:
    from aiohttp.web import Request

    from evaluator.gateway.relay import Relay


@dataclass
class Gateway:
    upstreams: dict[str, Upstream]
    redactor: Redactor
    ledger: Ledger = field(default_factory=Ledger)
    patience: Patience = field(default_factory=Patience)
    port: int = 0
    admit: Callable[[], bool] = lambda: True
    """Whether the run can afford one more live call."""
    _tickets: dict[str, Ticket] = field(default_factory=dict)
    _relays: dict[str, "Relay"] = field(default_factory=dict)

    @classmethod
    def for_environment(cls, environ: Mapping[str, str], prices: Prices | None = None) -> "Gateway":
        return cls(
            {provider.name: provider.upstream(environ) for provider in PROVIDERS},
            Redactor.for_environment(environ),
            Ledger(prices or {}),
            Patience.for_environment(environ),
        )

    @contextlib.asynccontextmanager
    async def serve(self) -> AsyncIterator[None]:
        """Listen on loopback. Only the holder of a ticket's token is relayed."""
        # Imported here, so that the worker can be starting meanwhile: aiohttp takes 0.15 s.
        from evaluator.gateway.relay import open_relays
        from evaluator.gateway.responder import listening

        async with (
            open_relays(self.upstreams, self.redactor, self.patience) as self._relays,
            listening(self._handle) as self.port,
        ):
            yield

    @contextlib.contextmanager
    def admitting(self, ticket: Ticket) -> Iterator[None]:
        self._tickets[ticket.token] = ticket
        try:
            yield
        finally:
            del self._tickets[ticket.token]

    def variables(self, ticket: Ticket, port: int) -> dict[str, str]:
        """The environment for a client that reaches us through that loopback port."""
        return crew_variables(self.upstreams, f"http://127.0.0.1:{port}", ticket.token)

    def lacked_a_key(self, exchange: Exchange) -> bool:
        upstream = self.upstreams[exchange.provider]
        turned_away = exchange.reply is not None and exchange.reply.status in (401, 403)
        return bool(exchange.fault and (upstream.unset or (turned_away and not upstream.key)))

    async def _handle(self, request: "Request", forward: Forward) -> Answer:
        to = route(request.path, request.headers)
        if not (to and to.token in self._tickets and to.provider in self.upstreams):
            return _refusing(404, "There is no such trial, provider or path.")
        caller = Caller(ticket=self._tickets[to.token], forward=forward)
        call = Call(
            provider=to.provider,
            method=request.method,
            path=to.path,
            query=dict(request.query),
            headers=passed_on(request.headers),
            body=await request.read(),
        )
        span = _span_named(request.headers.get(SPAN_HEADER, ""))
        return await self._answer(call, caller, span)

    async def _answer(self, call: Call, caller: Caller, span: int | None) -> Answer:
        if not call.uses_a_model:  # It is not counted, and whatever the provider says is passed on.
            answer = await self._relays[call.provider].answer(call, caller)
            return Answer(reply=answer.reply)
        ticket, given = caller.ticket, None
        if ticket.divert:
            instead = await ticket.divert(call, span)
            call, given = (call, instead) if isinstance(instead, Reply) else (instead, None)
        if not ticket.admit(ticket.usage + Usage(calls=ticket.in_flight + 1)):
            return _refusing(400, "The trial has reached a limit.")
        if recorded := given or ticket.recorded(call):
            return self._replay(recorded, ticket, ticket.open(call, span))
        if not self.admit():
            ticket.broke = True
            ticket.on_broke()
            return _refusing(400, "The run has reached its budget.")
        return await self._ask(call, caller, ticket.open(call, span))

    def _replay(self, reply: Reply, ticket: Ticket, exchange: Exchange) -> Answer:
        exchange.reply, reading = reply, read_reply(reply.body)
        trouble = diagnose(self.upstreams[exchange.provider].provider, reply, reading)
        self.ledger.enter_replayed(ticket, exchange, reading, trouble)
        return Answer(reply=reply)

    async def _ask(self, call: Call, caller: Caller, exchange: Exchange) -> Answer:
        # If the client hangs up between tries, what kept it waiting was still the provider.
        caller.held_up = lambda why: setattr(exchange, "fault", why)
        with self.ledger.flying(caller.ticket, exchange):
            if outage := caller.ticket.recent_outage(call):
                exchange.fault = outage
                return Answer(trouble=Trouble("lasting", outage))
            answer = await self._relays[call.provider].answer(call, caller)
        exchange.reply = answer.reply
        self.ledger.enter_live(caller.ticket, exchange, answer.reading, answer.trouble)
        return answer


def _refusing(status: int, message: str) -> Answer:
    return Answer(reply=Reply.refusing(status, message))


def _span_named(header: str) -> int | None:
    return int(header) if header.isdecimal() and len(header) < 10 else None
