"""Limits how many calls are sent to a provider at once."""

import asyncio
import contextlib
import math
import time
from collections import deque
from collections.abc import AsyncIterator

from evaluator.gateway.session import GatewaySession

_FIRST_LIMIT = 32
_ROUNDS_BEFORE_GROWTH = 4
"""After a rate limit the limit grows more slowly, since another one would pause every call."""


class ConcurrencyLimiter:
    """Queues calls to one provider under a limit that adapts to the provider's rate limits.

    The limit grows by one while calls succeed and halves on a rate limit, as in TCP (RFC 5681).
    """

    def __init__(self) -> None:
        self.limit = _FIRST_LIMIT
        self._active = 0
        self._queue: deque[asyncio.Future[None]] = deque()
        self._successes = 0
        self._cuts = 0
        self._resume_at = 0.0

    @contextlib.asynccontextmanager
    async def turn(self, session: GatewaySession) -> AsyncIterator[int]:
        """Wait for a free slot, and hold it until the block ends.

        Yields how often the limit has been cut so far. Pass that number to `throttled`.
        """
        turn = asyncio.get_running_loop().create_future()
        self._queue.append(turn)
        self._serve()
        try:
            if not turn.done():
                with session.waiting():
                    await turn
            yield self._cuts
        finally:
            if not turn.cancelled():
                self._active -= 1
                self._serve()

    def succeeded(self) -> None:
        """Count a success towards a higher limit, but only if the present limit is fully used."""
        if self._active >= self.limit:
            self._successes += 1
        if self._successes >= (_ROUNDS_BEFORE_GROWTH * self.limit if self._cuts else 1):
            self.limit, self._successes = self.limit + 1, 0

    def failed(self) -> None:
        """Note a server error, which delays the next increase."""
        self._successes = 0

    def throttled(self, cuts: int, pause: float) -> None:
        """Halve the limit after a rate limit, and hold back all calls for `pause` seconds.

        Only a call that began after the last cut causes another, so a burst of 429s cuts it once.
        """
        self._successes = 0
        if cuts == self._cuts:
            self._cuts += 1
            self.limit = math.ceil(min(self.limit, self._active) / 2)
        if pause and time.monotonic() + pause > self._resume_at:
            self._resume_at = time.monotonic() + pause
            asyncio.get_running_loop().call_later(pause, self._resume, self._resume_at)

    def _resume(self, due: float) -> None:
        if due == self._resume_at:
            self._resume_at = 0.0
            self._serve()

    def _serve(self) -> None:
        while self._queue and self._active < self.limit and not self._resume_at:
            turn = self._queue.popleft()
            if not turn.cancelled():
                self._active += 1
                turn.set_result(None)
