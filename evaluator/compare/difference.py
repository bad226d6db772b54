"""Estimate the difference between two runs' pass rates, pairing each case with itself."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from evaluator.stats import BeforeAndAfter

SIGNIFICANCE_LEVEL = 0.05


@dataclass(frozen=True, kw_only=True)
class RateDifference:
    """The second run's pass rate minus the first's, with its confidence interval."""

    estimate: float
    low: float
    high: float

    @property
    def is_clear(self) -> bool:
        return self.low > 0 or self.high < 0


def difference(
    pairs: Sequence[BeforeAndAfter], alpha: float = SIGNIFICANCE_LEVEL
) -> RateDifference:
    """Estimate the difference in pass rates, giving every case the same weight.

    The numbers of trials must not depend on their results.

    This is Bonett and Price's adjusted Wald interval for paired proportions (2012). A trial has
    no natural partner among the other side's trials of its case, so the share of pairs that
    disagree is averaged over every way to pair them. A case that both sides always pass, or
    always fail, therefore adds no noise.
    """
    rates = [(first[0] / first[1], second[0] / second[1]) for first, second in pairs]
    weights = [1 / min(first[1], second[1]) for first, second in pairs]
    size = len(pairs) ** 2 / sum(weights)
    estimate = statistics.fmean(b - a for a, b in rates)
    split = [a * (1 - b) + b * (1 - a) for a, b in rates]
    # A case with few trials counts for as much in the estimate, and so for more in its noise.
    disagreeing = max(statistics.fmean(split), statistics.fmean(split, weights))
    # Adding one disagreement each way keeps the interval's coverage when there are few or none.
    centre = estimate * size / (size + 2)
    variance = ((disagreeing * size + 2) / (size + 2) - centre**2) / (size + 2)
    half = statistics.NormalDist().inv_cdf(1 - alpha / 2) * math.sqrt(variance)
    return RateDifference(estimate=estimate, low=max(centre - half, -1), high=min(centre + half, 1))
