"""Carries TCP connections between the sandbox's loopback and crewgate, over the worker's stream.

That is how a crew reaches the gateway with no container network, or on a remote engine.
"""

from __future__ import annotations

import base64
import itertools
import json
import selectors
import socket
from collections.abc import Callable

from .poll_loop import NonBlockingPipe, PollLoop
from .protocol import WINDOW_BYTES

SendFrame = Callable[[str, int, object], None]

_CONNECT_SECONDS = 2


class TunnelListeners:
    """The worker's end of the tunnels: its listening ports, and the sockets that it carries."""

    def __init__(self, loop: PollLoop, send: SendFrame, on_accept: Callable[[], None]) -> None:
        self._loop, self._send, self._on_accept = loop, send, on_accept
        self._numbers = itertools.count(1)
        self._listeners: dict[int, socket.socket] = {}
        self._sockets: dict[int, NonBlockingPipe] = {}
        self._unacknowledged: dict[int, int] = {}

    def handle_frame(self, verb: str, number: int, payload: bytes) -> None:
        """Act on a frame about a tunnel or a socket. One for a closed socket is ignored."""
        if verb == "listen":
            self._listen(number, int(payload))
        elif verb == "unlisten":
            self._stop_listening(number)
        elif verb == "connect":
            self._connect(number, *json.loads(payload))
        elif verb == "data" and number in self._sockets:
            self._sockets[number].write(base64.b64decode(payload))
        elif verb == "ack" and number in self._sockets:
            self._count_unacknowledged(number, -int(payload))
        elif verb == "close" and number in self._sockets:
            self._sockets[number].finish()

    def _listen(self, tunnel: int, port: int) -> None:
        """Listen on that port, or on any if it is 0. The answer is 0 if the port is not free."""
        try:
            listener = socket.create_server(("127.0.0.1", port), backlog=1024)
        except OSError:
            self._send("answer", tunnel, 0)
            return
        self._listeners[tunnel] = listener
        self._loop.watch(listener.fileno(), selectors.EVENT_READ, lambda _: self._accept(tunnel))
        self._send("answer", tunnel, listener.getsockname()[1])

    def _stop_listening(self, tunnel: int) -> None:
        if listener := self._listeners.pop(tunnel, None):
            self._loop.forget(listener.fileno())
            listener.close()

    def _connect(self, number: int, host: str, port: int) -> None:
        """Connect to a server in the sandbox on crewgate's behalf."""
        try:
            self._carry(number, socket.create_connection((host, port), _CONNECT_SECONDS))
        except OSError:
            self._send("close", number, None)

    def _count_unacknowledged(self, number: int, change: int) -> None:
        """Stop reading from a socket while crewgate is a whole window behind it."""
        self._unacknowledged[number] += change
        self._sockets[number].set_reading(self._unacknowledged[number] < WINDOW_BYTES)

    def _accept(self, tunnel: int) -> None:
        try:
            connection, _ = self._listeners[tunnel].accept()
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        except OSError:  # The client has already gone.
            return
        number = next(self._numbers)
        self._send("open", number, tunnel)
        self._on_accept()
        self._carry(number, connection)

    def _carry(self, number: int, connection: socket.socket) -> None:
        def received(data: bytes) -> None:
            self._send("data", number, base64.b64encode(data))
            self._count_unacknowledged(number, len(data))

        def ended() -> None:
            del self._sockets[number], self._unacknowledged[number]
            self._send("close", number, None)

        self._unacknowledged[number] = 0
        self._sockets[number] = NonBlockingPipe(
            self._loop,
            connection.detach(),
            received,
            ended,
            on_sent=lambda count: self._send("ack", number, count),
        )
