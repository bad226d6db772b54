"""Opens connections to the gateway's proxy in place of connections to a server."""

from __future__ import annotations

import json
import socket
import ssl
from collections.abc import Collection
from typing import Any

from ..protocol import NO_SPAN, PREAMBLE
from ..recorder import SpanRecorder
from .trust import TrustTracker


class ProxyLink:
    """A trial's way to the proxy.

    Each connection starts with a line that names its real destination. If the client
    then starts TLS, a second line says which certificates it trusts. Neither line gets a reply.
    """

    def __init__(
        self,
        recorder: SpanRecorder,
        trust: TrustTracker,
        port: int,
        tunnels: Collection[int],
        outside_spans: int | None = NO_SPAN,
    ) -> None:
        self.recorder, self._trust = recorder, trust
        self._outside_spans = outside_spans
        self.address = ("127.0.0.1", port)
        self._tunnels = {("127.0.0.1", tunnel) for tunnel in (port, *tunnels)}
        self._unread: set[int] = set()
        """The local ports of the connections that the proxy passes on without reading."""

    @property
    def span_id(self) -> int | None:
        """The id of the current span. In a process that is not traced, it is None."""
        return span.id if (span := self.recorder.current) else self._outside_spans

    @property
    def span_label(self) -> str:
        """The value for the header that names a request's span."""
        return str(self.span_id)

    def is_tunnel(self, host: str, port: int) -> bool:
        """Whether that address already leads to crewgate: its gateway, proxy or a database."""
        return (host, port) in self._tunnels

    def connect(self, host: str, port: int, timeout: Any, *, pinned: bool = False) -> socket.socket:
        """Return a socket that behaves as a connection to that host."""
        connection = socket.create_connection(self.address, timeout)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        connection.sendall(self.greeting(connection.getsockname(), host, port, pinned=pinned))
        return connection

    def greeting(self, local: Any, host: str, port: int, *, pinned: bool = False) -> bytes:
        """Return the first line for a new connection from the `local` address to the proxy."""
        (self._unread.add if pinned else self._unread.discard)(local[1])
        return _line(host=host, port=port, span=self.span_id, pinned=pinned)

    def tls_greeting(self, local: Any, context: ssl.SSLContext, server_name: Any) -> bytes:
        """Return the line to send before a TLS handshake, and make the client accept the proxy."""
        trust = self._trust.delegate(context)
        if trust is None:
            self._unread.add(local[1])
            return _line(pinned=True)
        name = server_name.decode() if isinstance(server_name, bytes) else server_name
        return _line(trust=trust, server_name=name)

    def is_read_by_proxy(self, local: Any, peer: Any) -> bool:
        """Whether the proxy reads this connection's requests, and so can remove our header."""
        return bool(peer == self.address and local[1] not in self._unread)

    def takes_span_header(self, local: Any, peer: Any) -> bool:
        """Whether this connection's requests go to the proxy or to the gateway's model API."""
        return self.is_read_by_proxy(local, peer) or (
            peer != self.address and peer in self._tunnels
        )


def _line(**fields: object) -> bytes:
    return PREAMBLE + json.dumps(fields).encode() + b"\n"
