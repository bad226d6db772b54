"""The limit on trials at once."""

import asyncio
import contextlib
import heapq
import itertools
import math
from collections.abc import AsyncIterator, Callable


class PrioritySemaphore:
    """A semaphore that serves the lowest rank first: every first trial before any second."""

    def __init__(self, size: int, affordable: Callable[[], float] = lambda: math.inf) -> None:
        """`affordable` can narrow it for a while, but never to less than one."""
        self._size, self._affordable, self._taken = size, affordable, 0
        self._arrivals = itertools.count()
        self._waiting: list[tuple[int, int, asyncio.Future[None]]] = []

    @contextlib.asynccontextmanager
    async def take(self, rank: int) -> AsyncIterator[None]:
        loop = asyncio.get_running_loop()
        turn = loop.create_future()
        heapq.heappush(self._waiting, (rank, next(self._arrivals), turn))
        loop.call_soon(self.serve)  # Later, so that all who arrive together are ranked together.
        try:
            await turn
            yield
        finally:
            if not turn.cancelled():
                self._taken -= 1
                loop.call_soon(self.serve)

    def serve(self) -> None:
        while self._waiting and self._taken + 1 <= max(1, min(self._size, self._affordable())):
            turn = heapq.heappop(self._waiting)[-1]
            if not turn.cancelled():
                self._taken += 1
                turn.set_result(None)
