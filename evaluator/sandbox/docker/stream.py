"""Reads and writes a container process's standard streams, over the engine's raw connection."""

import asyncio
import contextlib
import socket
import ssl
import struct
from collections.abc import AsyncIterator, Callable
from typing import Any

STDOUT = 1

_HEADER = struct.Struct(">BxxxL")  # Which stream, and how many bytes.
_CHUNK = 256 * 1024


class AttachedStream:
    """The standard input and output of a process in a container.

    The socket is polled by hand, because asyncio cannot adopt a TLS socket and threads cannot
    safely share one.
    """

    def __init__(self, hijacked: Any) -> None:
        self._hijacked = hijacked  # It owns the HTTP response, which closes when collected.
        self._socket: socket.socket = getattr(hijacked, "_sock", hijacked)
        self._socket.setblocking(False)
        self._loop = asyncio.get_running_loop()

    async def frames(self) -> AsyncIterator[tuple[int, bytes]]:
        """Yield each piece of output, with the number of the stream that it was written to."""
        buffer = bytearray()
        while chunk := await self._receive():
            buffer += chunk
            while len(buffer) >= _HEADER.size:
                channel, length = _HEADER.unpack_from(buffer)
                if len(buffer) < (end := _HEADER.size + length):
                    break
                yield channel, bytes(buffer[_HEADER.size : end])
                del buffer[:end]

    async def send(self, data: bytes) -> None:
        while data:
            try:
                data = data[self._socket.send(data) :]
            except (BlockingIOError, ssl.SSLWantWriteError):
                await self._until(self._loop.add_writer, self._loop.remove_writer)

    def end_input(self) -> None:
        with contextlib.suppress(OSError):
            socket.socket.shutdown(self._socket, socket.SHUT_WR)  # Bypass TLS, to keep reading.

    def close(self) -> None:
        self.end_input()
        self._hijacked._response.close()
        self._socket.close()

    async def _receive(self) -> bytes:
        while True:
            await asyncio.sleep(0)  # Constant output must not starve the event loop.
            try:
                return self._socket.recv(_CHUNK)
            except (BlockingIOError, ssl.SSLWantReadError):
                await self._until(self._loop.add_reader, self._loop.remove_reader)
            except OSError:
                return b""

    async def _until(self, watch: Callable[..., None], unwatch: Callable[[int], bool]) -> None:
        ready, descriptor = asyncio.Event(), self._socket.fileno()
        watch(descriptor, ready.set)
        try:
            await ready.wait()
        finally:
            unwatch(descriptor)
