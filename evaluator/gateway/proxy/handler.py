"""Answers each request that a trial sends through the proxy: blocked, replayed or forwarded."""

import asyncio
import contextlib
import socket
from collections.abc import Iterator

import aiohttp
from aiohttp import web
from yarl import URL

from evaluator.gateway.messages import ProviderRequest
from evaluator.gateway.proxy.connection import ClientConnection
from evaluator.gateway.proxy.exchange import (
    LARGEST_RECORDED_BODY,
    LARGEST_RECORDING,
    LARGEST_TRACED_BODY,
    ServiceExchange,
    ServiceReply,
    ServiceRequest,
)
from evaluator.gateway.proxy.model_calls import ModelCallRouter
from evaluator.gateway.proxy.outbound import NetworkPolicy, OutboundClient
from evaluator.gateway.proxy.relays import relay_bytes, relay_messages
from evaluator.gateway.proxy.streaming import (
    forwarded_headers,
    read_request,
    reply_pieces,
    send_piece,
    whole_body,
    with_decodable_replies,
)
from evaluator.gateway.responder import LARGEST_MODEL_REQUEST, respond
from evaluator.gateway.routing import placeholder_in
from evaluator.gateway.server import Gateway
from evaluator.gateway.session import GatewaySession
from evaluator.worker.protocol import UNREACHABLE_HEADER

_MOST_REQUESTS = 20_000
_MOST_TRACED_BYTES = 64 * 2**20
_NETWORK_ERRORS = (aiohttp.ClientError, OSError, EOFError, ValueError)


class TrialHandler:
    """Applies the suite's `hosts` to one trial's traffic, and keeps a record of it."""

    def __init__(
        self,
        gateway: Gateway,
        session: GatewaySession,
        policy: NetworkPolicy,
        outbound: OutboundClient,
    ) -> None:
        self._gateway = gateway
        self._session, self._policy, self._outbound = session, policy, outbound
        self._models = ModelCallRouter(gateway, session, policy, outbound)
        self._traced_bytes = self._recorded_bytes = 0
        self.overflow: str | None = None
        """A message that names the limit, once the trial has sent more than can be traced."""

    def begin(
        self, connection: ClientConnection, request: ServiceRequest | None = None
    ) -> ServiceExchange:
        """Start the record of a request, or of a connection that cannot be read."""
        host, port = connection.host, connection.port
        mode = self._policy.mode(host, port)
        exchange = ServiceExchange(
            host=host, port=port, mode=mode, span=connection.span, request=request
        )
        size = len(request.body) if request else 0
        self._traced_bytes += min(size, LARGEST_TRACED_BODY)
        self._recorded_bytes += size if mode == "record" else 0
        if (
            len(self._session.requests) < _MOST_REQUESTS
            and self._traced_bytes <= _MOST_TRACED_BYTES
        ):
            self._session.requests.append(exchange)
        else:
            self.overflow = (
                f"The trial passed the limit of {_MOST_REQUESTS:,} requests or "
                f"{_MOST_TRACED_BYTES >> 20} MB of them. Stub the tools that send the most."
            )
        return exchange

    async def answer(
        self, connection: ClientConnection, request: web.BaseRequest, url: URL
    ) -> web.StreamResponse:
        """Answer one request: as a model call if it is one, and otherwise by its host's rule."""
        if request.headers.get("upgrade", "").lower() == "websocket":
            return await self._answer_websocket(connection, request, url)
        is_recorded = self._policy.mode(connection.host, connection.port) == "record"
        limit = LARGEST_RECORDED_BODY if is_recorded and self._can_record else LARGEST_TRACED_BODY
        may_be_model = self._models.may_take(connection, request.method, url)
        # Only a client with a proxy of its own has a login for that. Any other login is ours.
        dropped = () if connection.own_proxy else ("proxy-authorization",)
        sent = await read_request(
            request, url, LARGEST_MODEL_REQUEST if may_be_model else limit, *dropped
        )
        if may_be_model and sent.is_complete:
            headers = dict(sent.headers)
            if call := self._gateway.recognise(sent.method, url, headers, sent.body):
                traced = self._begin_model_call(connection, sent, url, call)
                return await self._models.answer(connection, request, call, traced)
        exchange = self.begin(connection, sent)
        if not self._may_send(connection, exchange):
            await request.release()
            return _answer_unsent(exchange)
        with self._ending(connection, exchange):
            return await self._forward(connection, request, url, exchange)
        return _answer_unreachable(connection, request, exchange)

    async def answer_from_gateway(self, request: web.BaseRequest) -> web.StreamResponse:
        """Answer a child process that sent a request for the gateway by way of the proxy."""
        return await respond(
            request.clone(client_max_size=LARGEST_MODEL_REQUEST), self._gateway.handle
        )

    def note_distrust(self, connection: ClientConnection) -> None:
        """Record a client that would not accept the proxy's certificate."""
        exchange = self.begin(connection)
        if self._may_send(connection, exchange):
            exchange.end("distrusted", _cannot_intercept(exchange))

    def note_direct(
        self, host: str, port: int, span: int, error: str | None, *, refused: bool
    ) -> None:
        """Record a connection that the trial's process made by itself, or was refused."""
        connection = ClientConnection(host=host, port=port, span=span)
        exchange = self.begin(connection)
        if refused and not self._may_send(connection, exchange):
            return
        if error:
            exchange.end("unreachable", self._policy.explain_direct_failure(host, port, error))
        else:
            exchange.end("answered")

    async def pass_through(self, connection: ClientConnection, client: socket.socket) -> None:
        """Carry a connection that the proxy cannot read, byte for byte."""
        exchange = self.begin(connection)
        if self._may_send(connection, exchange):
            with self._ending(connection, exchange):
                server = await self._outbound.stream(connection)
                exchange.state = "streaming"
                await relay_bytes(await asyncio.open_connection(sock=client), server)
                exchange.end("answered")

    def _begin_model_call(
        self, connection: ClientConnection, sent: ServiceRequest, url: URL, call: ProviderRequest
    ) -> ServiceExchange | None:
        """Trace a call that is not to a provider on the gateway's key, so that a ban can see it."""
        if self._gateway.is_provider_host(url) and placeholder_in(call):
            return None
        exchange = self.begin(connection, sent.cut_to(LARGEST_TRACED_BODY))
        exchange.is_model_call = True
        return exchange

    @property
    def _can_record(self) -> bool:
        return self._recorded_bytes <= LARGEST_RECORDING

    def _may_send(self, connection: ClientConnection, exchange: ServiceExchange) -> bool:
        """Return True if it is to reach its server. Otherwise end the exchange, saying why not."""
        if blocked := self._policy.blocked_hop(connection):
            exchange.end("blocked", f"{blocked} is blocked by the suite.")
        elif exchange.mode == "record" and (replay := self._session.recorded_service):
            if reply := replay(exchange):
                exchange.status, exchange.reply_bytes = reply.status, len(reply.body)
                exchange.reply = reply
                exchange.end("replayed")
            else:
                exchange.end("not_recorded", "It is not in the recording, so it was not sent.")
                self._session.must_restart = True
                self._session.on_must_restart()
        return exchange.state == "waiting"

    @contextlib.contextmanager
    def _ending(self, connection: ClientConnection, exchange: ServiceExchange) -> Iterator[None]:
        """Note on the exchange whichever side ended it early. A server's failure is not raised."""
        try:
            yield
        except _NETWORK_ERRORS as error:
            if exchange.state == "streaming":
                exchange.end("unreachable", f"{exchange.label} broke off its reply.")
            elif isinstance(error, aiohttp.ClientSSLError) and not connection.is_redirected:
                connection.has_unknown_trust = True
                exchange.end("distrusted", _cannot_intercept(exchange))
            else:
                exchange.end("unreachable", self._policy.explain_failure(connection, error))
        except asyncio.CancelledError:
            exchange.end("abandoned" if exchange.state == "waiting" else exchange.state)
            raise

    async def _forward(
        self,
        connection: ClientConnection,
        request: web.BaseRequest,
        url: URL,
        exchange: ServiceExchange,
    ) -> web.StreamResponse:
        """Send the request on and stream the reply back, keeping a copy if it is recorded."""
        assert exchange.request
        sent, records = exchange.request, exchange.mode == "record"
        async with self._outbound.request(
            connection,
            request.method,
            url,
            with_decodable_replies(sent.headers) if records else sent.headers,
            data=(sent.body or None) if sent.is_complete else whole_body(sent.body, request),
            auto_decompress=records,
        ) as upstream:
            decoded = records and "content-encoding" in upstream.headers
            headers = forwarded_headers(
                upstream.headers.items(), *(("content-encoding", "content-length") * decoded)
            )
            response = web.StreamResponse(
                status=upstream.status, reason=upstream.reason, headers=headers
            )
            exchange.status, exchange.state = upstream.status, "streaming"
            kept, unsent = bytearray(), b""
            # A client may act on the headers alone, as when it subscribes to a stream of events.
            if not upstream.content.is_eof() and not await send_piece(response, request, b""):
                return response
            async for piece in reply_pieces(upstream, exchange):
                exchange.reply_bytes += len(piece)
                self._recorded_bytes += len(piece) if records else 0
                records &= exchange.reply_bytes <= LARGEST_RECORDED_BODY and self._can_record
                if records:
                    kept += piece
                if upstream.content.at_eof():
                    unsent = piece  # The trial may end on reading it, so the record comes first.
                elif not await send_piece(response, request, piece):
                    return response
            if records:
                exchange.reply = ServiceReply(
                    status=upstream.status, headers=headers, body=bytes(kept)
                )
            exchange.end("answered")
            await send_piece(response, request, unsent)
            return response

    async def _answer_websocket(
        self, connection: ClientConnection, request: web.BaseRequest, url: URL
    ) -> web.StreamResponse:
        exchange = self.begin(connection)
        if not self._may_send(connection, exchange):
            return _answer_unsent(exchange)
        offered = request.headers.get("sec-websocket-protocol", "").replace(",", " ").split()
        handshake = [name.lower() for name in request.headers if "sec-websocket" in name.lower()]
        headers = forwarded_headers(request.headers.items(), *handshake)
        with self._ending(connection, exchange):
            try:
                server = await self._outbound.websocket(connection, url, headers, offered)
            except aiohttp.WSServerHandshakeError as refusal:
                exchange.status = refusal.status
                exchange.end("answered")
                return web.Response(status=refusal.status)
            exchange.state = "streaming"
            client = await relay_messages(request, server)
            exchange.end("answered")
            return client
        return _answer_unreachable(connection, request, exchange)


def _cannot_intercept(exchange: ServiceExchange) -> str:
    return (
        f"A client of {exchange.label} has certificates of its own, so crewgate could not stand "
        "between them. Its later connections are passed on unread."
    )


def _answer_unsent(exchange: ServiceExchange) -> web.Response:
    if reply := exchange.reply:
        return web.Response(status=reply.status, headers=reply.headers, body=reply.body or None)
    return web.Response(status=403, text=f"crewgate: {exchange.error}")


def _answer_unreachable(
    connection: ClientConnection, request: web.BaseRequest, exchange: ServiceExchange
) -> web.Response:
    """Make the client fail as it would have alone: through the worker, or by a lost connection."""
    if (exchange.status or not connection.is_redirected) and request.transport:
        request.transport.close()
    reason = " ".join((exchange.error or "").encode("ascii", "replace").decode().split())
    response = web.Response(status=502, headers={UNREACHABLE_HEADER: reason})
    response.force_close()
    return response
