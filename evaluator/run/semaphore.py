"""Limits how many trials run at once."""

import asyncio
import contextlib
import heapq
import itertools
import math
from collections.abc import AsyncIterator, Callable


class PrioritySemaphore:
    """A semaphore that admits the lowest rank first, so each case's first trial runs early."""

    def __init__(self, size: int, affordable: Callable[[], float] = lambda: math.inf) -> None:
        """Admit `size` holders, or `affordable()` if that is fewer, but always at least one."""
        self._size, self._affordable, self._taken = size, affordable, 0
        self._arrivals = itertools.count()
        self._waiting: list[tuple[int, int, asyncio.Future[None]]] = []

    @contextlib.asynccontextmanager
    async def take(self, rank: int) -> AsyncIterator[None]:
        """Wait for a place, and hold it until the block ends."""
        loop = asyncio.get_running_loop()
        turn = loop.create_future()
        heapq.heappush(self._waiting, (rank, next(self._arrivals), turn))
        loop.call_soon(self.wake_waiters)  # Those who arrive together are ranked together.
        try:
            await turn
            yield
        finally:
            if not turn.cancelled():
                self._taken -= 1
                loop.call_soon(self.wake_waiters)

    def wake_waiters(self) -> None:
        """Let in as many of those waiting as there is now room for."""
        while self._waiting and self._taken + 1 <= max(1, min(self._size, self._affordable())):
            turn = heapq.heappop(self._waiting)[-1]
            if not turn.cancelled():
                self._taken += 1
                turn.set_result(None)
