import random

import pytest

from evaluator.stats import recovered_dips

WELL, DOWN, HALF = (5, 5), (0, 5), (10, 20)


@pytest.mark.parametrize(
    ("runs", "bad"),
    [
        pytest.param([WELL] * 9 + [DOWN, WELL], {9}, id="one healthy night after"),
        pytest.param([(15, 20), DOWN, (4, 5)], {1}, id="a short, imperfect history"),
        pytest.param([DOWN, WELL], {0}, id="the first night"),
        pytest.param([WELL] * 9 + [DOWN] * 3 + [WELL], {9, 10, 11}, id="a long outage"),
        pytest.param([WELL] * 9 + [HALF, WELL], {9}, id="half a night"),
        pytest.param([WELL] * 9 + [DOWN] + [WELL] * 9 + [DOWN, WELL], {9, 19}, id="two outages"),
        pytest.param([WELL] * 9 + [DOWN], set(), id="no recovery yet"),
        pytest.param([WELL] * 20 + [HALF] * 10 + [WELL], set(), id="luck in a lasting fall"),
        pytest.param([WELL] * 9 + [DOWN] + [WELL] * 9 + [DOWN] * 7, {9}, id="before a fall"),
        pytest.param([WELL] * 20 + [HALF] * 5 + [(0, 20), HALF], {25}, id="within a fall"),
        pytest.param([WELL] * 27 + [(32, 40), WELL], set(), id="a slightly worse day"),
        pytest.param([DOWN] * 5, set(), id="always failing"),
    ],
)
def test_only_a_deep_dip_that_has_ended_is_a_bad_run(runs, bad):
    assert recovered_dips(runs) == bad


@pytest.mark.parametrize("rate", [0.3, 0.6, 0.95])
def test_a_steady_case_loses_almost_none_of_its_runs_to_luck(rate):
    chance = random.Random(1)

    def month():
        return [(sum(chance.random() < rate for _ in range(10)), 10) for _ in range(28)]

    assert sum(len(recovered_dips(month())) for _ in range(100)) < 0.01 * 28 * 100
