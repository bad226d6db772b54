"""Crewgate's end of the TCP connections that travel over the worker's stream."""

import asyncio
import base64
import contextlib
from collections.abc import Awaitable, Callable

from evaluator.worker.protocol import WINDOW_BYTES

StreamPair = tuple[asyncio.StreamReader, asyncio.StreamWriter]


class CarriedSocket:
    """Joins one socket in the sandbox to one connection on this side.

    Each side acknowledges the bytes that it has passed on, and stops reading while a window's worth
    is unacknowledged. A large download to a slow reader is therefore never held in memory.
    """

    def __init__(self, send: Callable[[str, object], None]) -> None:
        self._send = send
        self._arrived: asyncio.Queue[bytes | None] = asyncio.Queue()
        self._unacknowledged = 0
        self._has_room = asyncio.Event()

    def receive(self, verb: str, payload: bytes) -> None:
        """Take a `data`, `ack` or `close` frame from the worker."""
        if verb == "ack":
            self._unacknowledged -= int(payload)
            self._has_room.set()
        else:
            self._arrived.put_nowait(base64.b64decode(payload) if verb == "data" else None)

    async def carry(self, opening: Awaitable[StreamPair]) -> None:
        """Copy both ways until either side closes, and then close the other."""
        try:
            reader, writer = await opening
            inward = asyncio.create_task(self._copy_to_sandbox(reader))
            with contextlib.closing(writer):
                try:
                    await self._copy_from_sandbox(writer)
                finally:
                    inward.cancel()
        except OSError:
            pass  # The client in the sandbox sees its connection close, as it would anywhere.
        finally:
            self._send("close", None)

    async def _copy_from_sandbox(self, writer: asyncio.StreamWriter) -> None:
        while (data := await self._arrived.get()) is not None:
            # A server may stop reading and still have a reply for the client.
            with contextlib.suppress(OSError):
                if not writer.is_closing():
                    writer.write(data)
                    await writer.drain()
            self._send("ack", len(data))

    async def _copy_to_sandbox(self, reader: asyncio.StreamReader) -> None:
        with contextlib.suppress(OSError):
            while data := await reader.read(2**16):
                self._send("data", base64.b64encode(data))
                self._unacknowledged += len(data)
                while self._unacknowledged >= WINDOW_BYTES:
                    self._has_room.clear()
                    await self._has_room.wait()
        self._arrived.put_nowait(None)
