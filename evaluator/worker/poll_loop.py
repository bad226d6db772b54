"""A minimal event loop for the parent process.

The parent forks, so it must have no threads. It cannot use asyncio either: every child would
inherit the running loop, and the crew needs to start its own.
"""

from __future__ import annotations

import os
import selectors
from collections.abc import Callable

_CHUNK = 2**16


class PollLoop:
    """Waits until file descriptors are ready, and calls the function registered for each."""

    def __init__(self) -> None:
        # Unlike epoll, poll keeps no state in the kernel that a child would share with its parent.
        self._selector = selectors.PollSelector()
        self._idle: set[int] = set()
        """Descriptors that are open, but for which no event is wanted at present."""

    def watch(self, fd: int, events: int, callback: Callable[[int], None]) -> None:
        self.forget(fd)
        if events:
            self._selector.register(fd, events, callback)
        else:
            self._idle.add(fd)

    def forget(self, fd: int) -> None:
        self._idle.discard(fd)
        if fd in self._selector.get_map():
            self._selector.unregister(fd)

    def turn(self, timeout: float) -> None:
        """Wait for up to `timeout` seconds, and call back for each descriptor that is ready."""
        for key, events in self._selector.select(timeout):
            if key.fd in self._selector.get_map():
                key.data(events)

    def close_all(self) -> None:
        """Close every watched descriptor. A new child calls this to drop those of its parent."""
        for fd in (*self._idle, *(key.fd for key in self._selector.get_map().values())):
            os.close(fd)


class NonBlockingPipe:
    """Owns a file descriptor, reads from it as data arrives, and buffers writes to it."""

    def __init__(
        self,
        loop: PollLoop,
        fd: int,
        on_data: Callable[[bytes], None] | None = None,
        on_end: Callable[[], None] = lambda: None,
        on_sent: Callable[[int], None] = lambda _: None,
    ) -> None:
        self._loop, self.fd, self._on_data, self._on_end = loop, fd, on_data, on_end
        self._on_sent, self._reading = on_sent, on_data is not None
        self._unsent = bytearray()
        self._closing = self._closed = False
        os.set_blocking(fd, False)
        self._watch()

    def write(self, data: bytes) -> None:
        if not self._closed:
            self._unsent += data
            self._watch()

    def set_reading(self, reading: bool) -> None:
        """Pause or resume reading, to make a fast writer wait."""
        if reading != self._reading and not self._closed:
            self._reading = reading
            self._watch()

    def drain(self) -> None:
        """Read the data that is waiting, up to a limit in case the writer never pauses."""
        for _ in range(64):
            if not self._read():
                return

    def finish(self) -> None:
        """Close the descriptor once all buffered data has been sent."""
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
        reading = selectors.EVENT_READ if self._reading else 0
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
            sent = os.write(self.fd, self._unsent[: 16 * _CHUNK])
        except BlockingIOError:
            return
        except OSError:
            self.close()
            return
        del self._unsent[:sent]
        self._on_sent(sent)
        if self._closing and not self._unsent:
            self.close()
        else:
            self._watch()


class LineSplitter:
    """Collects chunks of bytes, and calls a function with each complete line."""

    def __init__(self, on_line: Callable[[bytes], None]) -> None:
        self._on_line = on_line
        self.pending = bytearray()

    def __call__(self, data: bytes) -> None:
        self.pending += data
        if b"\n" in data:
            *lines, self.pending = self.pending.split(b"\n")
            for line in lines:
                self._on_line(bytes(line))
