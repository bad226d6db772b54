"""Holding a trial to its limits while it runs."""

import asyncio
import time
from collections.abc import Callable

from evaluator.checks.limit import LimitCheck
from evaluator.plan.model import Plan, PlannedCase
from evaluator.trace import Usage


class LimitEnforcer:
    """Its clock counts the crew's own time: not loading, rate limits or a simulated user."""

    def __init__(self, plan: Plan, planned: PlannedCase, stop: Callable[[], None]) -> None:
        self._default = plan.suite.settings.budget.trial_limit
        own = [e.check for e in planned.expect if isinstance(e.check, LimitCheck) and not e.turn]
        self._limits, self._stop = [*own, self._default], stop
        self._timer: asyncio.TimerHandle | None = None
        self._since: float | None = None
        self._held = False
        self.began: float | None = None
        """When the crew first started."""
        self.seconds = 0.0
        self.stopped_at: str | None = None

    @property
    def timeout_seconds(self) -> float:
        """The seconds that any trial gets, whatever its checks say."""
        return self._default.seconds or 0

    @property
    def timed_out(self) -> bool:
        return self.stopped_at == _seconds(self.timeout_seconds)

    def loading(self) -> None:
        self._stop_after(self.timeout_seconds, self.timeout_seconds)

    def running(self) -> None:
        if self._since is None:
            self._since = time.monotonic()
            self.began = self.began or self._since
            allowed = min(limit.seconds for limit in self._limits if limit.seconds)
            self._stop_after(allowed - self.seconds, allowed)

    def waiting(self, held: bool) -> None:
        """The gateway starts or stops holding a call back."""
        if held and self._since is not None:
            self.paused()
            self._held = True
        elif not held and self._held:
            self.running()

    def paused(self) -> None:
        self._held = False
        if self._timer:
            self._timer.cancel()
        if self._since is not None:
            self.seconds += time.monotonic() - self._since
            self._since = None

    def allows(self, usage: Usage) -> bool:
        if exceeded := next(filter(None, (limit.exceeded(usage) for limit in self._limits)), None):
            self.stop(exceeded)
        return not self.stopped_at

    def stop(self, limit: str) -> None:
        if not self.stopped_at:
            self.stopped_at = limit
            self._stop()

    def _stop_after(self, delay: float, limit: float) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = asyncio.get_running_loop().call_later(delay, self.stop, _seconds(limit))


def _seconds(limit: float) -> str:
    return f"the limit of {limit:g} s"
