"""The interval, by seeded simulation."""

import functools
import random
import statistics

import pytest

from evaluator.compare.difference import difference


def simulated(first, second, trials, runs=1000):
    """Each side is a list of its cases' true rates."""
    draw = random.Random(1).random
    cached = functools.cache(difference)

    def tally(rate, n):
        return sum(draw() < rate for _ in range(n)), n

    cases = list(zip(first, second, trials, strict=True))
    return [
        cached(tuple((tally(a, m), tally(b, n)) for a, b, (m, n) in cases)) for _ in range(runs)
    ]


@pytest.mark.parametrize(
    ("rates", "trials"),
    [
        ([0.5], [(5, 5)]),
        ([0.5], [(20, 20)]),
        ([0.9], [(3, 40)]),
        ([0.5] * 4, [(1, 1)] * 4),
        ([0.95, 0.8, 0.5, 0.1], [(10, 10)] * 4),
        ([0.5, 1, 1], [(1, 1), (20, 20), (20, 20)]),
        ([0.6] * 30, [(1, 1)] * 30),
    ],
)
def test_equal_models_are_seldom_called_different(rates, trials):
    # Of 1,000 runs at a true 5%, 64 or fewer are false 98 times in 100.
    assert sum(found.is_clear for found in simulated(rates, rates, trials)) <= 64


def test_95_percent_is_told_from_60_and_the_interval_holds_the_truth():
    found = simulated([0.95] * 3, [0.6] * 3, [(20, 20)] * 3)
    assert statistics.fmean(each.high < 0 for each in found) > 0.98
    assert statistics.fmean(each.low <= -0.35 <= each.high for each in found) > 0.93


def test_cases_on_which_both_agree_add_no_noise():
    easy, hard, fixed = ((1, 1), (1, 1)), ((0, 1), (0, 1)), ((0, 1), (1, 1))
    assert difference([easy, hard] * 46 + [fixed] * 8).is_clear


def test_one_trial_proves_nothing():
    assert not difference([((0, 1), (1, 1))]).is_clear
    same = difference([((1, 1), (1, 1))])
    assert same.low < -0.5 < 0.5 < same.high
