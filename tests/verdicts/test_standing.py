"""The pure functions that decide a run from its cases, and set it beside earlier runs."""

from datetime import UTC, datetime, timedelta

import pytest

from evaluator.history.archive import History
from evaluator.history.records import run_record_of, suite_record_of
from evaluator.history.trigger import Trigger
from evaluator.report.model import (
    CaseOutline,
    CaseReport,
    CheckOutline,
    CheckRecord,
    ControlRecord,
    FailureSummary,
    GateRecord,
    Report,
    RunBaseline,
    RunPolicy,
    TrialRecord,
    UsageTotals,
)
from evaluator.verdicts.reference import case_history, without_run
from evaluator.verdicts.review import reviewed
from evaluator.verdicts.run import settled, with_rates

GOOD, HALF, BAD = "." * 10, ".a" * 5, "a" * 10
CHANGE, NIGHT = Trigger(proposal=True), Trigger(default_branch=True, scheduled=True)
CRITICAL = [FailureSummary(check="never", message="", critical=True)]
POOLED = GateRecord(rule="baseline", min_trials=1, max_trials=40, baseline=(95, 100))


def case(name, trials=GOOD, verdict=None, *, prompt="v1", cost=1, outline=None, **fields):
    """In `trials`, a dot passes, `a` and `b` fail those checks, `C` crashes and `e` is an error."""
    records = [_trial(number, step, cost) for number, step in enumerate(trials, 1)]
    checks = [CheckOutline(check="calls", claim=c, fingerprint=c, tiers=["t"]) for c in "ab"]
    graded = len(trials) - trials.count("e")
    return CaseReport(
        name=name,
        verdict=verdict or ("pass" if trials.count(".") >= 0.8 * graded else "fail"),
        passed=trials.count("."),
        trials=graded,
        records=records,
        fingerprints={"the prompt": prompt},
        outline=CaseOutline(**{"inputs_fingerprint": "i", "checks": checks, **(outline or {})}),
        **fields,
    )


def _trial(number, step, cost):
    failed = {"C": "crew"}.get(step, step)
    checks = [
        CheckRecord(
            check="calls",
            layer=layer,
            fingerprint=name,
            outcome="fail" if name == failed else "pass",
        )
        for name, layer in (("a", "spans"), ("b", "output"), ("crew", None))
    ]
    return TrialRecord(
        number=number,
        outcome={".": "pass", "e": "error"}.get(step, "fail"),
        trace="",
        seconds=2 * (cost or 1),
        usage=UsageTotals(cost_usd=cost, replayed_calls=int(cost == 0)),
        checks=checks,
        crash="KeyError" if step == "C" else None,
    )


def report(*cases, policy=None, **fields):
    policy = RunPolicy(**{"min_trials": 10, **(policy or {})})
    return settled(Report(tier="t", verdict="error", cases=list(cases), policy=policy, **fields))


def history(*nights):
    """A night is a report, or the trials of its one case, which is called x."""
    reports = [report(case("x", night)) if isinstance(night, str) else night for night in nights]
    runs = [
        run_record_of(each, run=number, night=True).model_copy(
            update={
                "at": datetime.now(UTC) - timedelta(days=len(reports) + 1 - number),
                "commit": f"c{number}",
            }
        )
        for number, each in enumerate(reports, 1)
    ]
    return History(runs=runs, suite=suite_record_of(reports[-1]))


@pytest.mark.parametrize(
    ("verdicts", "options", "expected"),
    [
        ("pass unsure known skipped", {}, "pass"),
        ("pass unsure", {"policy": {"unsure": "fail"}}, "fail"),
        ("pass error", {}, "error"),
        ("fail error", {"problem": "Cut short."}, "fail"),
        ("pass", {"problem": "Cut short."}, "error"),
        ("pass", {"baseline": RunBaseline(runs=1, dropped=True)}, "fail"),
        ("pass", {"baseline": RunBaseline(runs=1)}, "pass"),
    ],
)
def test_a_run_takes_the_worst_verdict_that_blocks(verdicts, options, expected):
    assert report(*(case(v, "", v) for v in verdicts.split()), **options).verdict == expected


def row(verdict, minimum=0.5, **fields):
    return case(
        "row",
        "",
        verdict,
        outline={"min_rows_passing": minimum},
        **{"dataset": "d", "line": 7, **fields},
    )


@pytest.mark.parametrize(
    ("rows", "verdict", "blocking"),
    [
        ([row("pass"), row("fail")], "pass", [False, False]),
        ([row("pass"), row("fail", failures=CRITICAL)], "fail", [False, True]),
        ([row("pass"), row("fail"), row("known")], "fail", [False, True, False]),
        ([row("pass"), row("unsure"), row("unsure")], "fail", [False, True, True]),
        ([row("error"), row("fail")], "error", [True, False]),
        ([row("skipped"), row("fail")], "fail", [False, True]),
        ([row("pass", quarantined=True), row("fail")], "fail", [False, True]),
        ([row("pass", line=9), row("fail")], "fail", [False, True]),
        ([row("pass", None), row("fail", None)], "fail", [False, True]),
        ([row("pass", dataset=None), row("fail", dataset=None)], "fail", [False, True]),
    ],
)
def test_a_datasets_failing_rows_block_only_when_too_few_pass(rows, verdict, blocking):
    decided = report(*rows)
    assert (decided.verdict, [each.blocking for each in decided.cases]) == (verdict, blocking)


def test_a_dataset_is_summarised():
    [dataset] = report(row("pass"), row("pass"), row("fail")).datasets
    expected = {
        "name": "d",
        "verdict": "pass",
        "rows": 3,
        "rows_passing": 2,
        "min_rows_passing": 0.5,
        "line": 7,
    }
    assert dataset.model_dump() == expected


def critical_in(tier):
    return {
        "checks": [
            CheckOutline(check="never", claim="", fingerprint="n", critical=True, tiers=[tier])
        ]
    }


@pytest.mark.parametrize(
    ("verdict", "fields", "other", "blocks"),
    [
        ("fail", {}, "skipped", False),
        ("fail", {"failures": CRITICAL}, "pass", True),
        ("error", {}, "pass", False),
        ("error", {}, "skipped", True),
        ("error", {}, "error", True),
        ("error", {"outline": critical_in("t")}, "pass", True),
        ("error", {"outline": critical_in("other")}, "pass", False),
    ],
)
def test_a_quarantine_excuses_neither_a_critical_check_nor_a_run_that_checked_nothing(
    verdict, fields, other, blocks
):
    decided = report(case("x", "", verdict, quarantined=True, **fields), case("y", "", other))
    assert decided.cases[0].blocking is blocks


@pytest.mark.parametrize(
    ("nights", "now", "is_ready"),
    [
        ([BAD, *["........aa"] * 7], case("x", quarantined=True), True),
        ([GOOD] * 6, case("x", quarantined=True), False),
        ([HALF, *[GOOD] * 6], case("x", quarantined=True), False),
        ([report(case("x", HALF, "pass"))] * 7, case("x", quarantined=True), False),
        ([GOOD] * 7, case("x", BAD, quarantined=True), False),
        ([GOOD] * 7, case("x"), False),
    ],
)
def test_a_quarantined_case_is_ready_for_release_after_seven_good_nights(nights, now, is_ready):
    assert reviewed(report(now), history(*nights), CHANGE).cases[0].ready_for_release is is_ready


def test_the_runs_rates_use_only_the_trials_that_every_case_gets():
    cases = case("x", "e.a...."), case("y", ".."), case("z", "e")
    rated = with_rates(report(*cases, policy={"min_trials": 2}))
    assert (rated.pass_rate.rate, rated.pass_k) == (0.75, {1: 0.75, 2: 0.5})
    assert {layer: each.rate for layer, each in rated.layers.items()} == {
        "spans": 0.75,
        "output": 1,
    }
    assert with_rates(report(case("z", "e"))).pass_rate is None


def control(outcome, passed=0, trials=40):
    return ControlRecord(
        commit="c", passed=passed, trials=trials, outcome=outcome, gate_counts=(0, 4)
    )


def standing(nights, now, trigger):
    baseline = reviewed(report(now), history(*nights), trigger).cases[0].baseline
    return f"{baseline.status}, {baseline.passed} of {baseline.trials}, {baseline.changes}"


KNOWN = GateRecord(rule="baseline", min_trials=1, max_trials=40, known_failures={"a": 1})
EDITED = {"prompt": "v2"}


@pytest.mark.parametrize(
    ("nights", "now", "trigger", "expected"),
    [
        ([GOOD] * 3, case("x", **EDITED), CHANGE, "steady, 30 of 30, None"),
        ([GOOD] * 3, case("x", BAD, **EDITED), CHANGE, "new failure, 30 of 30, ['the prompt']"),
        ([GOOD] * 3, case("x", HALF, "unsure"), CHANGE, "steady, 30 of 30, None"),
        ([GOOD] * 3, case("x", BAD, quarantined=True), CHANGE, "new failure, 30 of 30, []"),
        ([GOOD] * 3, case("y"), CHANGE, "new case, 0 of 0, None"),
        (
            [GOOD] * 3,
            case("x", outline={"inputs_fingerprint": "other"}),
            CHANGE,
            "changed case, 0 of 0, None",
        ),
        ([report(case("x", "e", "error"))], case("x"), CHANGE, "no results, 0 of 0, None"),
        ([HALF] * 3, case("x", HALF, "known", **EDITED), CHANGE, "known failure, 15 of 30, None"),
        ([HALF] * 3, case("x", HALF, **EDITED), CHANGE, "still failing, 15 of 30, None"),
        ([HALF] * 3, case("x", HALF, **EDITED), NIGHT, "still failing, 15 of 30, ['the prompt']"),
        ([HALF] * 3, case("x", ".b" * 5), NIGHT, "worse, 15 of 30, []"),
        ([HALF] * 3, case("x", BAD * 2, **EDITED), NIGHT, "worse, 15 of 30, ['the prompt']"),
        ([HALF] * 3, case("x", HALF, gate=KNOWN), CHANGE, "worse, 15 of 30, []"),
        (
            [HALF] * 3,
            case("x", HALF, gate=KNOWN, failures=CRITICAL),
            CHANGE,
            "still failing, 15 of 30, None",
        ),
        ([HALF] * 3, case("x", HALF, gate=POOLED), CHANGE, "still failing, 15 of 30, None"),
        ([HALF] * 3, case("x", HALF, control=control("better")), CHANGE, "worse, 15 of 30, []"),
        ([HALF] * 3, case("x", HALF, control=control("different")), CHANGE, "worse, 15 of 30, []"),
        (
            [HALF] * 3,
            case("x", HALF, control=control("alike")),
            CHANGE,
            "still failing, 15 of 30, None",
        ),
        ([HALF] * 3, case("x", "", "fail"), CHANGE, "new failure, 15 of 30, []"),
        ([*[GOOD] * 3, BAD], case("x", BAD), CHANGE, "new failure, 30 of 30, []"),
        ([*[GOOD] * 3, BAD], case("x", BAD), NIGHT, "still failing, 0 of 10, []"),
        ([*[GOOD] * 3, BAD, BAD], case("x", BAD), CHANGE, "still failing, 0 of 20, None"),
        (
            [GOOD, GOOD, *[report(case("x", BAD, **EDITED))] * 2],
            case("x", BAD, **EDITED),
            NIGHT,
            "still failing, 0 of 20, ['the prompt']",
        ),
        ([BAD] * 2, case("x", **EDITED), CHANGE, "fixed, 0 of 20, None"),
        ([BAD] * 2, case("x"), CHANGE, "recovered, 0 of 20, None"),
        ([BAD] * 2, case("x"), NIGHT, "fixed, 0 of 20, None"),
        ([BAD] * 2, case("x", ""), NIGHT, "steady, 0 of 20, None"),
        (["C" * 10] * 2, case("x", **EDITED), CHANGE, "recovered, 0 of 20, None"),
        (["Ca" * 5] * 2, case("x", **EDITED), CHANGE, "fixed, 0 of 20, None"),
        ([HALF] * 3, case("x", "."), NIGHT, "steady, 15 of 30, None"),
    ],
)
def test_how_a_case_stands_against_its_history(nights, now, trigger, expected):
    assert standing(nights, now, trigger) == expected


def three(trials, **fields):
    return [case(name, trials, "pass", **fields) for name in "xyz"]


def comparison(now, trigger, policy):
    past = history(*[report(*three(GOOD * 2))] * 3)
    run = reviewed(report(*now, policy=policy), past, trigger)
    found, paired = run.baseline, run.baseline.paired
    fall = paired and f"{paired.before:.2f} to {paired.after:.2f} p={paired.p_value:.1g} "
    fall = paired and fall + "".join(paired.cases)
    flags = [name for name in ("dropped", "base_dropped_too") if getattr(found, name)]
    return f"{run.verdict}, {fall}, {flags}, {found.changes}"


FALLEN = "...a" * 10


@pytest.mark.parametrize(
    ("now", "trigger", "policy", "expected"),
    [
        (three(GOOD), NIGHT, {}, "pass, 1.00 to 1.00 p=1 , [], None"),
        (three("." * 9 + "a"), NIGHT, {}, "pass, 1.00 to 0.90 p=0.02 xyz, [], None"),
        (
            three(HALF, **EDITED),
            NIGHT,
            {},
            "fail, 1.00 to 0.50 p=6e-11 xyz, ['dropped'], ['the prompt']",
        ),
        (
            [*three(HALF)[:2], case("z", BAD)],
            NIGHT,
            {},
            "fail, 1.00 to 0.50 p=1e-07 xy, ['dropped'], []",
        ),
        (
            [case("x", BAD, "pass"), *three(GOOD)[1:]],
            NIGHT,
            {},
            "pass, 1.00 to 0.67 p=1e-09 x, [], None",
        ),
        (three(HALF, quarantined=True), NIGHT, {}, "pass, None, [], None"),
        (
            three(FALLEN, gate=POOLED, **EDITED),
            CHANGE,
            {},
            "fail, 1.00 to 0.75 p=1e-12 xyz, ['dropped'], ['the prompt']",
        ),
        (three(GOOD, gate=POOLED), CHANGE, {}, "pass, 1.00 to 1.00 p=1 , [], None"),
        (
            three(FALLEN, gate=POOLED, control=control(None, 30)),
            CHANGE,
            {},
            "pass, 1.00 to 0.75 p=1e-12 xyz, ['base_dropped_too'], None",
        ),
        (
            three(FALLEN, gate=POOLED, control=control(None, 40)),
            CHANGE,
            {},
            "fail, 1.00 to 0.75 p=1e-12 xyz, ['dropped'], []",
        ),
        (
            three(FALLEN, gate=POOLED, control=control(None, 30)),
            CHANGE,
            {"allow_known": False},
            "fail, 1.00 to 0.75 p=1e-12 xyz, ['dropped'], []",
        ),
    ],
)
def test_a_broad_drop_turns_the_run_red_unless_the_base_commit_shares_it(
    now, trigger, policy, expected
):
    assert comparison(now, trigger, policy) == expected


def test_a_run_is_given_its_baselines_cost_time_notes_and_trend():
    past = history(*(report(*three(GOOD, cost=cost)) for cost in (1, 2, 6)))
    now = report(case("x", cost=4), case("y", cost=0), case("z", "", cost=9), notes=["Ours."])
    run = reviewed(now, History(runs=past.runs, notes=["Theirs."]), NIGHT)
    assert (run.baseline.runs, run.baseline.commit, run.baseline.weakened) == (3, "c3", [])
    assert run.baseline.cost_usd.model_dump() == {"before": 3, "after": 4}
    assert run.baseline.seconds.model_dump() == {"before": 6, "after": 8}
    assert (run.notes, len(run.trend)) == (["Theirs.", "Ours."], 4)
    assert len(reviewed(now, past, CHANGE).trend) == 3
    assert reviewed(report(case("x", cost=None)), past, CHANGE).baseline.cost_usd is None
    assert reviewed(now, History(), CHANGE).baseline is None


def test_a_case_that_was_removed_weakens_the_suite():
    [weakened] = reviewed(
        report(*three(GOOD)[1:]), history(report(*three(GOOD))), CHANGE
    ).baseline.weakened
    assert "x" in weakened


def test_an_earlier_attempt_at_the_same_job_is_not_its_baseline():
    past = history(GOOD, GOOD)
    assert [
        [r.run for r in without_run(past, *job).runs] for job in ((2, "t"), (2, "u"), (0, "t"))
    ] == [[1], [1, 2], [1, 2]]
    assert reviewed(report(case("x")), past, Trigger(run=2)).baseline.commit == "c1"


@pytest.mark.parametrize(
    ("nights", "for_a_change", "for_a_night"),
    [("..D.", [1, 2, 4], [1, 2, 4]), ("D.D", [2], [2]), ("D..DD", [4, 5], [2, 3])],
)
def test_a_lasting_drop_is_the_baseline_for_changes_but_not_for_nights(
    nights, for_a_change, for_a_night
):
    drop = report(case("x"), baseline=RunBaseline(runs=1, dropped=True))
    past = history(*(drop if night == "D" else GOOD for night in nights))
    now = run_record_of(report(case("x"))).cases["x"]
    for is_change, expected in ((True, for_a_change), (False, for_a_night)):
        found = case_history("x", now, 0.8, past, is_change=is_change)
        assert [run.run for run in found.runs] == expected
        assert found.tally(is_change=is_change) == (10 * len(expected),) * 2


def test_raising_a_minimum_does_not_make_a_failure_known():
    past, now = history(*["........ab"] * 4), run_record_of(report(case("x"))).cases["x"]
    assert case_history("x", now, 0.9, past, is_change=True).known_failures is None
    unknown_suite = History(runs=past.runs)
    assert case_history("x", now, 0.9, unknown_suite, is_change=True).known_failures == (
        ("a", 4),
        ("b", 4),
    )
