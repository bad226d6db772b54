"""The relay. Requests and replies pass through unchanged, but for the key."""

import contextlib
import json
import re
import socket
import time
from collections.abc import AsyncIterator, Iterator, Mapping
from dataclasses import dataclass, field

import aiohttp
from aiohttp import web
from yarl import URL

from evaluator.gateway.ledger import Exchange, Ticket
from evaluator.gateway.prices import priced
from evaluator.gateway.providers import PLACEHOLDER_KEY, PROVIDERS, Upstream, crew_variables
from evaluator.gateway.replies import error_message, read_reply
from evaluator.secrets import Redactor
from evaluator.trace import Usage
from evaluator.worker.wire import SPAN_HEADER

_LARGEST_BODY = 64 * 2**20
_KEY_HEADERS = {"authorization", "x-api-key", "api-key", "x-goog-api-key"}
_OWN_HEADERS = {
    *("host", "connection", "keep-alive", "transfer-encoding", "te", "upgrade", "expect"),
    *("content-length", "content-encoding", "accept-encoding", "set-cookie", SPAN_HEADER),
}
_GENERATES = re.compile(
    r"(completions|responses|messages|generateContent|api/(chat|generate))$", re.I
)
_EMBEDS = re.compile(r"embed[^/]*$", re.I)

# A request that is itself wrong is the crew's doing. Anything else is not.
_CREWS_MISTAKES = {400, 413, 422}
_WRONG_SET_UP = {401, 402, 403, 404}
_BAD_ACCOUNT = re.compile(
    r"API key not valid|credit balance|insufficient_quota|exceeded your current quota"
)


@dataclass
class Gateway:
    upstreams: dict[str, Upstream]
    redactor: Redactor
    port: int = 0
    usage: Usage = field(default_factory=Usage)
    working: set[str] = field(default_factory=set)
    """The providers that have answered a call in this run."""
    _tickets: dict[str, Ticket] = field(default_factory=dict)

    @classmethod
    def for_environment(cls, environ: Mapping[str, str]) -> "Gateway":
        upstreams = {provider.name: provider.upstream(environ) for provider in PROVIDERS}
        return cls(upstreams, Redactor.for_environment(environ))

    @contextlib.asynccontextmanager
    async def serve(self) -> AsyncIterator[None]:
        """Listen on loopback. Only the holder of a ticket's token is relayed."""
        app = web.Application(client_max_size=_LARGEST_BODY)
        app.router.add_route("*", "/{token}/{provider}{path:.*}", self._handle)
        # A trial that is killed hangs up, and that must stop the provider's work too.
        runner = web.AppRunner(
            app, handler_cancellation=True, access_log=None, shutdown_timeout=0.1
        )
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            timeout=aiohttp.ClientTimeout(sock_connect=30),
            cookie_jar=aiohttp.DummyCookieJar(),
            trust_env=True,
        )
        async with self._session:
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
        return crew_variables(self.upstreams, f"http://127.0.0.1:{port}/{ticket.token}")

    async def _handle(self, request: web.Request) -> web.StreamResponse:
        ticket = self._tickets.get(request.match_info["token"])
        upstream = self.upstreams.get(request.match_info["provider"])
        path = request.match_info["path"]
        if not (ticket and upstream) or ".." in path.split("/"):
            return _refuse(404, "There is no such trial, provider or path.")
        body = await request.read()
        generates = bool(_GENERATES.search(path))
        if not (generates or _EMBEDS.search(path)):
            # A token count or a list of models is no model call, and clients expect it to fail.
            aside = Exchange(provider="", generates=False, span=None, started=0)
            return await self._relay(request, body, upstream, aside)
        if not ticket.admit(ticket.usage + Usage(calls=ticket.in_flight + 1)):
            return _refuse(400, "The trial has reached a limit.")

        span = request.headers.get(SPAN_HEADER, "")
        exchange = Exchange(
            provider=upstream.provider.name,
            generates=generates,
            span=int(span) if span.isdecimal() and len(span) < 10 else None,
            model=_model_asked_for(body),
            started=time.monotonic(),
        )
        ticket.exchanges.append(exchange)
        ticket.in_flight += 1
        try:
            return await self._relay(request, body, upstream, exchange)
        finally:
            ticket.in_flight -= 1
            exchange.ended = time.monotonic()
            if exchange.usage:
                self.working.add(exchange.provider)
                self.usage += exchange.usage
                ticket.usage += exchange.usage
                ticket.on_usage(ticket.usage)

    async def _relay(
        self, request: web.Request, body: bytes, upstream: Upstream, exchange: Exchange
    ) -> web.StreamResponse:
        provider = upstream.provider
        if upstream.lacks_key:
            exchange.hopeless = True
            exchange.fault = (
                f"The crew called {provider.name}, and {provider.key_variables[0]} is not set. "
                "Set it in the workflow's `env`, or in a .env file beside the suite."
            )
            return _refuse(401, exchange.fault)
        try:
            async with self._session.request(
                request.method,
                _target(request, upstream),
                headers=_with_key(request.headers, upstream.key),
                data=body or None,
                allow_redirects=False,
            ) as reply:
                if reply.status >= 300:
                    return await self._pass_on_error(reply, upstream, exchange)
                return await _pass_on(request, reply, upstream, exchange)
        except (aiohttp.ClientError, TimeoutError, ValueError) as error:
            exchange.hopeless = isinstance(error, aiohttp.ClientConnectorError | ValueError)
            exchange.fault = self.redactor.text(
                f"{provider.name} could not be reached at {upstream.url}: "
                f"{str(error) or type(error).__name__}. "
                f"Check the network and {provider.url_variables[0]}."
            )
            return _refuse(502, exchange.fault)

    async def _pass_on_error(
        self, reply: aiohttp.ClientResponse, upstream: Upstream, exchange: Exchange
    ) -> web.Response:
        # Some providers quote the key that they were given.
        body = self.redactor.text((await reply.read()).decode(errors="replace")).encode()
        provider = upstream.provider
        message = f"{provider.name} answered {reply.status}: {error_message(body)}"
        exchange.hopeless = reply.status in _WRONG_SET_UP or bool(_BAD_ACCOUNT.search(message))
        if exchange.hopeless:
            suspect = "the model's name" if reply.status == 404 else provider.key_variables[0]
            exchange.fault = f"{message.rstrip('.')}. Check {suspect}."
        elif reply.status in _CREWS_MISTAKES:
            exchange.refusal = message
        else:
            exchange.fault = message
        return web.Response(status=reply.status, body=body, headers=_passed(reply.headers))


async def _pass_on(
    request: web.Request, reply: aiohttp.ClientResponse, upstream: Upstream, exchange: Exchange
) -> web.StreamResponse:
    if reply.content_type != "text/event-stream":
        body = await reply.read()
        _settle(exchange, upstream, body)
        return web.Response(status=reply.status, body=body, headers=_passed(reply.headers))
    response = web.StreamResponse(status=reply.status, headers=_passed(reply.headers))
    received = bytearray()
    try:
        await response.prepare(request)
        async for chunk in reply.content.iter_any():
            received += chunk
            await response.write(chunk)
    except ConnectionResetError:
        pass  # A client may hang up as soon as it has read the last event.
    except (TimeoutError, aiohttp.ClientError) as error:
        exchange.fault = f"{upstream.provider.name} broke off its reply: {error}"
        if request.transport:
            request.transport.close()
    finally:
        if received and not exchange.fault:
            _settle(exchange, upstream, bytes(received))
    return response


def _settle(exchange: Exchange, upstream: Upstream, body: bytes) -> None:
    reading, name = read_reply(body), upstream.provider.name
    if reading.error or not reading.is_json:
        exchange.fault = f"{name} sent an error in place of a reply: {error_message(body)}"
        return
    exchange.model = reading.model or exchange.model
    exchange.usage = priced(
        name, exchange.model, reading.input_tokens, reading.output_tokens, reading.cached_tokens
    )


def _target(request: web.Request, upstream: Upstream) -> URL:
    base = URL(upstream.url)
    query = {**base.query, **request.query}
    if query.get("key") == PLACEHOLDER_KEY:
        query["key"] = upstream.key or ""
    return base.with_path(base.path.rstrip("/") + request.match_info["path"]).with_query(query)


def _with_key(headers: Mapping[str, str], key: str | None) -> list[tuple[str, str]]:
    keyed = []
    for name, value in _passed(headers):
        if name.lower() not in _KEY_HEADERS or PLACEHOLDER_KEY not in value:
            keyed.append((name, value))
        elif key:
            keyed.append((name, value.replace(PLACEHOLDER_KEY, key)))
    return keyed


def _passed(headers: Mapping[str, str]) -> list[tuple[str, str]]:
    return [(name, value) for name, value in headers.items() if name.lower() not in _OWN_HEADERS]


def _model_asked_for(body: bytes) -> str:
    try:
        return str(json.loads(body)["model"])
    except (ValueError, LookupError, TypeError, RecursionError):
        return ""


def _refuse(status: int, message: str) -> web.Response:
    error = {"error": {"message": f"crewgate: {message}", "type": "crewgate"}}
    return web.json_response(error, status=status)
