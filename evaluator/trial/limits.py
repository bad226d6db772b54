"""Stops a trial that passes its limits on time, model calls, tokens or cost."""

import asyncio
import time
from collections.abc import Callable

from evaluator.checks.limit import LimitCheck
from evaluator.plan import Plan, PlannedCase
from evaluator.trace import Usage


class LimitEnforcer:
    """Watches one running trial, and stops it at the first limit that it passes.

    Its clock counts only the crew's own time, and not loading, rate limits or a simulated user.
    """

    def __init__(self, plan: Plan, planned: PlannedCase, stop: Callable[[], None]) -> None:
        self._default = plan.suite.settings.budget.trial_limit
        own = [e.check for e in planned.expect if isinstance(e.check, LimitCheck) and not e.turn]
        self._limits, self._stop = [*own, self._default], stop
        self._timer: asyncio.TimerHandle | None = None
        self._since: float | None = None
        self._held = False
        self.began: float | None = None
        """The moment at which the crew first started, by the monotonic clock."""
        self.seconds = 0.0
        self.stopped_at: str | None = None
        """A phrase that names the limit at which the trial was stopped."""
        self.timed_out = False
        """Whether that was the suite's timeout for any trial, and not a check's tighter limit."""

    @property
    def timeout_seconds(self) -> float:
        """The seconds that any trial gets, whatever its checks say."""
        return self._default.seconds or 0

    def loading(self) -> None:
        """Start a timeout for loading the project, which does not count as the crew's time."""
        self._stop_after(self.timeout_seconds, self.timeout_seconds)

    def running(self) -> None:
        """Start or resume the crew's clock."""
        if self._since is None:
            self._since = time.monotonic()
            self.began = self.began or self._since
            allowed = min(limit.seconds for limit in self._limits if limit.seconds)
            self._stop_after(allowed - self.seconds, allowed)

    def waiting(self, held: bool) -> None:
        """Pause the clock for as long as the gateway is holding one of the trial's calls back."""
        if held and self._since is not None:
            self.paused()
            self._held = True
        elif not held and self._held:
            self.running()

    def paused(self) -> None:
        """Stop the crew's clock."""
        self._held = False
        if self._timer:
            self._timer.cancel()
        if self._since is not None:
            self.seconds += time.monotonic() - self._since
            self._since = None

    def allows(self, usage: Usage) -> bool:
        """Say whether this much usage is within the limits, and stop the trial if it is not."""
        if exceeded := next(filter(None, (limit.exceeded(usage) for limit in self._limits)), None):
            self.stop(exceeded)
        return not self.stopped_at

    def stop(self, limit: str) -> None:
        """Stop the trial, unless an earlier limit already has."""
        if not self.stopped_at:
            self.stopped_at = limit
            self._stop()

    def _stop_after(self, delay: float, limit: float) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = asyncio.get_running_loop().call_later(delay, self._time_up, limit)

    def _time_up(self, limit: float) -> None:
        self.timed_out = not self.stopped_at and limit == self.timeout_seconds
        self.stop(f"the limit of {limit:g} s")
