"""Says when a case has had enough trials to be held against its minimum pass rate.

This is Wald's sequential probability ratio test ("Sequential Tests of Statistical Hypotheses",
1945) of the minimum against a rate with a quarter of its odds, such as 0.8 against 0.5.
"""

import math
from dataclasses import dataclass
from functools import cached_property

from evaluator.report.model import StoppingRule, Verdict

FALSE_ALARMS = 0.05
"""The chance of a red run when every case is exactly at its minimum, shared among the cases."""
MISSES = 0.1
"""The chance of accepting a case that has fallen to the worse rate."""
WORSE_ODDS = 0.25


@dataclass(frozen=True, kw_only=True)
class MinimumGate:
    """Decides a case by testing its trials, as they arrive, against its minimum pass rate."""

    minimum: float
    min_trials: int
    max_trials: int
    rule: StoppingRule
    cases: int = 1
    """The number of cases among which the run's chance of a false alarm is shared."""

    def decide(self, passed: int, failed: int) -> Verdict | None:
        """Return the verdict on these graded trials, or None while more are needed."""
        if (passed, failed) not in self._verdicts:
            self._verdicts[passed, failed] = self._decide(passed, failed)
        return self._verdicts[passed, failed]

    def needed(self, passed: int, failed: int) -> int:
        """Return how many trials to launch now: the fewest after which there could be a verdict.

        No shorter run of results can decide the case, so the order in which they finish cannot
        matter. That is what keeps quick failures from being counted ahead of slow passes.
        """
        more = 0
        while not (self.decide(passed + more, failed) or self.decide(passed, failed + more)):
            more += 1
        if more and self.minimum == 1 and not failed:  # Any failure decides, in whatever order.
            wanted = self.min_trials - passed if passed < self.min_trials else self.min_trials
            return min(wanted, self.max_trials - passed)
        return more

    def proves_below_minimum(self, passed: int, failed: int) -> bool:
        """Say whether these trials are strong evidence that the case is below its minimum."""
        if self.minimum in (0, 1):
            return self.minimum == 1 and failed > 0
        return self._evidence(passed, failed) >= math.log((1 - MISSES) / self._alpha)

    @property
    def trials_to_pass(self) -> int:
        """The number of trials that a case gets if all of them pass."""
        return next(n for n in range(1, self.max_trials + 1) if self.decide(n, 0))

    @property
    def trials_to_fail(self) -> int | None:
        """The number of trials that a case gets if all of them fail, or None if it cannot fail."""
        verdicts = ((n, self.decide(0, n)) for n in range(1, self.max_trials + 1))
        return next((n for n, verdict in verdicts if verdict == "fail"), None)

    @cached_property
    def _verdicts(self) -> dict[tuple[int, int], Verdict | None]:
        """The verdicts worked out so far. Planning a batch asks for the same ones many times."""
        return {}

    def _decide(self, passed: int, failed: int) -> Verdict | None:
        trials = passed + failed
        if trials < self.min_trials:
            return None
        if self.rule == "exact":
            return "pass" if passed / trials >= self.minimum else "fail"
        if self.proves_below_minimum(passed, failed):
            return "fail"
        if self._accepts(passed, failed):
            return "pass"
        if trials < self.max_trials:
            return None
        # However few trials the suite allows, a case that never passed cannot be left green.
        return "fail" if not passed else "unsure" if failed else "pass"

    def _accepts(self, passed: int, failed: int) -> bool:
        if self.minimum == 0 or (self.rule == "quick" and passed > failed):
            return True
        if self.minimum == 1:
            return False
        return self._evidence(passed, failed) <= math.log(MISSES / (1 - self._alpha))

    def _evidence(self, passed: int, failed: int) -> float:
        """Return the log likelihood ratio in favour of the worse rate."""
        per_pass, per_failure = self._weights
        return passed * per_pass + failed * per_failure

    @cached_property
    def _weights(self) -> tuple[float, float]:
        odds = WORSE_ODDS * self.minimum / (1 - self.minimum)
        worse = odds / (1 + odds)
        return math.log(worse / self.minimum), math.log((1 - worse) / (1 - self.minimum))

    @property
    def _alpha(self) -> float:
        return FALSE_ALARMS / self.cases
