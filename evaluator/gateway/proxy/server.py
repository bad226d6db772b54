"""Accepts each trial's connections, and hands them to the gateway or to the trial's handler."""

import asyncio
import contextlib
import dataclasses
import functools
import socket
from collections.abc import AsyncIterator, Callable, Collection, Mapping
from typing import Any, Protocol

from aiohttp import web
from yarl import URL

from evaluator.gateway.proxy.certificates import RunAuthority, ServerVerifier
from evaluator.gateway.proxy.connection import ClientConnection, read_opening
from evaluator.gateway.proxy.handler import TrialHandler
from evaluator.gateway.proxy.outbound import NetworkPolicy, OutboundClient
from evaluator.gateway.server import Gateway
from evaluator.gateway.session import GatewaySession
from evaluator.gateway.sockets import LARGEST_HEADER
from evaluator.worker.hosts import LOCALHOST, HostMode, HostRules, canonical_host
from evaluator.worker.protocol import SPAN_HEADER


class SandboxTunnels(Protocol):
    """What the proxy needs from the worker: connections in both directions, and its trust."""

    tunnel_ports: list[int]

    def accepting(
        self, on_socket: Callable[[socket.socket], object]
    ) -> contextlib.AbstractAsyncContextManager[int]: ...

    def reverse_tunnel(
        self, host: str, port: int
    ) -> contextlib.AbstractAsyncContextManager[int]: ...

    async def tunnel(self, host: str, port: int, *, at: int = 0) -> int: ...

    async def install_authority(self, certificate: str) -> tuple[str, str]: ...


@dataclasses.dataclass(kw_only=True)
class ServiceProxy:
    """Carries the HTTP and HTTPS of every trial in a run. Each trial gets a port of its own."""

    gateway: Gateway
    gateway_port: int
    """The port at which the sandbox reaches the gateway."""
    sandbox: SandboxTunnels
    policy: NetworkPolicy
    authority: RunAuthority
    verifier: ServerVerifier
    worker_settings: dict[str, Any]
    is_only_exit: bool
    """Whether the sandbox has no other way to a network, so that no traffic can go unseen."""
    can_intercept: dict[tuple[str, int], bool] = dataclasses.field(default_factory=dict)
    """For each server, whether clients have been found to work with the proxy in the middle."""

    @classmethod
    async def start(
        cls,
        gateway: Gateway,
        gateway_port: int,
        sandbox: SandboxTunnels,
        hosts: Mapping[str, HostMode],
        *,
        network: bool,
        in_container: bool,
    ) -> "ServiceProxy":
        """Make the run's certificate authority, and have the sandbox trust it."""
        rules, authority = HostRules(hosts, network=network), RunAuthority()
        bundle, usual_certificates = await sandbox.install_authority(authority.certificate)
        # These let a client that the proxy cannot carry, such as a database's, reach the machine.
        shared_ports = rules.live_loopback_ports if in_container else []
        for port in shared_ports:
            await sandbox.tunnel(LOCALHOST, port, at=port)
        return cls(
            gateway=gateway,
            gateway_port=gateway_port,
            sandbox=sandbox,
            policy=NetworkPolicy(rules, in_container),
            authority=authority,
            verifier=ServerVerifier(usual_certificates),
            worker_settings={
                "authority": authority.certificate,
                "bundle": bundle,
                "hosts": dict(hosts),
                "network": network,
                "in_container": in_container,
            },
            is_only_exit=in_container and rules.blocks_any and not shared_ports,
        )

    @contextlib.asynccontextmanager
    async def open_trial(
        self, session: GatewaySession, app_ports: Collection[int] = ()
    ) -> AsyncIterator["TrialProxy"]:
        """Carry one trial's traffic until the block ends."""
        async with contextlib.AsyncExitStack() as cleanup:
            reach_inside = self.sandbox.reverse_tunnel
            policy = dataclasses.replace(self.policy, app_ports=app_ports)
            outbound = OutboundClient(policy, self.verifier, reach_inside, cleanup)
            trial = TrialProxy(self, TrialHandler(self.gateway, session, policy, outbound))
            try:
                async with self.sandbox.accepting(trial.accept) as trial.port:
                    yield trial
            finally:
                await trial.close()


class _HttpServer(web.Server):
    """An HTTP server for a single connection, which can say when that has ended."""

    def __init__(self, handle: Any) -> None:
        super().__init__(
            handle,
            handler_cancellation=True,
            access_log=None,
            auto_decompress=False,
            max_line_size=LARGEST_HEADER,
            max_field_size=LARGEST_HEADER,
        )
        self.closed = asyncio.Event()

    def connection_lost(self, *args: Any, **kwargs: Any) -> None:
        super().connection_lost(*args, **kwargs)
        self.closed.set()


class TrialProxy:
    """Serves the connections that one trial opens to the proxy."""

    def __init__(self, proxy: ServiceProxy, handler: TrialHandler) -> None:
        self._proxy, self.handler = proxy, handler
        self.port = 0
        self._tasks: set[asyncio.Task[None]] = set()

    def worker_settings(self, *, replaying: bool) -> dict[str, Any]:
        """Return what the trial's process needs in order to send its traffic here."""
        tunnels = self._proxy.sandbox.tunnel_ports
        own = {"port": self.port, "tunnels": tunnels, "replaying": replaying}
        return self._proxy.worker_settings | own

    def accept(self, client: socket.socket) -> None:
        task = asyncio.create_task(self._serve(client))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def _serve(self, client: socket.socket) -> None:
        # On any of these errors the client finds its connection closed, and reports that itself.
        with client, contextlib.suppress(OSError, EOFError, ValueError):
            connection, protocol = await read_opening(client)
            server = connection.host, connection.port
            if protocol == "http":
                await self._serve_http(connection, client)
            elif protocol == "tls" and self._proxy.can_intercept.get(server, True):
                await self._serve_https(connection, client)
            elif connection.host:
                await self.handler.pass_through(connection, client)

    async def _serve_https(self, connection: ClientConnection, client: socket.socket) -> None:
        try:
            name = connection.server_name or connection.host
            context = self._proxy.authority.server_context(name)
        except ValueError:  # No certificate can be made for a name such as `my_host`.
            await self.handler.pass_through(connection, client)
            return
        with contextlib.suppress(OSError):
            await self._serve_http(connection, client, ssl=context)
        # Some clients refuse a certificate in the handshake, and others by leaving just after it.
        if not self._proxy.can_intercept.setdefault((connection.host, connection.port), False):
            self.handler.note_distrust(connection)

    async def _serve_http(
        self, connection: ClientConnection, client: socket.socket, **tls: Any
    ) -> None:
        server = _HttpServer(functools.partial(self._handle, connection))
        # The transport closes the socket that it is given, at a time of its own choosing.
        owned = socket.socket(fileno=client.detach())
        transport, _ = await asyncio.get_running_loop().connect_accepted_socket(
            server, owned, **tls
        )
        try:
            await server.closed.wait()
        finally:
            transport.abort()

    async def _handle(
        self, opened: ClientConnection, request: web.BaseRequest
    ) -> web.StreamResponse:
        connection, url = _destination(opened, request)
        server = connection.host, connection.port
        if (canonical_host(connection.host), connection.port) == self._gateway_address:
            return await self.handler.answer_from_gateway(request)
        if connection.is_tls:
            self._proxy.can_intercept.setdefault(server, True)
        response = await self.handler.answer(connection, request, url)
        if connection.has_unknown_trust:
            self._proxy.can_intercept[server] = False
        return response

    @property
    def _gateway_address(self) -> tuple[str, int]:
        return LOCALHOST, self._proxy.gateway_port


def _destination(
    opened: ClientConnection, request: web.BaseRequest
) -> tuple[ClientConnection, URL]:
    """Return where one request is going. A connection to a proxy may carry requests for many."""
    label = request.headers.get(SPAN_HEADER, "")
    connection = dataclasses.replace(opened, span=int(label) if label.isdecimal() else None)
    target = request.raw_path
    if target.startswith(("http://", "https://")):
        url = URL(target, encoded=True)
        connection.is_tls = url.scheme == "https"
        connection.address(
            url.raw_host or "", url.port or 0, request.headers.get("proxy-authorization")
        )
        return connection, url
    if not connection.host:
        raise web.HTTPBadRequest(text="crewgate: this port is a proxy, so give it a full URL.")
    scheme = "https" if connection.is_tls else "http"
    origin = URL.build(scheme=scheme, host=connection.host, port=connection.port)
    return connection, URL(f"{origin}{target}", encoded=True)
