"""Decides which hosts a trial may reach, and connects to them on its behalf."""

import asyncio
import base64
import contextlib
import errno
import socket
from collections.abc import AsyncIterator, Callable, Collection
from dataclasses import dataclass
from typing import Any

import aiohappyeyeballs
import aiohttp
from yarl import URL

from evaluator.gateway.messages import Headers
from evaluator.gateway.proxy.certificates import ClientTrust, ServerVerifier
from evaluator.gateway.proxy.connection import ClientConnection
from evaluator.gateway.sockets import CONNECT_SECONDS, LARGEST_HEADER, keep_alive_socket
from evaluator.worker.hosts import LOCALHOST, HostMode, HostRules, canonical_host, host_label

ReverseTunnel = Callable[[str, int], contextlib.AbstractAsyncContextManager[int]]
"""Makes a host and port in the sandbox reachable from here, at the loopback port that it yields."""

_ENGINE_HOSTS = ("host.docker.internal", "gateway.docker.internal", "host.containers.internal")
"""Names by which a container reaches the machine that it runs on, where the engine allows that."""
_NOT_ADDED = ("Accept", "Accept-Encoding", "Content-Type", "User-Agent")


@dataclass(frozen=True)
class NetworkPolicy:
    """The suite's `hosts`, as they apply in the run's sandbox."""

    rules: HostRules
    in_container: bool
    app_ports: Collection[int] = ()
    """The ports of the trial's own apps, which no rule blocks or answers from a recording."""

    def is_listed(self, host: str, port: int) -> bool:
        """Whether the suite names this very host, and not only a pattern with `*` in it."""
        return not self.rules.rule_for(host, port).pattern.is_wildcard

    def is_inside(self, host: str, port: int) -> bool:
        """Whether the host is one that only the container itself can reach, or a trial's app."""
        if port in self.app_ports and canonical_host(host) == LOCALHOST:
            return True
        is_local = canonical_host(host) in (LOCALHOST, *_ENGINE_HOSTS)
        return self.in_container and is_local and not self.is_listed(host, port)

    def mode(self, host: str, port: int) -> HostMode:
        """A container's traffic to itself never leaves it, so no wildcard blocks or records it."""
        if self.is_inside(host, port) and canonical_host(host) == LOCALHOST:
            return "live"
        return self.rules.rule_for(host, port).mode

    def blocked_hop(self, connection: ClientConnection) -> str | None:
        """Return the blocked host that a connection would contact: its server or its own proxy."""
        hops = [(connection.host, connection.port)]
        if proxy := connection.proxy:
            hops.append((proxy.raw_host or "", proxy.port or 0))
        return next((host_label(*hop) for hop in hops if self.mode(*hop) == "block"), None)

    def explain_failure(self, connection: ClientConnection, error: BaseException) -> str:
        """Say why a server could not be reached, with the remedy if there is one."""
        label = host_label(connection.host, connection.port)
        if self.is_inside(connection.host, connection.port) and not connection.proxy:
            return _explain_inside(label)
        if isinstance(error, aiohttp.ClientConnectorCertificateError):
            why = getattr(error.certificate_error, "verify_message", error.certificate_error)
            return (
                f"{label} has a certificate that the crew does not trust: {why}. "
                "If it is from a private authority, give that with --ca-bundle."
            )
        if isinstance(error, aiohttp.ClientHttpProxyError):  # Its text holds the proxy's password.
            return f"{label} could not be reached: the crew's proxy answered {error.status}."
        if isinstance(error, aiohttp.ClientResponseError):  # Its text holds the URL's query.
            return f"{label} sent a reply that is not valid HTTP."
        why = getattr(error, "strerror", None) or str(error) or type(error).__name__
        return f"{label} could not be reached: {why.rstrip('.')}."

    def explain_direct_failure(self, host: str, port: int, why: str) -> str:
        """Say why a connection that the proxy did not carry failed."""
        label = host_label(host, port)
        if self.is_inside(host, port):
            return _explain_inside(label)
        if self.in_container and self.rules.blocks_any:
            why = "only HTTP and HTTPS leave the container while `hosts` blocks any host"
        return f"{label} could not be reached: {why}."


def _explain_inside(label: str) -> str:
    """Say that nothing answered on the container's loopback, and how to reach the machine's."""
    return (
        f"{label} could not be reached: nothing answers there inside the container. For a service "
        f"on the machine that runs crewgate, add `{label}: live` under `hosts` in the suite."
    )


class OutboundClient:
    """Makes one trial's connections to real servers, as its own clients would have made them."""

    def __init__(
        self,
        policy: NetworkPolicy,
        verifier: ServerVerifier,
        reverse_tunnel: ReverseTunnel,
        cleanup: contextlib.AsyncExitStack,
    ) -> None:
        self._policy, self._verifier = policy, verifier
        self._reverse_tunnel, self._cleanup = reverse_tunnel, cleanup
        self._clients: dict[bool, aiohttp.ClientSession] = {}
        self._inside: dict[tuple[str, int], int] = {}

    @contextlib.asynccontextmanager
    async def request(
        self, connection: ClientConnection, method: str, url: URL, headers: Headers, **options: Any
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        """Send a request with exactly these headers, and follow no redirect."""
        client, url, route = await self._route(connection, url)
        async with client.request(
            method, url, headers=headers, allow_redirects=False, **route, **options
        ) as response:
            yield response

    async def websocket(
        self, connection: ClientConnection, url: URL, headers: Headers, protocols: list[str]
    ) -> aiohttp.ClientWebSocketResponse:
        client, url, route = await self._route(connection, url)
        server: aiohttp.ClientWebSocketResponse = await client.ws_connect(
            url, headers=dict(headers), protocols=protocols, max_msg_size=0, **route
        )
        return server

    async def stream(
        self, connection: ClientConnection
    ) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        """Open a plain TCP connection to the server, through the crew's own proxy if it has one."""
        proxy, target = connection.proxy, (connection.host, connection.port)
        hop = (proxy.raw_host or "", proxy.port or 0) if proxy else target
        host, port, guarded = await self._locate(*hop)
        async with asyncio.timeout(CONNECT_SECONDS):
            reader, writer = await asyncio.open_connection(sock=await _connect(host, port, guarded))
        if proxy:
            authority = URL.build(host=target[0], port=target[1]).raw_authority
            lines = [f"CONNECT {authority} HTTP/1.1", f"Host: {authority}"]
            if authorization := _proxy_authorization(connection):
                lines.append(f"Proxy-Authorization: {authorization}")
            writer.write("\r\n".join([*lines, "", ""]).encode())
            status = (await reader.readuntil(b"\r\n\r\n")).split()[1].decode()
            if status != "200":
                writer.close()
                raise ConnectionError(f"the crew's proxy answered {status}")
        return reader, writer

    async def _route(
        self, connection: ClientConnection, url: URL
    ) -> tuple[aiohttp.ClientSession, URL, dict[str, Any]]:
        """Return the client to use, the URL to give it, and its TLS and proxy options."""
        route: dict[str, Any] = {}
        if url.scheme == "https":
            route["ssl"] = self._verifier.context_for(connection.trust or ClientTrust())
            route["server_hostname"] = connection.server_name or url.raw_host
        hop = connection.proxy or url
        host, port, guarded = await self._locate(hop.raw_host or "", hop.port or 0)
        located = hop.with_host(host).with_port(port)
        if not connection.proxy:
            return self._client(guarded), located, route
        if url.scheme == "https" and (authorization := connection.own_proxy_authorization):
            route["proxy_headers"] = {"Proxy-Authorization": authorization}
        return self._client(guarded), url, route | {"proxy": located}

    async def _locate(self, host: str, port: int) -> tuple[str, int, bool]:
        """Return where a host is from here, and whether it must not lead to our own loopback."""
        policy = self._policy
        if policy.is_inside(host, port):
            if (host, port) not in self._inside:
                tunnel = self._reverse_tunnel(host, port)
                self._inside[host, port] = await self._cleanup.enter_async_context(tunnel)
            return "127.0.0.1", self._inside[host, port], False
        if policy.in_container and canonical_host(host) in _ENGINE_HOSTS:
            return LOCALHOST, port, False
        return host, port, policy.in_container and not policy.is_listed(host, port)

    def _client(self, guarded: bool) -> aiohttp.ClientSession:
        if guarded not in self._clients:
            factory = _socket_to_other_machine if guarded else keep_alive_socket
            self._clients[guarded] = aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(limit=0, socket_factory=factory),
                timeout=aiohttp.ClientTimeout(sock_connect=CONNECT_SECONDS),
                cookie_jar=aiohttp.DummyCookieJar(),
                skip_auto_headers=_NOT_ADDED,
                middlewares=(_send_writes_once,),
                max_line_size=LARGEST_HEADER,
                max_field_size=LARGEST_HEADER,
            )
            self._cleanup.push_async_callback(self._clients[guarded].close)
        return self._clients[guarded]


async def _send_writes_once(
    request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
) -> aiohttp.ClientResponse:
    """Stop aiohttp from repeating a PUT or a DELETE when the server drops the connection."""
    try:
        return await send(request)
    except (aiohttp.ClientOSError, aiohttp.ServerDisconnectedError) as error:
        if request.method in ("PUT", "DELETE") and not isinstance(
            error, aiohttp.ClientConnectorError
        ):
            raise aiohttp.ClientConnectionError(str(error)) from error
        raise


def _proxy_authorization(connection: ClientConnection) -> str | None:
    proxy = connection.proxy
    if proxy and proxy.user:
        login = f"{proxy.user}:{proxy.password or ''}".encode()
        return f"Basic {base64.b64encode(login).decode()}"
    return connection.own_proxy_authorization


def _socket_to_other_machine(address_info: aiohttp.AddrInfoType) -> socket.socket:
    """Refuse a name that resolves to our loopback, which a container could not have reached."""
    if canonical_host(str(address_info[4][0])) == LOCALHOST:
        reason = "it leads to the machine that runs crewgate, so list it under `hosts` in the suite"
        raise PermissionError(errno.EACCES, reason)
    return keep_alive_socket(address_info)


async def _connect(host: str, port: int, guarded: bool) -> socket.socket:
    addresses = await asyncio.get_running_loop().getaddrinfo(host, port, type=socket.SOCK_STREAM)
    factory = _socket_to_other_machine if guarded else keep_alive_socket
    return await aiohappyeyeballs.start_connection(addresses, socket_factory=factory)
