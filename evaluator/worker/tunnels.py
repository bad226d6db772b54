"""Loopback ports in the sandbox whose traffic is carried over the worker's stream.

This is how a crew reaches the gateway when its container has no network, or runs on a remote Docker
engine.
"""

from __future__ import annotations

import base64
import itertools
import selectors
import socket
from collections.abc import Callable

from .poll_loop import NonBlockingPipe, PollLoop

SendFrame = Callable[[str, int, object], None]


class TunnelListeners:
    """Listens on loopback ports in the sandbox, and relays each connection to crewgate."""

    def __init__(self, loop: PollLoop, send: SendFrame) -> None:
        self._loop, self._send = loop, send
        self._numbers = itertools.count(1)
        self._sockets: dict[int, NonBlockingPipe] = {}

    def listen(self, tunnel: int) -> None:
        listener = socket.create_server(("127.0.0.1", 0), backlog=1024)
        self._loop.watch(
            listener.fileno(), selectors.EVENT_READ, lambda _: self._accept(listener, tunnel)
        )
        self._send("port", tunnel, listener.getsockname()[1])

    def write(self, number: int, encoded: bytes) -> None:
        if pipe := self._sockets.get(number):
            pipe.write(base64.b64decode(encoded))

    def close(self, number: int) -> None:
        if pipe := self._sockets.get(number):
            pipe.finish()

    def _accept(self, listener: socket.socket, tunnel: int) -> None:
        try:
            connection, _ = listener.accept()
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        except OSError:  # The client has already gone.
            return
        number = next(self._numbers)

        def ended() -> None:
            del self._sockets[number]
            self._send("close", number, None)

        self._send("open", number, tunnel)
        self._sockets[number] = NonBlockingPipe(
            self._loop,
            connection.detach(),
            lambda data: self._send("data", number, base64.b64encode(data)),
            ended,
        )
