"""The gateway's front: whose call this is, whether it may be made, and what it came to."""

import contextlib
import socket
import time
from collections import Counter
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace

import aiohttp
from aiohttp import web

from evaluator.gateway.ledger import Exchange, Ticket
from evaluator.gateway.messages import Call, Reply, passed_on
from evaluator.gateway.prices import priced
from evaluator.gateway.providers import PROVIDERS, Upstream
from evaluator.gateway.relay import Answer, Caller, Patience, Relay
from evaluator.gateway.replies import Reading, read_reply
from evaluator.gateway.routing import crew_variables, route
from evaluator.gateway.trouble import Trouble, diagnose
from evaluator.secrets import Redactor
from evaluator.suite.prices import Prices
from evaluator.trace import Usage
from evaluator.worker.wire import SPAN_HEADER

_LARGEST_BODY = 64 * 2**20
_FAILED_DEPENDENCY = 424
"""The status of a call that we have given up. No provider's client retries it."""
_STILL_DOWN_SECONDS = 10
_LOST_BEFORE_AN_OUTAGE = 10
"""So many calls given up, with none answered between, and the provider is taken to be down."""


@dataclass
class Gateway:
    upstreams: dict[str, Upstream]
    redactor: Redactor
    prices: Prices = field(default_factory=dict)
    patience: Patience = field(default_factory=Patience)
    port: int = 0
    usage: Usage = field(default_factory=Usage)
    """Of the live calls."""
    known_usd: float = 0
    """Their cost, leaving out those whose price is unknown."""
    in_flight: int = 0
    replayed: int = 0
    admit: Callable[[], bool] = lambda: True
    """Whether the run can afford one more live call."""
    working: set[str] = field(default_factory=set)
    """The providers that have answered a call, and have not since gone down or run out of quota."""
    _tickets: dict[str, Ticket] = field(default_factory=dict)
    _relays: dict[str, Relay] = field(default_factory=dict)
    _lost: Counter[str] = field(default_factory=Counter)

    @classmethod
    def for_environment(cls, environ: Mapping[str, str], prices: Prices | None = None) -> "Gateway":
        return cls(
            {provider.name: provider.upstream(environ) for provider in PROVIDERS},
            Redactor.for_environment(environ),
            prices or {},
            Patience.for_environment(environ),
        )

    @contextlib.asynccontextmanager
    async def serve(self) -> AsyncIterator[None]:
        """Listen on loopback. Only the holder of a ticket's token is relayed."""
        app = web.Application(client_max_size=_LARGEST_BODY)
        app.router.add_route("*", "/{path:.*}", self._handle)
        # A trial that is killed hangs up, and that must stop the provider's work too.
        runner = web.AppRunner(
            app, handler_cancellation=True, access_log=None, shutdown_timeout=0.1
        )
        async with aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            timeout=aiohttp.ClientTimeout(sock_connect=30),
            cookie_jar=aiohttp.DummyCookieJar(),
        ) as session:
            for name, upstream in self.upstreams.items():
                self._relays[name] = Relay(upstream, session, self.redactor, self.patience)
            await runner.setup()
            try:
                listener = socket.create_server(("127.0.0.1", 0))
                self.port = listener.getsockname()[1]
                await web.SockSite(runner, listener, backlog=1024).start()
                yield
            finally:
                await runner.cleanup()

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

    async def _handle(self, request: web.Request) -> web.StreamResponse:
        to = route(request.path, request.headers)
        if not (to and to.token in self._tickets and to.provider in self.upstreams):
            return _whole(Reply.refusing(404, "There is no such trial, provider or path."))
        ticket, stream = self._tickets[to.token], _Stream(request)
        call = Call(
            provider=to.provider,
            method=request.method,
            path=to.path,
            query=dict(request.query),
            headers=passed_on(request.headers),
            body=await request.read(),
        )
        span, given = _span_named(request.headers.get(SPAN_HEADER, "")), None
        if ticket.divert and call.uses_a_model:
            instead = await ticket.divert(call, span)
            call, given = (call, instead) if isinstance(instead, Reply) else (instead, None)
        caller = Caller(ticket=ticket, forward=stream.write)
        if not call.uses_a_model:
            answer = await self._relays[call.provider].answer(call, caller)
            reply = answer.reply or _reply_to_client(answer)
        elif not ticket.admit(ticket.usage + Usage(calls=ticket.in_flight + 1)):
            reply = Reply.refusing(400, "The trial has reached a limit.")
        elif recorded := given or ticket.recorded(call):
            reply = self._replay(recorded, call, ticket, span)
        elif not self.admit():
            ticket.broke = True
            ticket.on_broke()
            reply = Reply.refusing(400, "The run has reached its budget.")
        else:
            answer = await self._exchange(call, caller, span)
            reply = _reply_to_client(answer)
        return await stream.end(answer.reply) if caller.forwarded else _whole(reply)

    def _replay(self, reply: Reply, call: Call, ticket: Ticket, span: int | None) -> Reply:
        exchange, reading = _opened(call, ticket, span), read_reply(reply.body)
        exchange.ended, exchange.reply, exchange.replayed = exchange.started, reply, True
        self.replayed += 1
        if trouble := diagnose(self.upstreams[call.provider].provider, reply, reading):
            exchange.refusal = trouble.message
        else:
            self._charge(reading, exchange, ticket)
        return reply

    async def _exchange(self, call: Call, caller: Caller, span: int | None) -> Answer:
        ticket, earlier = caller.ticket, _recent_outage(caller.ticket, call)
        exchange = _opened(call, ticket, span)
        ticket.in_flight += 1
        self.in_flight += 1
        # If the client hangs up between tries, what kept it waiting was still the provider.
        caller.held_up = lambda why: setattr(exchange, "fault", why)
        try:
            if earlier:
                exchange.fault = earlier
                return Answer(trouble=Trouble("lasting", earlier))
            answer = await self._relays[call.provider].answer(call, caller)
        finally:
            ticket.in_flight -= 1
            self.in_flight -= 1
            exchange.ended = time.monotonic()
        exchange.reply = answer.reply
        if answer.trouble:
            self._note(answer.trouble, exchange)
            return answer
        usage = self._charge(answer.reading, exchange, ticket)
        self.working.add(exchange.provider)
        self._lost[exchange.provider] = 0
        self.usage += usage
        self.known_usd += usage.cost_usd or 0
        return answer

    def _note(self, trouble: Trouble, exchange: Exchange) -> None:
        if trouble.kind == "refused":
            exchange.fault, exchange.refusal = None, trouble.message
            return
        exchange.fault, exchange.given_up = trouble.message, trouble.kind != "misdirected"
        self._lost[exchange.provider] += 1
        if trouble.kind == "exhausted" or self._lost[exchange.provider] >= _LOST_BEFORE_AN_OUTAGE:
            self.working.discard(exchange.provider)
            exchange.hopeless = True
        exchange.hopeless |= trouble.kind == "misdirected"

    def _charge(self, reading: Reading, exchange: Exchange, ticket: Ticket) -> Usage:
        names = (reading.model, exchange.model)
        exchange.fault, exchange.model = None, reading.model or exchange.model
        exchange.usage = priced(exchange.provider, names, reading.tokens, self.prices)
        ticket.usage += exchange.usage
        ticket.on_usage(ticket.usage)
        return exchange.usage


def _span_named(header: str) -> int | None:
    return int(header) if header.isdecimal() and len(header) < 10 else None


def _opened(call: Call, ticket: Ticket, span: int | None) -> Exchange:
    exchange = Exchange(
        provider=call.provider,
        generates=call.generates,
        span=span,
        model=call.model,
        path=call.path,
        request=call.body,
        started=time.monotonic(),
    )
    ticket.exchanges.append(exchange)
    return exchange


def _recent_outage(ticket: Ticket, call: Call) -> str | None:
    """Right after we give up, the framework starts its task again. That must get nowhere."""
    since = time.monotonic() - _STILL_DOWN_SECONDS
    for exchange in reversed(ticket.exchanges):
        same = (exchange.provider, exchange.model) == (call.provider, call.model)
        if same and exchange.given_up and (exchange.ended or 0) > since:
            return exchange.fault
    return None


def _reply_to_client(answer: Answer) -> Reply:
    reply, trouble = answer.reply, answer.trouble
    # A client may mend a refusal or a 404 itself, by dropping a parameter or changing its API.
    if reply and (not trouble or trouble.kind == "refused" or 400 <= reply.status <= 405):
        return reply
    # The provider's own words stay out: CrewAI retries any error that mentions a rate limit.
    return Reply.refusing(_FAILED_DEPENDENCY, "The provider gave no answer. The report says why.")


def _whole(reply: Reply) -> web.Response:
    return web.Response(status=reply.status, body=reply.body, headers=reply.headers)


class _Stream:
    """A reply that reaches the client piece by piece."""

    def __init__(self, request: web.Request) -> None:
        self._request = request
        self._response, self._sent = web.StreamResponse(), 0

    async def write(self, piece: Reply) -> None:
        if not self._response.prepared:
            self._response.headers.extend(piece.headers)
        self._sent += len(piece.body)
        with contextlib.suppress(ConnectionResetError):  # That is no failure of the provider's.
            await self._response.prepare(self._request)
            await self._response.write(piece.body)

    async def end(self, whole: Reply | None) -> web.StreamResponse:
        """A stream that the provider broke off must not look complete."""
        if whole:
            await self.write(replace(whole, body=whole.body[self._sent :]))
        elif self._request.transport:
            self._request.transport.close()
        return self._response
