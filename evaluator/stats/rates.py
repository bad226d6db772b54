"""Computes pass rates and their confidence intervals."""

import math
import statistics
from collections.abc import Iterable, Sequence
from typing import NamedTuple

_Z = statistics.NormalDist().inv_cdf(0.975)

PassCount = tuple[int, int]
"""The number of trials that passed, and the number that were graded."""


class RateInterval(NamedTuple):
    """A pass rate with the bounds of its 95% confidence interval."""

    rate: float
    low: float
    high: float


def pooled(tallies: Iterable[PassCount]) -> PassCount:
    """Add up several pass counts."""
    passed = trials = 0
    for more_passed, more_trials in tallies:
        passed, trials = passed + more_passed, trials + more_trials
    return passed, trials


def log_likelihood(count: PassCount, rate: float) -> float:
    """Return the log of the chance of these passes and failures, in a given order, at this rate."""
    passed, failed = count[0], count[1] - count[0]
    return (passed and passed * math.log(rate)) + (failed and failed * math.log1p(-rate))


def mean_rate(tallies: Iterable[PassCount]) -> float:
    """Return the mean of the pass rates, giving each the same weight whatever its trials."""
    return statistics.fmean(passed / trials for passed, trials in tallies)


def wilson(rate: float, trials: float) -> RateInterval:
    """Return the 95% score interval of Wilson (1927), which is valid even at 0% and 100%."""
    shift = _Z**2 / trials
    centre = (rate + shift / 2) / (1 + shift)
    half = math.sqrt(shift * rate * (1 - rate) + shift**2 / 4) / (1 + shift)
    return RateInterval(
        rate, centre - half if rate > 0 else 0.0, centre + half if rate < 1 else 1.0
    )


def suite_interval(tallies: Sequence[PassCount]) -> RateInterval:
    """Return the mean of the cases' pass rates, with its confidence interval.

    Every case has the same weight, however many trials it needed. Trials of one case are
    correlated, so the interval uses an effective number of trials: Kish's for equal weights, or
    fewer if the spread between the cases implies fewer.
    """
    rates = [passed / trials for passed, trials in tallies]
    rate = statistics.fmean(rates)
    effective = len(rates) ** 2 / sum(1 / trials for _, trials in tallies)
    if len(set(rates)) > 1:
        effective = min(effective, rate * (1 - rate) * len(rates) / statistics.variance(rates))
    return wilson(rate, effective)


def pass_k(tallies: Sequence[PassCount]) -> dict[int, float]:
    """For each k, estimate the chance that k trials of a case all pass (Yao et al., 2024).

    This is tau-bench's pass^k. It is undefined, and left out, if some case had fewer than k trials.
    """
    reached = min((trials for _, trials in tallies), default=0)
    return {
        k: statistics.fmean(math.comb(passed, k) / math.comb(n, k) for passed, n in tallies)
        for k in range(1, min(reached, 50) + 1)
    }
