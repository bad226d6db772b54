"""Finds where a case's pass rate changed over a series of runs.

Both searches score a stretch of runs by the log likelihood ratio of two rates, one inside it and
one outside, against a single rate. Searching every stretch is circular binary segmentation (Olshen
et al., 2004).
"""

import itertools
import math
from collections.abc import Sequence

from evaluator.stats.paired import chance_of_decline
from evaluator.stats.rates import PassCount, log_likelihood, pooled

_DIP_EVIDENCE = 5.0
"""The score that one bad run needs. No passes in five trials reach it at a usual rate of 65%."""
_DIP_DEPTH = 0.75
"""A dip is below this fraction of the usual rate. Removing shallower ones would inflate the rate of
a provider that merely varies from day to day."""
_RECOVERY_ODDS = 5
"""For each run of a dip, how many times better the usual rate must explain the runs after it. So
one healthy night ends a short outage, but one lucky night does not end a long decline."""


def recovered_dips(counts: Sequence[PassCount]) -> set[int]:
    """Return the indexes of the runs that were much worse than usual, and were then recovered from.

    A fall that lasts until the latest run is not a dip. `since_last_shift` finds that.
    """
    return set(_dips(counts, list(range(len(counts)))))


def since_last_shift(counts: Sequence[PassCount], level: float) -> int:
    """Return the index of the first run after the last significant change in the rate, or 0.

    The likeliest change point is tested with Fisher's exact test, at `level` over all candidates.
    """
    start = 0
    while len(rest := counts[start:]) > 1:
        totals = _running_totals(rest)
        cut = max(range(1, len(rest)), key=lambda index: _score(totals[index], totals[-1]))
        before, after = totals[cut], _minus(totals[-1], totals[cut])
        higher_first = (after, before) if _rate(after) > _rate(before) else (before, after)
        if 2 * chance_of_decline([higher_first]) * (len(rest) - 1) > level:
            break
        start += cut
    return start


def _dips(counts: Sequence[PassCount], indexes: list[int]) -> list[int]:
    runs = [counts[index] for index in indexes]
    if not (stretch := _worst_stretch(runs)):
        return []
    start, end = stretch
    if _has_recovered(runs, start, end):
        return indexes[start:end] + _dips(counts, indexes[:start] + indexes[end:])
    # The rate fell and stayed down. Each of the two levels may have dips of its own.
    return _dips(counts, indexes[:start]) + _dips(counts, indexes[start:]) if start else []


def _worst_stretch(runs: Sequence[PassCount]) -> tuple[int, int] | None:
    """Return the bounds of the consecutive runs that are most clearly worse than all the others."""
    totals = _running_totals(runs)
    failing = [index for index, (passed, trials) in enumerate(runs) if passed < trials]
    worst, best_score = None, _DIP_EVIDENCE
    for start, last in itertools.combinations_with_replacement(failing, 2):
        inside = _minus(totals[last + 1], totals[start])
        outside = _minus(totals[-1], inside)
        if outside[1] and _rate(inside) < _DIP_DEPTH * _rate(outside):
            # Longer stretches get a penalty, because luck has more of them to choose from.
            score = _score(inside, totals[-1]) - math.log(last + 1 - start)
            if score > best_score:
                worst, best_score = (start, last + 1), score
    return worst


def _has_recovered(runs: Sequence[PassCount], start: int, end: int) -> bool:
    later = pooled(runs[end:])
    usual, dip = pooled([*runs[:start], later]), pooled(runs[start:end])
    evidence = log_likelihood(later, _smoothed(usual)) - log_likelihood(later, _smoothed(dip))
    return evidence >= math.log(_RECOVERY_ODDS * (end - start))


def _score(part: PassCount, whole: PassCount) -> float:
    """Return the log likelihood ratio for `part` having a different rate from the rest."""
    rest = _minus(whole, part)
    apart = log_likelihood(part, _rate(part)) + log_likelihood(rest, _rate(rest))
    return apart - log_likelihood(whole, _rate(whole))


def _running_totals(counts: Sequence[PassCount]) -> list[PassCount]:
    """Return the sum of the first i counts, for each i from 0 to their number."""
    return list(itertools.accumulate(counts, lambda a, b: pooled((a, b)), initial=(0, 0)))


def _minus(whole: PassCount, part: PassCount) -> PassCount:
    return whole[0] - part[0], whole[1] - part[1]


def _rate(count: PassCount) -> float:
    return count[0] / count[1]


def _smoothed(count: PassCount) -> float:
    """Estimate the rate with Jeffreys's prior, so that it is never exactly 0 or 1."""
    return (count[0] + 0.5) / (count[1] + 1)
