"""A minimal event loop for the parent.

The parent forks, so it may have no threads; and a running asyncio loop would be inherited by
every child, where the crew wants to start its own.
"""

from __future__ import annotations

import os
import selectors
from collections.abc import Callable

_CHUNK = 2**16


class PollLoop:
    def __init__(self) -> None:
        # Unlike epoll, poll keeps no kernel state for a child to share with its parent.
        self._selector = selectors.PollSelector()

    def watch(self, fd: int, events: int, callback: Callable[[int], None]) -> None:
        self.forget(fd)
        if events:
            self._selector.register(fd, events, callback)

    def forget(self, fd: int) -> None:
        if fd in self._selector.get_map():
            self._selector.unregister(fd)

    def turn(self, timeout: float) -> None:
        for key, events in self._selector.select(timeout):
            if key.fd in self._selector.get_map():
                key.data(events)

    def close_all(self) -> None:
        """In a new child: drop every descriptor that belongs to the parent."""
        for key in list(self._selector.get_map().values()):
            os.close(key.fd)


class NonBlockingPipe:
    """A descriptor that it owns, read as data arrives and written without ever blocking."""

    def __init__(
        self,
        loop: PollLoop,
        fd: int,
        on_data: Callable[[bytes], None] | None = None,
        on_end: Callable[[], None] = lambda: None,
    ) -> None:
        self._loop, self.fd, self._on_data, self._on_end = loop, fd, on_data, on_end
        self._unsent = bytearray()
        self._closing = self._closed = False
        os.set_blocking(fd, False)
        self._watch()

    def write(self, data: bytes) -> None:
        if not self._closed:
            self._unsent += data
            self._watch()

    def drain(self) -> None:
        """Read what is waiting, but stop short of following a writer that never pauses."""
        for _ in range(64):
            if not self._read():
                return

    def finish(self) -> None:
        """Close once everything has been sent."""
        self._closing = True
        if not self._unsent:
            self.close()

    def close(self) -> None:
        if not self._closed:
            self._closed = True
            self._loop.forget(self.fd)
            os.close(self.fd)
            self._on_end()

    def _watch(self) -> None:
        reading = selectors.EVENT_READ if self._on_data else 0
        writing = selectors.EVENT_WRITE if self._unsent else 0
        self._loop.watch(self.fd, reading | writing, self._ready)

    def _ready(self, events: int) -> None:
        if events & selectors.EVENT_READ:
            self._read()
        if events & selectors.EVENT_WRITE and not self._closed:
            self._send()

    def _read(self) -> bool:
        if self._closed or self._on_data is None:
            return False
        try:
            data = os.read(self.fd, _CHUNK)
        except BlockingIOError:
            return False
        except OSError:
            data = b""
        if data:
            self._on_data(data)
        else:
            self.close()
        return bool(data)

    def _send(self) -> None:
        try:
            del self._unsent[: os.write(self.fd, self._unsent[: 16 * _CHUNK])]
        except BlockingIOError:
            return
        except OSError:
            self.close()
            return
        if self._closing and not self._unsent:
            self.close()
        else:
            self._watch()


class LineSplitter:
    """Turns chunks into lines."""

    def __init__(self, on_line: Callable[[bytes], None]) -> None:
        self._on_line = on_line
        self.pending = bytearray()

    def __call__(self, data: bytes) -> None:
        self.pending += data
        if b"\n" in data:
            *lines, self.pending = self.pending.split(b"\n")
            for line in lines:
                self._on_line(bytes(line))
