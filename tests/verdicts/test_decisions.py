"""The pure functions that decide one case, at the edges of each of their rules."""

import pytest

from evaluator.checks.judgement import Judgement
from evaluator.history.records import crash_key
from evaluator.report.model import CheckRecord, ControlRecord, TrialRecord
from evaluator.verdicts import pool
from evaluator.verdicts.baseline_gate import BaselineGate
from evaluator.verdicts.case import (
    decide_case,
    gate_for_saved_trials,
    trials_wanted,
    why_irreplaceable,
)
from evaluator.verdicts.control import control_outcome, next_control_size
from evaluator.verdicts.counts import TrialCounts
from evaluator.verdicts.failures import new_failure, ways_of_failing
from evaluator.verdicts.gate import MinimumGate
from evaluator.verdicts.odds import chance_to_catch_halving, gate_odds


def gate(rule="thorough", baseline=None, known=None, **changes):
    settings = {"minimum": 0.8, "min_trials": 1, "max_trials": 40, "rule": rule, **changes}
    if baseline is None:
        return MinimumGate(**settings)
    known = None if known is None else tuple(known.items())
    return BaselineGate(baseline=baseline, known_failures=known, **settings)


def trials(passed=0, failed=0, **facts):
    return TrialCounts(passed=passed, failed=failed, **{"failures": {"a": failed}, **facts})


HEALTHY, FAILING, BROKEN = (95, 100), (50, 100), (10, 100)


def boundaries(of):
    """For some numbers of trials, the verdict on each number of passes from none to all.

    A verdict is shown by its first letter, and a dot means that more trials are needed.
    """
    sizes = sorted({min(size, of.max_trials) for size in (1, 4, 8, 16, 40)})
    rows = ([of.decide(passed, size - passed) for passed in range(size + 1)] for size in sizes)
    return " ".join("".join((verdict or ".")[0] for verdict in row) for row in rows)


@pytest.mark.parametrize(
    ("of", "expected"),
    [
        (gate(), ".. f.... ffff...pp fffffffff....pppp fffffffffffffffffffffffffuuuupppppppppppp"),
        (
            gate(cases=20, min_trials=4),
            ".. ..... ff.....pp fffffff......pppp fffffffffffffffffffffffuuuuuupppppppppppp",
        ),
        (
            gate("quick"),
            ".p f..pp ffff.pppp fffffffffpppppppp fffffffffffffffffffffffffpppppppppppppppp",
        ),
        (gate(minimum=0.5, max_trials=8), ".. ...pp fuuuupppp"),
        (gate(minimum=0, max_trials=4), "pp ppppp"),
        (gate(minimum=1, max_trials=4), "f. ffffp"),
        (
            gate("baseline", HEALTHY),
            ".. f...p ffff....p ffffffffff....ppp fffffffffffffffffffffffffffffpppppppppppp",
        ),
        (
            gate("baseline", HEALTHY, cases=500, min_trials=4),
            ".. ....p ff......p ffffffff......ppp fffffffffffffffffffffffffffffpppppppppppp",
        ),
        (gate("baseline", HEALTHY, max_trials=8), ".. f...p ffffffupp"),
        (
            gate("baseline", HEALTHY, minimum=0.25),
            ".. f...p ff.p....p ffff.ppppp....ppp ffffffffffppppppppppppppppppppppppppppppp",
        ),
        (gate("baseline", HEALTHY, minimum=0, max_trials=8), "pp ppppp ppppppppp"),
        (
            gate("thorough", HEALTHY, minimum=0.25),
            ".. f...p ff.p....p ffff.ppppp....ppp ffffffffffppppppppppppppppppppppppppppppp",
        ),
        (
            gate("thorough", HEALTHY),
            ".. f.... ffff....p ffffffffff....ppp fffffffffffffffffffffffffffffpppppppppppp",
        ),
        (gate("quick", HEALTHY, max_trials=8), ".p f..pp ffffffppp"),
        (gate("exact", HEALTHY, minimum=0.5, max_trials=8), "fp ffppp ffffppppp"),
        (
            gate("baseline", FAILING, {"a": 50}),
            ".. ....p ......kpp .........kkkkpppp ffffffuuuuuuuuuuuukkkkkkkkkkkpppppppppppp",
        ),
        (
            gate("thorough", FAILING, {"a": 50}, minimum=0.75),
            ".. ..... .......pp .........kkkppppp ffffffuuuuuuuuuuuukkkkkkkkppppppppppppppp",
        ),
        (gate("baseline", FAILING, {"a": 50}, max_trials=4), ".. fukkp"),
        (gate("exact", FAILING, {"a": 50}, min_trials=4, max_trials=4), ".. ffkkp"),
        (
            gate("baseline", BROKEN, {"a": 90}),
            ".. k...p kkkkkkkpp kkkkkkkkkkkkkpppp kkkkkkkkkkkkkkkkkkkkkkkkkkkkkpppppppppppp",
        ),
        (
            gate("baseline", (70, 100), {"a": 30}),
            ".. ....p ......kpp fff........kkpppp ffffffffffffffuuuuuuuuukkkkkkpppppppppppp",
        ),
    ],
)
def test_where_each_gate_decides(of, expected):
    assert boundaries(of) == expected


def decided(*arguments, **options):
    return ": ".join(decide_case(*arguments, **options))


@pytest.mark.parametrize(
    ("of", "counts", "expected"),
    [
        (gate(), trials(9, critical_failure=True), "fail: A critical check failed."),
        (gate(), trials(replay="pass"), "pass: Its replay passed."),
        (gate(), trials(replay="pass", obstacle="Edited."), "error: Edited."),
        (
            gate(),
            trials(0, 9, obstacle="Edited."),
            "fail: 0 of 9 trials passed, which proves it below the minimum of 80%.",
        ),
        (
            gate(),
            trials(replay="fail", missing_secret="No key."),
            "fail: Its replay failed, and there is no key to confirm that with.",
        ),
        (
            gate(),
            trials(1, replay="fail", missing_secret="No key."),
            "error: It was not run. No key.",
        ),
        (gate(), trials(missing_secret="No key."), "error: It was not run. No key."),
        (gate(), trials(unrunnable=True), "error: The crew could not start."),
        (
            gate(),
            trials(replay="fail"),
            "error: Its replay failed, and no live trial was graded to confirm that.",
        ),
        (
            gate(),
            trials(1, replay="fail"),
            "error: The run ended before it was decided: 1 of 1 trial passed.",
        ),
        (gate(), trials(replay="fail", errors=1), "error: 1 of 2 trials could not be graded."),
        (gate(), trials(), "error: The run ended before any of its trials was graded."),
        (gate(), trials(2, errors=2), "error: 2 of 4 trials could not be graded."),
        (
            gate(),
            trials(2, errors=1),
            "error: The run ended before it was decided: 2 of 2 trials passed.",
        ),
        (gate(), trials(5), "pass: 5 of 5 trials passed."),
        (
            gate(),
            trials(26, 14),
            "unsure: 26 of 40 trials passed, too close to the minimum of 80% to tell.",
        ),
        (
            gate(max_trials=3),
            trials(1, 2),
            "unsure: 1 of 3 trials passed. `trials.max` is too low to prove a failure.",
        ),
        (
            gate(max_trials=3),
            trials(0, 3),
            "fail: 0 of 3 trials passed, which is below the minimum of 80%.",
        ),
        (
            gate("exact"),
            trials(0, 9),
            "fail: 0 of 9 trials passed, which is below the minimum of 80%.",
        ),
        (
            gate(minimum=1, min_trials=5),
            trials(1, 1),
            "fail: 1 of 2 trials passed, which is below the minimum of 100%.",
        ),
        (
            gate(minimum=1, min_trials=5),
            trials(1),
            "error: The run ended before it was decided: 1 of 1 trial passed.",
        ),
        (
            gate("baseline", (1900, 2000)),
            trials(0, 4),
            "fail: 0 of 4 trials passed, which is proved worse than the baseline's 1,900 of 2,000.",
        ),
        (
            gate("baseline", (4, 5)),
            trials(0, 4),
            "fail: 0 of 4 trials passed, which proves it below the minimum of 80%.",
        ),
        (
            gate("baseline", FAILING, {"a": 50}),
            trials(9, 7),
            "known: 9 of 16 trials passed. The baseline fails too, with 50 of 100.",
        ),
        (
            gate("baseline", FAILING, {"a": 50}, minimum=1),
            trials(1, 1),
            "error: The run ended before it was decided: 1 of 2 trials passed.",
        ),
        (
            gate("baseline", FAILING, {"a": 50}),
            trials(20, 20, failures={"b": 20}),
            "fail: 20 of 40 trials passed. The baseline fails too, but differently: 20 of "
            "these trials fail in a way that 0 of 100 did there.",
        ),
        (
            gate("baseline", FAILING, {"a": 49, "b": 1}),
            trials(20, 20, failures={"b": 20}),
            "fail: 20 of 40 trials passed. The baseline fails too, but differently: 20 of "
            "these trials fail in a way that 1 of 100 did there.",
        ),
        (
            gate("baseline", FAILING, {"a": 50}, max_trials=4),
            trials(1, 3),
            "unsure: 1 of 4 trials passed. The baseline fails too, with 50 of 100, and it is "
            "unclear whether this is worse.",
        ),
        (
            gate("baseline", FAILING, {"a": 50}, max_trials=4),
            trials(0, 4),
            "fail: 0 of 4 trials passed, which does not show it to be as good as the "
            "baseline's 50 of 100.",
        ),
        (gate("baseline", FAILING, {"a": 50}), trials(9), "pass: 9 of 9 trials passed."),
    ],
)
def test_a_case_gets_its_verdict_with_the_reason(of, counts, expected):
    assert decided(of, counts) == expected


def beside_control(outcome, counts, baseline):
    """The decision, then the verdict for a suite that excuses no known failure."""
    control = ControlRecord(commit="c", passed=3, trials=7, outcome=outcome, gate_counts=(0, 4))
    arguments = gate("baseline", baseline), counts, control
    return f"{decided(*arguments)} Or {decide_case(*arguments, allow_known=False).verdict}."


@pytest.mark.parametrize(
    ("outcome", "counts", "baseline", "expected"),
    [
        (
            "better",
            trials(8, 2),
            HEALTHY,
            "fail: 8 of 10 trials passed, and 3 of 7 on the base commit just now. That does "
            "not show this change to be as good. Or fail.",
        ),
        (
            "better",
            trials(0, 20),
            HEALTHY,
            "fail: 0 of 20 trials passed, and 3 of 7 on the base commit just now, so this "
            "change is the cause. Or fail.",
        ),
        (
            "different",
            trials(8, 2),
            HEALTHY,
            "fail: 8 of 10 trials passed, and 3 of 7 on the base commit just now. The base "
            "commit does not fail in this way. Or fail.",
        ),
        (
            "alike",
            trials(8, 2),
            HEALTHY,
            "pass: 8 of 10 trials passed, and 3 of 7 on the base commit just now. Or pass.",
        ),
        (
            "unclear",
            trials(1, 9),
            HEALTHY,
            "unsure: 1 of 10 trials passed, and 3 of 7 on the base commit just now. It is "
            "unclear whether this change is the cause. Or fail.",
        ),
        (
            "alike",
            trials(1, 9),
            (80, 100),
            "known: 1 of 10 trials passed, and 3 of 7 on the base commit just now. Both fail "
            "alike, so the model or a service has changed, or the base commit is broken. Or "
            "fail.",
        ),
        (
            "alike",
            trials(1, 9),
            (79, 100),
            "known: 1 of 10 trials passed, and 3 of 7 on the base commit just now. Both fail "
            "alike, so the cause is the base commit, the model or a service. Or fail.",
        ),
        (
            "alike",
            trials(1, 9),
            None,
            "known: 1 of 10 trials passed, and 3 of 7 on the base commit just now. Both fail "
            "alike, so the cause is the base commit, the model or a service. Or fail.",
        ),
        (
            None,
            trials(0, 9),
            HEALTHY,
            "fail: 0 of 9 trials passed, which is proved worse than the baseline's 95 of 100."
            " Or fail.",
        ),
    ],
)
def test_a_control_run_decides_who_is_blamed(outcome, counts, baseline, expected):
    assert beside_control(outcome, counts, baseline) == expected


@pytest.mark.parametrize(
    ("counts", "wanted"),
    [
        (trials(), 4),
        (trials(errors=3), 4),
        (trials(errors=4), 0),
        (trials(replay="fail"), 4),
        (trials(replay="pass"), 0),
        (trials(critical_failure=True), 0),
        (trials(unrunnable=True), 0),
        (trials(2, 2, errors=4), 3),
        (trials(2, 2, errors=5), 0),
    ],
)
def test_more_trials_are_wanted_only_while_they_could_help(counts, wanted):
    assert trials_wanted(gate(min_trials=3), counts) == wanted


def test_two_ungraded_trials_are_always_replaced():
    assert [trials_wanted(gate("quick"), trials(errors=errors)) for errors in (2, 3)] == [1, 0]


def test_a_minimum_of_one_launches_its_trials_in_batches():
    strict = gate(minimum=1, min_trials=4, max_trials=10)
    counts = [(0, 0), (1, 0), (4, 0), (8, 0), (1, 1)]
    assert [strict.needed(*each) for each in counts] == [4, 3, 4, 2, 2]


@pytest.mark.parametrize(
    ("counts", "exact_trials"),
    [
        (trials(5), None),
        (trials(4, 1), 5),
        (trials(4, errors=1), 4),
        (trials(3, errors=1), None),
        (trials(4, 1, errors=1), None),
        (trials(1, 1, errors=1), 2),
        (trials(1, 1, errors=2), None),
    ],
)
def test_saved_trials_are_held_to_their_plain_rate_unless_errors_could_change_it(
    counts, exact_trials
):
    exact = exact_trials and gate("exact", min_trials=exact_trials, max_trials=exact_trials)
    assert gate_for_saved_trials(gate(), counts) == (exact or gate())


def test_a_control_grows_in_rounds_to_forty_trials():
    assert [next_control_size(trials(n)) for n in (0, 3, 7, 38)] == [7, 7, 11, 40]


def control_boundaries(of, change, base_minimum):
    """For some sizes of control, its outcome on each number of passes, as in `boundaries`."""
    rows = (
        [control_outcome(of, change, trials(p, size - p), base_minimum) for p in range(size + 1)]
        for size in (6, 7, 10, 40)
    )
    return " ".join("".join((outcome or ".")[0] for outcome in row) for row in rows)


@pytest.mark.parametrize(
    ("of", "change", "base_minimum", "expected"),
    [
        (
            gate("baseline", HEALTHY),
            trials(0, 7),
            0.8,
            "....... .......b aa.......bb aaaaabbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb",
        ),
        (
            gate("baseline", HEALTHY),
            trials(12, 28),
            0.8,
            "....... ........ aa.......bb aaaaaaaaaaauuuuuuuubbbbbbbbbbbbbbbbbbbbbb",
        ),
        (
            gate("baseline", HEALTHY),
            trials(20, 20),
            0.5,
            "....... aaaa.... aaaaad..... aaaaaaaaaaaaaaaaaaaadddduuuuuubbbbbbbbbbb",
        ),
        (
            gate("baseline", HEALTHY),
            trials(20, 20, failures={"b": 20}),
            0.8,
            "....... dddd.... dddddd..... dddddddddddddddddddddddduuuuuubbbbbbbbbbb",
        ),
        (
            gate("baseline", FAILING, {"a": 50}),
            trials(9, 7),
            0.8,
            "....... aaaaaa.. aaaaaaaa... aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaabbbbbbbbb",
        ),
        (
            gate("baseline", FAILING, {"a": 50}),
            trials(30, 10, before_control=(9, 7)),
            0.7,
            "....... aaaaaddd aaaaaaadddd aaaaaaaaaaaaaaaaaaaaaaaaaaaadddddddddddbb",
        ),
    ],
)
def test_where_a_control_run_decides(of, change, base_minimum, expected):
    assert control_boundaries(of, change, base_minimum) == expected


def test_a_crash_is_one_way_of_failing_whatever_checks_failed_with_it():
    def trial(*failed, crash=None):
        checks = [CheckRecord(check="x", outcome="fail", fingerprint=name) for name in failed]
        checks.append(CheckRecord(check="x", outcome="pass", fingerprint="passed"))
        return TrialRecord(
            number=1, outcome="fail", trace="", seconds=1, checks=checks, crash=crash
        )

    assert ways_of_failing(trial("a", "b")) == {"a", "b"}
    assert ways_of_failing(trial("crew", "a", crash="KeyError")) == {crash_key("KeyError")}


@pytest.mark.parametrize(
    ("before", "others", "cases", "expected"),
    [
        ({"a": 50}, {}, 1, 3),
        ({"b": 10}, {}, 1, None),
        ({"a": 1, "b": 10}, {}, 1, 7),
        ({"a": 1, "b": 10}, {}, 50, 10),
        ({"a": 50, "b": 10}, {"a": 1, "c": 1, "d": 1, "e": 1, "f": 1}, 1, 9),
        ({"a": 50}, {}, 10**9, 10),
    ],
)
def test_how_many_of_twenty_trials_make_a_way_of_failing_new(before, others, cases, expected):
    assert fewest_that_are_new(before, others, cases) == expected


def fewest_that_are_new(before, others, cases):
    sizes = range(1, 21)
    return next((n for n in sizes if new_failure({**others, "b": n}, 20, before, 100, cases)), None)


def test_a_fall_is_pooled_only_if_it_is_shared_by_several_cases():
    fell, same, collapsed = (HEALTHY, (28, 40)), (HEALTHY, (38, 40)), (HEALTHY, (0, 40))
    assert pool.is_pooled_fall(iter([fell, fell]))
    assert not pool.is_pooled_fall([collapsed, same])
    assert not pool.is_pooled_fall([((95, 100), (0, 40)), ((18, 20), (9, 10))])
    assert not pool.is_pooled_fall([(HEALTHY, (9, 10))] * 2)
    assert pool.chance_of_pooled_fall([same]) == 1
    assert pool.chance_of_pooled_fall([fell] * 2) == pytest.approx(
        pool.chance_of_pooled_fall([fell]) ** 2
    )


def test_only_a_complete_control_that_is_no_better_excuses_a_pooled_fall():
    assert [pool.control_trials_for_each(cases) for cases in (2, 6, 50)] == [40, 34, 10]
    assert pool.control_excuses_fall(iter([((30, 40), (28, 40))] * 2))
    assert not pool.control_excuses_fall([((40, 40), (28, 40))] * 2)
    assert not pool.control_excuses_fall([((28, 39), (28, 40))] * 2)
    assert not pool.control_excuses_fall([((28, 40), (28, 39))] * 2)


def test_the_odds_of_a_gate_agree_with_a_sum_by_hand():
    three = gate("exact", minimum=0.6, min_trials=3, max_trials=3)
    assert gate_odds(three, 0.75) == pytest.approx((0.25**3 + 3 * 0.75 * 0.25**2, 3))
    assert [gate_odds(three, rate) for rate in (0, 1)] == [(1, 3), (0, 3)]
    assert gate_odds(gate("quick", max_trials=2), 0.75) == pytest.approx((0.25**2, 1.25))
    one = {"min_trials": 1, "max_trials": 1}
    assert chance_to_catch_halving.__wrapped__(gate("exact", **one)) == pytest.approx(0.5)
    assert chance_to_catch_halving.__wrapped__(gate("exact", (9, 10), **one)) == pytest.approx(0.55)


@pytest.mark.parametrize(
    ("check", "record", "is_irreplaceable"),
    [
        ({}, {}, True),
        ({"critical": False}, {}, False),
        ({"outcome": "pass"}, {}, False),
        ({"judged": Judgement()}, {}, False),
        ({}, {"replayed": True}, False),
        ({}, {"outcome": "fail"}, False),
    ],
)
def test_no_trial_makes_up_for_one_whose_critical_check_was_not_graded(
    check, record, is_irreplaceable
):
    checks = [CheckRecord(**{"check": "state", "outcome": "error", "critical": True, **check})]
    fields = {"number": 3, "outcome": "error", "trace": "", "seconds": 1, "checks": checks}
    why = "A critical check could not be graded in trial 3." if is_irreplaceable else None
    assert why_irreplaceable(TrialRecord(**fields | record)) == why


def test_a_known_failure_is_not_excused_while_an_unfinished_control_is_ahead():
    known, counts = gate("baseline", BROKEN, {"a": 90}), trials(0, 40)
    ahead, level = (
        ControlRecord(commit="c", passed=n, trials=7, gate_counts=(0, 4)) for n in (7, 0)
    )
    assert decided(known, counts, ahead) == (
        "error: 0 of 40 trials passed, and 7 of 7 on the base commit just now. The control run "
        "ended before it showed whether this change is the cause."
    )
    assert decide_case(known, counts, level).verdict == "known"
