"""Says when a case has had enough trials to be held against its own baseline.

The test weighs "the case now passes half as often" against "it passes as often as it used to".
"""

import math
from dataclasses import dataclass

from evaluator.report.model import Verdict
from evaluator.stats import PassCount, evidence_of_fall
from evaluator.verdicts.gate import MinimumGate

FALSE_ALARMS = 0.01
"""The chance that a harmless change is found to have halved some case, shared among the cases."""
STEADY = math.log(0.08)
"""Evidence at or below this accepts a case. Four straight passes reach it at a usual 95%."""
FULL_TRIALS = 40
"""The trials that the test needs to reach its odds."""
NEVER_PASSES = 0.1
"""A rate at or below this is too low for any test to show that it has halved."""

_FEWEST_SHARES = 20
"""A smaller suite is as strict as one of this size, since a provider's rate varies by the day."""
_STEADY_AFTER_A_FAILURE = math.log(0.02)
"""Few healthy cases fail a trial, so being stricter with those that do costs little."""
_FALLEN_AT_THE_END = math.log(20)
"""The evidence that fails a case when it can have no more trials."""


@dataclass(frozen=True, kw_only=True)
class BaselineGate(MinimumGate):
    """Decides a case by testing its trials against both its minimum and its recent results.

    Under the `baseline` rule it passes as soon as it is shown not to have halved. Under `thorough`
    it must also be shown to reach its minimum.
    """

    baseline: PassCount
    known_failures: tuple[tuple[str, int], ...] | None = None
    """If the default branch fails this case too, each way in which it does and in how many trials.

    The case is then `known` once it is shown to be no worse.
    """

    def _decide(self, passed: int, failed: int) -> Verdict | None:
        by_minimum = super()._decide(passed, failed)
        trials = passed + failed
        if trials < self.min_trials or self.minimum == 0:
            return by_minimum
        is_below = passed / trials < self.minimum
        if is_below and self.proves_fall(passed, failed):
            return "fail"
        if self.known_failures is not None:
            return self._decide_known(passed, failed, by_minimum)
        if by_minimum == "fail" or self.rule in ("quick", "exact"):
            return by_minimum
        is_steady = self._is_steady(passed, failed)
        if is_steady and self.rule == "baseline":
            return "pass"
        is_settled = is_steady or self.proves_fall(passed, failed) or trials >= self.max_trials
        return by_minimum if is_settled else None

    def proves_fall(self, passed: int, failed: int) -> bool:
        """Say whether these trials are strong evidence that the case has fallen by half or more."""
        trials, needed = passed + failed, math.log(max(self.cases, _FEWEST_SHARES) / FALSE_ALARMS)
        # A known failure often uses all its trials, so for it the lower bar would be too noisy.
        if trials >= self.max_trials and (self.known_failures is None or trials < FULL_TRIALS):
            needed = _FALLEN_AT_THE_END
        return self._evidence_of_halving(passed, failed) >= needed

    def _decide_known(self, passed: int, failed: int, by_minimum: Verdict | None) -> Verdict | None:
        trials, usual = passed + failed, self.baseline[0] / self.baseline[1]
        is_last, is_steady = trials >= self.max_trials, self._is_steady(passed, failed)
        if by_minimum == "pass":
            return "pass"
        if passed / trials >= self.minimum:
            return "pass" if is_steady and self.rule == "baseline" else by_minimum
        has_nothing_to_lose = usual <= NEVER_PASSES and by_minimum == "fail"
        if is_steady or has_nothing_to_lose or (is_last and passed / trials >= usual):
            return "known"
        if not is_last:
            return None
        return "fail" if self.rule == "exact" or not passed else "unsure"

    def _is_steady(self, passed: int, failed: int) -> bool:
        is_unexpected = failed and self.known_failures is None
        enough = _STEADY_AFTER_A_FAILURE if is_unexpected else STEADY
        return self._evidence_of_halving(passed, failed) <= enough

    def _evidence_of_halving(self, passed: int, failed: int) -> float:
        return evidence_of_fall(self.baseline, (passed, passed + failed), 0.5)
