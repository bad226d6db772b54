"""Tests whether trials fail more often now than they did before."""

import functools
import math
import statistics
from collections.abc import Iterable

from evaluator.stats.rates import PassCount

BeforeAndAfter = tuple[PassCount, PassCount]
"""One case's pass counts, before and after a change."""

_NEGLIGIBLE = 1e-15
_EXACT_UP_TO = 400
"""Above this variance the exact sum is slow, and the normal approximation is as accurate."""


def chance_of_decline(pairs: Iterable[BeforeAndAfter]) -> float:
    """Return the one-sided p-value for the claim that the cases' pass rates have fallen.

    Each case is compared only with itself, so easy and hard cases can be mixed. This is the exact
    form of the Cochran-Mantel-Haenszel test (Birch, 1964), and for one case it is Fisher's exact
    test. It assumes that the numbers of trials did not depend on their results.
    """
    observed, strata = 0, []
    for (passed_before, before), (passed_after, after) in pairs:
        failures = before + after - passed_before - passed_after
        if before and after and 0 < failures < before + after:
            observed += after - passed_after
            strata.append((before + after, failures, after))
    variance = sum(f * (n - f) * a * (n - a) / (n * n * (n - 1)) for n, f, a in strata)
    if variance > _EXACT_UP_TO:
        mean = sum(f * a / n for n, f, a in strata)
        return 1 - statistics.NormalDist(mean, math.sqrt(variance)).cdf(observed - 0.5)
    distributions = [_hypergeometric(*stratum) for stratum in strata] or [{0: 1.0}]
    chances = functools.reduce(_sum_of, distributions)
    return min(1.0, sum(chance for total, chance in chances.items() if total >= observed))


@functools.lru_cache(maxsize=4096)  # Most cases of a suite have the same few counts.
def _hypergeometric(trials: int, failures: int, drawn: int) -> dict[int, float]:
    ways = _log_comb(trials, drawn)
    return {
        k: math.exp(_log_comb(failures, k) + _log_comb(trials - failures, drawn - k) - ways)
        for k in range(max(0, drawn + failures - trials), min(drawn, failures) + 1)
    }


def _log_comb(n: int, k: int) -> float:
    return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)


def _sum_of(one: dict[int, float], other: dict[int, float]) -> dict[int, float]:
    """Return the distribution of the sum of two independent counts."""
    chances: dict[int, float] = {}
    for i, p in one.items():
        if p > _NEGLIGIBLE:
            for j, q in other.items():
                chances[i + j] = chances.get(i + j, 0) + p * q
    return chances
