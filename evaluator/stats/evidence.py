"""Likelihood ratios for the claim that a pass rate has fallen.

Unlike a p-value, a likelihood ratio stays valid when the trials stop as soon as it is large or
small. If nothing has changed, the chance that it ever reaches k is at most 1/k (Ville, 1939).
Every function here returns the ratio's natural logarithm.
"""

import functools
import math

from evaluator.stats.rates import PassCount, log_likelihood

_PRIOR_PASSES, _PRIOR_FAILURES = 1.5, 0.5
"""The Beta prior for a case's usual rate. It leans towards passing, as most cases in a suite do."""

_RATES = [(step + 0.5) / 100 for step in range(100)]
_FALLS = ((0.5, 0.75), (0.05, 0.25))
"""The shares of the control's rate that a harmful change may leave, each with its prior weight."""


def evidence_of_fall(baseline: PassCount, now: PassCount, remaining: float) -> float:
    """Weigh "the rate is now `remaining` times the usual one" against "it has not changed".

    The second is the Beta-binomial predictive, so a short baseline counts for less than a long one.
    """
    passed, failed = now[0], now[1] - now[0]
    a, b = baseline[0] + _PRIOR_PASSES, baseline[1] - baseline[0] + _PRIOR_FAILURES
    unchanged = _log_beta(a + passed, b + failed) - _log_beta(a, b)
    return log_likelihood(now, remaining * _usual_rate(baseline)) - unchanged


@functools.lru_cache(maxsize=8192)
def evidence_of_gap(control: PassCount, change: PassCount) -> float:
    """Weigh "the change passes half as often as the control, or less" against "they are the same".

    No baseline is used, so it holds on a day when the provider is better or worse than usual.
    """
    worse = [
        math.log(weight) + log_likelihood(control, rate) + log_likelihood(change, share * rate)
        for rate in _RATES
        for share, weight in _FALLS
    ]
    same = [log_likelihood(control, rate) + log_likelihood(change, rate) for rate in _RATES]
    return _log_sum(worse) - _log_sum(same)


def _usual_rate(baseline: PassCount) -> float:
    """Return the posterior mean of a case's pass rate, given its baseline."""
    passed, trials = baseline
    return (passed + _PRIOR_PASSES) / (trials + _PRIOR_PASSES + _PRIOR_FAILURES)


def _log_beta(a: float, b: float) -> float:
    return math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)


def _log_sum(logs: list[float]) -> float:
    largest = max(logs)
    return largest + math.log(sum(math.exp(each - largest) for each in logs))
