"""The limit on trials at once."""

import asyncio
import contextlib
import heapq
import itertools
from collections.abc import AsyncIterator


class Slots:
    """A semaphore that serves the lowest rank first: every first trial before any second."""

    def __init__(self, size: int) -> None:
        self._free = size
        self._arrivals = itertools.count()
        self._waiting: list[tuple[int, int, asyncio.Future[None]]] = []

    @contextlib.asynccontextmanager
    async def take(self, rank: int) -> AsyncIterator[None]:
        loop = asyncio.get_running_loop()
        turn = loop.create_future()
        heapq.heappush(self._waiting, (rank, next(self._arrivals), turn))
        loop.call_soon(self._serve)  # Later, so that all who arrive together are ranked together.
        try:
            await turn
            yield
        finally:
            if not turn.cancelled():
                self._free += 1
                loop.call_soon(self._serve)

    def _serve(self) -> None:
        while self._free and self._waiting:
            turn = heapq.heappop(self._waiting)[-1]
            if not turn.cancelled():
                self._free -= 1
                turn.set_result(None)
