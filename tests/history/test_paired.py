import itertools
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from evaluator.stats import chance_of_decline, since_last_shift

TALLIES = st.integers(1, 40).flatmap(lambda n: st.tuples(st.integers(0, n), st.just(n)))


@given(TALLIES, TALLIES)
def test_for_one_case_it_is_fishers_exact_test(before, after):
    table = [[passed, trials - passed] for passed, trials in (before, after)]
    expected = stats.fisher_exact(table, alternative="greater").pvalue
    assert chance_of_decline([(before, after)]) == pytest.approx(expected)


def test_across_cases_it_is_the_chance_of_shuffling_each_cases_trials_as_badly():
    pairs = [((9, 10), (2, 4)), ((1, 6), (0, 3)), ((5, 5), (5, 5)), ((7, 8), (3, 3))]
    laws = [stats.hypergeom(n + m, n + m - a - b, m).pmf(range(m + 1)) for (a, n), (b, m) in pairs]
    ways = itertools.product(*map(enumerate, laws))
    expected = sum(math.prod(p for _, p in way) for way in ways if sum(k for k, _ in way) >= 5)
    assert chance_of_decline(pairs) == pytest.approx(expected)


def test_a_harder_mix_of_cases_is_no_decline():
    assert chance_of_decline([((90, 100), (9, 10)), ((1, 10), (10, 100))]) > 0.5


def test_the_normal_curve_takes_over_without_a_step(monkeypatch):
    pairs = [((15, 20), (14, 20))] * 60 + [((15, 20), (15, 20))] * 160
    approximate = chance_of_decline(pairs)
    monkeypatch.setattr("evaluator.stats.paired._EXACT_UP_TO", math.inf)
    assert 0 < abs(approximate - chance_of_decline(pairs)) < 0.001


@pytest.mark.parametrize(
    ("runs", "start"),
    [
        ([(5, 5)] * 6 + [(0, 7)], 6),
        ([(0, 7)] * 5 + [(5, 5)] * 2, 5),
        ([(5, 5)] * 3 + [(0, 7)] * 3 + [(5, 5)], 6),
        ([(12, 25), (5, 5), (3, 14), (10, 20)], 0),
    ],
)
def test_a_break_or_a_fix_starts_a_new_baseline_and_luck_does_not(runs, start):
    assert since_last_shift(runs, 0.001) == start
