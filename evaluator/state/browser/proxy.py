"""The proxy that keeps a page to the trial's apps, and to the hosts that the suite names.

It speaks SOCKS5 (https://www.rfc-editor.org/rfc/rfc1928), which carries WebSockets too, and lets
the page keep the address that the app knows itself by.
"""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Mapping

from evaluator.gateway.proxy.relays import relay_bytes
from evaluator.worker.hosts import LOCALHOST, HostRules, canonical_host, host_label

_NO_LOGIN = b"\x05\x00"
_CONNECT_BY_NAME = b"\x05\x01\x00\x03"
"""The start of every request from Chromium, which sends even an IP address as a name."""
_CONNECTED = b"\x05\x00\x00\x01" + bytes(6)


class PageProxy:
    """Decides where one page may connect, and carries its connections."""

    def __init__(self, apps: Mapping[int, int], rules: HostRules) -> None:
        """`apps` maps each app's port in the sandbox to a port of ours that leads there."""
        self._apps, self._rules = apps, rules
        self._connections: set[asyncio.Task[None]] = set()

    @contextlib.asynccontextmanager
    async def serve(self) -> AsyncIterator[str]:
        """Yield the proxy's URL."""
        server = await asyncio.start_server(self._accept, "127.0.0.1", 0)
        try:
            yield f"socks5://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        finally:
            server.close()
            for connection in self._connections:
                connection.cancel()

    def is_app(self, host: str, port: int) -> bool:
        """Whether this is the address of one of the trial's apps."""
        return canonical_host(host) == LOCALHOST and port in self._apps

    def is_done_without(self, host: str, port: int) -> bool:
        """Whether the suite blocks this host by name, which says that the page does not need it."""
        rule = self._rules.rule_for(host, port)
        return rule.mode == "block" and rule.pattern.host != "*" and not self._route(host, port)

    def why_refused(self, host: str, port: int) -> str | None:
        """Say what to do about a host that the page may not reach, or return None if it may."""
        if self._route(host, port):
            return None
        label = host_label(host, port)
        return (
            f"it asked for {label}, which is not one of the suite's apps. Under `hosts`, add "
            f"`{label}: live`, or `{label}: block` if the page is complete without it"
        )

    def _route(self, host: str, port: int) -> tuple[str, int] | None:
        if self.is_app(host, port):
            return "127.0.0.1", self._apps[port]
        rule = self._rules.rule_for(host, port)
        return (host, port) if rule.mode == "live" and not rule.pattern.is_wildcard else None

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        connection = asyncio.create_task(self._carry(reader, writer))
        self._connections.add(connection)
        connection.add_done_callback(self._connections.discard)

    async def _carry(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        # To refuse a connection is to close it. The page's request then fails, and is reported.
        with contextlib.closing(writer), contextlib.suppress(OSError, EOFError, ValueError):
            _, logins = await reader.readexactly(2)
            await reader.readexactly(logins)
            writer.write(_NO_LOGIN)
            if await reader.readexactly(4) != _CONNECT_BY_NAME:
                return
            (length,) = await reader.readexactly(1)
            host = (await reader.readexactly(length)).decode()
            if route := self._route(host, int.from_bytes(await reader.readexactly(2))):
                server = await asyncio.open_connection(*route)
                writer.write(_CONNECTED)
                await relay_bytes((reader, writer), server)
