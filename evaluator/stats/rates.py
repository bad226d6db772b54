"""Pass rates and their uncertainty."""

import math
import statistics
from collections.abc import Iterable, Sequence
from typing import NamedTuple

_Z = statistics.NormalDist().inv_cdf(0.975)

PassCount = tuple[int, int]
"""A case's passes and its graded trials."""


class RateInterval(NamedTuple):
    rate: float
    low: float
    high: float


def pooled(tallies: Iterable[PassCount]) -> PassCount:
    passed = trials = 0
    for more_passed, more_trials in tallies:
        passed, trials = passed + more_passed, trials + more_trials
    return passed, trials


def mean_rate(tallies: Iterable[PassCount]) -> float:
    """With each tally weighted equally."""
    return statistics.fmean(passed / trials for passed, trials in tallies)


def wilson(rate: float, trials: float) -> RateInterval:
    """The 95% score interval of Wilson (1927), which stays honest at 0% and 100%."""
    shift = _Z**2 / trials
    centre = (rate + shift / 2) / (1 + shift)
    half = math.sqrt(shift * rate * (1 - rate) + shift**2 / 4) / (1 + shift)
    return RateInterval(
        rate, centre - half if rate > 0 else 0.0, centre + half if rate < 1 else 1.0
    )


def suite_interval(tallies: Sequence[PassCount]) -> RateInterval:
    """The mean of the cases' rates, so that a case which needed more trials weighs no more.

    Trials of one case are correlated. The interval therefore uses an effective number of trials:
    Kish's for equal weights, or fewer when the spread between cases implies fewer.
    """
    rates = [passed / trials for passed, trials in tallies]
    rate = statistics.fmean(rates)
    effective = len(rates) ** 2 / sum(1 / trials for _, trials in tallies)
    if len(set(rates)) > 1:
        effective = min(effective, rate * (1 - rate) * len(rates) / statistics.variance(rates))
    return wilson(rate, effective)


def pass_k(tallies: Sequence[PassCount]) -> dict[int, float]:
    """For each k, the chance that k trials of a case all pass (Yao et al., tau-bench, 2024).

    It is undefined for a k that some case did not reach, and is then left out.
    """
    reached = min((trials for _, trials in tallies), default=0)
    return {
        k: statistics.fmean(math.comb(passed, k) / math.comb(n, k) for passed, n in tallies)
        for k in range(1, min(reached, 50) + 1)
    }
