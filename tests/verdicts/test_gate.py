import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.gate_odds import default_gate, figures
from evaluator.verdicts.gate import MinimumGate
from evaluator.verdicts.odds import gate_odds

gates = st.builds(
    lambda minimum, low, extra, rule, cases: MinimumGate(
        minimum=minimum, min_trials=low, max_trials=low + extra, rule=rule, cases=cases
    ),
    st.sampled_from([0, 0.1, 0.5, 0.8, 0.95, 0.999]),
    st.integers(1, 6),
    st.integers(0, 30),
    st.sampled_from(["quick", "thorough"]),
    st.integers(1, 500),
)


def test_the_gate_meets_every_target():
    assert [figure for figure in figures() if not figure.met] == []


@pytest.mark.parametrize(
    ("tier", "passed", "failed", "verdict"),
    [
        ("smoke", 1, 0, "pass"),
        ("smoke", 0, 1, None),
        ("smoke", 1, 1, None),
        ("smoke", 2, 1, "pass"),
        ("smoke", 0, 6, None),
        ("smoke", 0, 7, "fail"),
        ("smoke", 10, 10, "unsure"),
        ("nightly", 4, 0, None),
        ("nightly", 5, 0, "pass"),
        ("nightly", 4, 1, None),
        ("nightly", 0, 7, "fail"),
        ("nightly", 32, 18, "unsure"),
    ],
)
def test_the_default_tiers(tier, passed, failed, verdict):
    assert default_gate(tier).decide(passed, failed) == verdict


def test_a_minimum_of_one_fails_on_any_failure_and_passes_only_at_max():
    gate = MinimumGate(minimum=1, min_trials=5, max_trials=12, rule="thorough")
    assert [gate.decide(4, 1), gate.decide(11, 0), gate.decide(12, 0)] == ["fail", None, "pass"]
    assert [gate.needed(passed, 0) for passed in (0, 5, 10, 12)] == [5, 5, 2, 0]


def test_an_exact_count_compares_the_plain_rate():
    gate = MinimumGate(minimum=0.8, min_trials=10, max_trials=10, rule="exact")
    assert [gate.decide(8, 2), gate.decide(7, 3), gate.decide(0, 9)] == ["pass", "fail", None]


def test_a_case_with_too_few_trials_for_proof_fails_only_if_it_never_passes():
    gate = MinimumGate(minimum=0.8, min_trials=1, max_trials=3, rule="quick")
    assert not gate.proves_below_minimum(0, 3)
    assert [gate.trials_to_fail, gate.decide(0, 3), gate.decide(1, 2)] == [3, "fail", "unsure"]


@pytest.mark.parametrize("cases", [1, 5, 200])
@pytest.mark.parametrize("minimum", [0.5, 0.8, 0.95])
def test_false_alarms_are_bounded_for_the_whole_suite(minimum, cases):
    gate = MinimumGate(minimum=minimum, min_trials=5, max_trials=50, rule="thorough", cases=cases)
    assert 1 - (1 - gate_odds(gate, minimum).fails) ** cases <= 0.05


@given(gates, st.lists(st.booleans(), min_size=40, max_size=40))
def test_launching_in_batches_stops_where_reading_one_by_one_would(gate, results):
    def counts(trials):
        return results[:trials].count(True), results[:trials].count(False)

    launched = 0
    while more := gate.needed(*counts(launched)):
        launched += more
    assert launched == next(n for n in itertools.count(1) if gate.decide(*counts(n)))
    assert launched <= gate.max_trials
