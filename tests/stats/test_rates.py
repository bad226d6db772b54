import csv
from collections import defaultdict

import pytest
from scipy.stats import binomtest

from evaluator.stats import pass_k, since_last_shift, suite_interval, wilson
from tests.support.needs import shared_data


@pytest.fixture
def tau_bench():
    rewards = defaultdict(list)
    with shared_data("tau-bench/gpt-4o-airline.csv").open() as file:
        for row in csv.DictReader(file):
            rewards[row["task_id"]].append(float(row["reward"]) == 1)
    return [(sum(trials), len(trials)) for trials in rewards.values()]


@pytest.mark.parametrize(("passed", "trials"), [(0, 1), (0, 7), (7, 10), (34, 35), (50, 50)])
def test_wilson_agrees_with_scipy(passed, trials):
    expected = binomtest(passed, trials).proportion_ci(method="wilson")
    assert wilson(passed / trials, trials)[1:] == pytest.approx(tuple(expected), abs=1e-12)
    assert suite_interval([(passed, trials)]) == pytest.approx(wilson(passed / trials, trials))


def test_pass_k_matches_the_figures_published_with_tau_bench(tau_bench):
    assert pass_k(tau_bench) == pytest.approx({1: 0.420, 2: 0.273, 3: 0.220, 4: 0.200}, abs=5e-4)


def test_the_suites_interval_allows_for_correlated_trials(tau_bench):
    _, low, high = suite_interval(tau_bench)
    assert (high - low) / 2 / 1.96 == pytest.approx(0.052, abs=0.002)  # 0.035 if independent.


def test_cases_that_always_pass_or_always_fail_count_as_one_trial_each_at_most():
    assert suite_interval([(10, 10), (0, 10)] * 5) == pytest.approx(wilson(0.5, 9))


def test_a_shift_must_stand_out_among_all_the_places_where_one_could_be():
    steady = [(9, 10)] * 10
    assert since_last_shift([*steady, (2, 5)], 0.05) == 0  # By itself, this cut has p = 0.026.
    assert since_last_shift([*steady, (1, 5)], 0.05) == 10


def test_confirmation_trials_do_not_outweigh_other_cases():
    assert suite_interval([(1, 1), (1, 1), (1, 1), (0, 7)]).rate == 0.75


def test_pass_k_is_undefined_past_the_fewest_trials():
    assert pass_k([(2, 2), (4, 5)]) == pytest.approx({1: 0.9, 2: 0.8})
    assert pass_k([]) == {}
