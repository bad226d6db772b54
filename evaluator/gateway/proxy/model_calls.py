"""Hands the model calls among a trial's requests to the gateway, whichever host they are for."""

import contextlib
import functools
from collections.abc import AsyncIterator
from typing import Any

import aiohttp
from aiohttp import web
from yarl import URL

from evaluator.gateway.messages import Headers, ProviderRequest
from evaluator.gateway.outcome import CallOutcome, StreamForwarder
from evaluator.gateway.proxy.connection import ClientConnection
from evaluator.gateway.proxy.exchange import ServiceExchange
from evaluator.gateway.proxy.outbound import NetworkPolicy, OutboundClient
from evaluator.gateway.responder import respond
from evaluator.gateway.server import Gateway
from evaluator.gateway.session import GatewaySession


class ModelCallRouter:
    """Passes one trial's model calls from the proxy to the gateway, within the suite's `hosts`."""

    def __init__(
        self,
        gateway: Gateway,
        session: GatewaySession,
        policy: NetworkPolicy,
        outbound: OutboundClient,
    ) -> None:
        self._gateway, self._session = gateway, session
        self._policy, self._outbound = policy, outbound

    def may_take(self, connection: ClientConnection, method: str, url: URL) -> bool:
        """Return whether a request may go to the gateway, if its body shows it to be a model call.

        A wildcard does not block a provider's host, and the scripted model contacts no host at all.
        """
        gateway, policy = self._gateway, self._policy
        if not gateway.may_be_model_call(method, url):
            return False
        if gateway.is_scripted or not policy.blocked_hop(connection):
            return True
        is_named = policy.is_listed(connection.host, connection.port)
        return gateway.is_provider_host(url) and not (is_named or connection.proxy)

    async def answer(
        self,
        connection: ClientConnection,
        request: web.BaseRequest,
        call: ProviderRequest,
        exchange: ServiceExchange | None,
    ) -> web.StreamResponse:
        """Answer a model call, and note its status on `exchange` if it is traced as a request."""

        async def ask_gateway(_: web.BaseRequest, forward: StreamForwarder) -> CallOutcome:
            send = functools.partial(self._send, connection)
            outcome = await self._gateway.answer_model_call(
                call, self._session, connection.span, forward, send
            )
            if exchange:
                exchange.status = outcome.reply.status if outcome.reply else None
                exchange.end("answered")
            return outcome

        return await respond(request, ask_gateway)

    @contextlib.asynccontextmanager
    async def _send(
        self, connection: ClientConnection, method: str, url: URL, *, headers: Headers, data: Any
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        """Send a model call as the crew's client would have, with its trust and its proxy."""
        if connection.own_proxy_authorization and not connection.is_tls:
            headers = (*headers, ("Proxy-Authorization", connection.own_proxy_authorization))
        try:
            async with self._outbound.request(connection, method, url, headers, data=data) as reply:
                yield reply
        except aiohttp.ClientConnectionError as error:
            if not self._policy.is_inside(connection.host, connection.port):
                raise
            raise aiohttp.ClientError(self._policy.explain_failure(connection, error)) from error
