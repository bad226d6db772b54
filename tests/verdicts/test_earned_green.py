"""What a change must show before it is green, and when a failure is not blamed on it."""

from pathlib import Path

import pytest

from evaluator.report.markdown import render_comment
from tests.support.nights import EXPECT, Repository

FIFTEEN_OF_TWENTY = "..1."
BAN = {"never": {"calls": "Refund"}, "critical": True}


@pytest.fixture
def repository(tmp_path, monkeypatch):
    repository = Repository(tmp_path, monkeypatch)
    repository.suite("a")
    return repository


def verdict(result, name="a"):
    return result.exit_code, result.cases[name].verdict


def comment(result):
    return render_comment(result.report)


def test_a_halving_is_caught_though_its_first_trial_passes(repository):
    repository.record(nights=7)
    result = repository.run({"a": ".1"})
    assert verdict(result) == (1, "fail")
    assert "proved worse than the baseline's 35 of 35" in result.cases["a"].reason


def test_a_green_comment_says_how_much_it_proves(repository):
    repository.suite("a", "b", "c")
    repository.record(nights=28)
    assert (
        "3 cases passed 12 of 12 live trials. Had one fallen to half its usual rate, this would "
        "have caught it 9 times in 10."
    ) in comment(repository.run())


@pytest.mark.parametrize("nights", [0, 3])
def test_one_trial_is_said_to_prove_little(repository, nights):
    if nights:
        repository.suite("a", tiers={"smoke": {"rule": "quick"}})
        repository.record(nights=nights)
    result = repository.run()
    assert (result.exit_code, result.cases["a"].trials) == (0, 1)
    assert "One passing trial proves little." in comment(result)


def test_the_headline_can_be_checked_against_the_table(repository):
    repository.suite("a", "b", "c", "d")
    said = comment(repository.run({"a": "1.."}))
    assert "5 of 6 trials passed · pass rate 75%" in said
    assert "on each case's first trial" in said


def test_a_new_case_is_held_to_its_minimum_once_there_is_a_history(repository):
    repository.record()
    repository.suite("a", "new")
    assert verdict(repository.run({"new": ".11"}), "new") == (1, "fail")


def test_a_critical_check_gets_eight_trials(repository):
    repository.suite("a", expect=[EXPECT[0], BAN])
    repository.record(nights=7)
    assert repository.run().cases["a"].trials == 8
    assert verdict(repository.run({"a": ".......2"}, base={"a": "2"})) == (1, "fail")


@pytest.mark.parametrize(("trials", "ran"), [(10, 10), ({"min": 60}, 60), ({"max": 2}, 2)])
def test_a_case_sets_its_own_trials_and_keeps_its_baseline(repository, trials, ran):
    repository.record(nights=7)
    repository.suite({"name": "a", "trials": trials})
    case = repository.run().cases["a"]
    assert (case.verdict, case.trials, case.baseline.status) == ("pass", ran, "steady")


@pytest.mark.parametrize("nights", [0, 7])
def test_no_passes_in_a_low_maximum_is_not_green(repository, nights):
    repository.suite("a", tiers={"smoke": {"trials": {"max": 3}}})
    if nights:
        repository.record(nights=nights)
    result = repository.run({"a": "1"})
    assert (*verdict(result), result.cases["a"].trials) == (1, "fail", 3)


@pytest.mark.parametrize("smoke", [{}, {"rule": "quick"}, {"trials": {"max": 7}}])
def test_a_case_at_64_percent_that_falls_to_zero_is_red(repository, smoke):
    repository.suite("a", tiers={"smoke": smoke})
    repository.record({"a": "1..1.1..1.."}, nights=3)
    assert verdict(repository.run({"a": "1"})) == (1, "fail")


@pytest.mark.parametrize("healthy_nights_since", [0, 1])
def test_one_bad_night_excuses_nothing(repository, healthy_nights_since):
    repository.record({"a": FIFTEEN_OF_TWENTY}, nights=4, until=3)
    repository.record({"a": "1"}, until=2)
    if healthy_nights_since:
        repository.record({"a": FIFTEEN_OF_TWENTY})
    assert verdict(repository.run({"a": "1"})) == (1, "fail")


@pytest.mark.parametrize(
    ("now", "expected"), [("1", (1, "fail")), ("N", (1, "fail")), ("C", (0, "known"))]
)
def test_a_crash_at_night_excuses_only_that_crash(repository, now, expected):
    repository.record({"a": "C"}, nights=3)
    assert verdict(repository.run({"a": now})) == expected
    assert verdict(repository.run({"a": now}, base={"a": "C"})) == expected


@pytest.mark.parametrize("base", [None, {"a": "1"}])
def test_a_suite_can_refuse_known_failures(repository, base):
    repository.suite("a", allow_known_failures=False)
    repository.record({"a": "1"}, nights=3)
    assert verdict(repository.run({"a": "1"}, base=base)) == (1, "fail")


def test_a_failure_that_the_base_commit_shares_is_not_blamed_on_the_change(repository):
    repository.record(nights=7)
    result = repository.run({"a": "1"}, base={"a": "1"}, prompt="v2")
    assert verdict(result) == (0, "known")
    assert "the model or a service has changed" in comment(result)
    assert "Triage's prompt" not in comment(result)
    assert "| 0/11 (0–26%) | 35/35 | 0/11 |" in comment(result)


def test_passes_that_began_from_a_recording_do_not_hide_harm_beside_a_control_run(repository):
    repository.record(nights=28)
    change, base = "p1" * 8 + "111111111." * 4, {"a": "1.1"}
    reused = repository.run({"a": change}, base=base)
    assert verdict(reused) == (1, "fail")
    assert "began from last night's recording are left out" in reused.cases["a"].reason
    assert repository.run({"a": change.replace("p", ".")}, base=base).exit_code == 0


def test_a_fall_across_cases_is_not_excused_by_passes_that_began_from_a_recording(repository):
    names = [f"case {number}" for number in range(12)]
    repository.suite(*names)
    repository.record(nights=7)
    base = dict.fromkeys(names, "1....")

    def exit_code(start):
        change = dict.fromkeys(names, f"{start}1{start * 7}" + "..1" * 20)
        return repository.run(change, base=base).exit_code

    assert (exit_code("p"), exit_code(".")) == (1, 0)


def test_a_known_failure_is_blamed_if_the_base_commit_passes_now(repository):
    repository.record({"a": "1"}, nights=3)
    assert verdict(repository.run({"a": "1"})) == (0, "known")
    result = repository.run({"a": "1"}, base={})
    assert verdict(result) == (1, "fail")
    assert "this change is the cause" in result.cases["a"].reason


@pytest.mark.parametrize("base", ["1.", "2", "e"], ids=["less bad", "another check", "an outage"])
def test_a_base_commit_that_does_not_fail_alike_excuses_nothing(repository, base):
    repository.record(nights=7)
    assert verdict(repository.run({"a": "1"}, base={"a": base})) == (1, "fail")


def test_a_small_fall_across_the_changed_cases_is_red_unless_the_base_commit_shares_it(repository):
    names = [f"case {number}" for number in range(12)]
    repository.suite(*names)
    repository.record(nights=7)
    slipping = dict.fromkeys(names, ".1.....")

    alone, blamed = repository.run(slipping), repository.run(slipping, base={})
    shared = repository.run(slipping, base=slipping)

    assert [each.exit_code for each in (alone, blamed, shared)] == [1, 1, 0]
    assert blamed.report.verdicts == {"pass": 12}
    assert "The base commit did no better just now" in comment(shared)


@pytest.mark.parametrize(
    ("night", "prompt", "status"),
    [("1", "v1", "recovered"), ("C", "v2", "recovered"), ("1", "v2", "fixed")],
)
def test_a_service_that_recovers_is_not_a_fix(repository, night, prompt, status):
    repository.record({"a": night}, nights=2)
    assert repository.run(prompt=prompt).cases["a"].baseline.status == status


def test_a_night_uses_the_baseline_to_catch_what_its_minimum_would_accept(repository):
    late_fall = ".1......" + "1" * 40
    assert repository.run({"a": late_fall}, "--tier", "nightly").exit_code == 0
    repository.record(nights=14)
    assert repository.run({"a": late_fall}, "--tier", "nightly").exit_code == 1


def test_cases_that_were_not_evaluated_block(repository):
    result = repository.run({"a": "e"})
    assert (*verdict(result), result.cases["a"].blocking) == (3, "error", True)
    assert "<failure" not in Path(".crewgate/junit.xml").read_text()


@pytest.mark.parametrize(
    ("minimum", "now", "base"),
    [(1, "1" + "." * 39, "."), (0.95, "1...", "."), (1, "1...", "1" + "." * 39)],
)
def test_a_control_run_does_not_excuse_a_fall_of_less_than_half(repository, minimum, now, base):
    repository.suite("a", min_pass_rate=minimum)
    repository.record(nights=2)
    assert verdict(repository.run({"a": now}, base={"a": base})) == (1, "fail")
    assert verdict(repository.run({"a": now}, base={"a": now})) == (0, "known")


def test_a_known_failure_is_not_excused_while_an_unfinished_control_passes(repository):
    repository.record({"a": "1"}, nights=3)
    result = repository.run({"a": "1"}, base={"a": "....." + "e" * 40})
    assert verdict(result) == (3, "error")
    assert "5 of 5 on the base commit just now. The control run ended" in result.cases["a"].reason


def test_no_odds_are_claimed_for_a_case_whose_failure_would_not_block(repository):
    Path("rows.csv").write_text("name\nx\ny\n")
    quarantined = {"name": "a", "quarantine": {"until": "2999-01-01", "reason": "Flaky"}}
    rows = {"name": "row {name}", "dataset": "rows.csv"}
    repository.suite(quarantined, rows | {"min_rows_passing": 0.5})
    said = comment(repository.run())
    assert "3 of them could have failed without blocking" in said
    assert "fallen to" not in said

    repository.suite(quarantined, rows | {"min_rows_passing": 0.6})
    said = comment(repository.run())
    assert "1 of them could have failed without blocking" in said
    assert "Had one of the others fallen to" in said


def test_settings_that_loosen_the_gate_are_listed_as_weakening_the_suite(repository):
    repository.record()
    repository.suite(
        {"name": "a", "trials": {"max": 1}, "allow_crashes": True},
        volatile=["refund .+"],
        sandbox={"ignore_pins": True, "released_before": "2025-06-01", "written_for_crewai": "0.5"},
        tiers={"smoke": {"rule": "quick"}},
    )
    assert [
        each.partition(": 1 case")[0] for each in repository.run().report.baseline.weakened
    ] == [
        "Setting added (allow_crashes: true)",
        "Setting added (volatile: refund .+)",
        "Setting added (sandbox.ignore_pins: true)",
        "Setting added (sandbox.released_before: 2025-06-01)",
        "Setting added (sandbox.written_for_crewai: 0.5)",
        "Setting added (tiers.smoke.rule: quick)",
        "Most trials in smoke lowered from 40 to 1",
        "Most trials in nightly lowered from 50 to 1",
    ]


def test_a_host_that_is_no_longer_blocked_or_recorded_is_listed_as_weakening_the_suite(repository):
    before = {"*.shop.example": "block", "pay.example": "record", "ads.example": "block"}
    repository.suite({"name": "a"}, hosts=before)
    repository.record()
    after = {"*.shop.example": "block", "api.shop.example": "record", "ADS.example.": "block"}
    repository.suite({"name": "a"}, hosts=after, allow_blind_spots=["unseen_traffic"])
    assert [
        each.partition(": 1 case")[0] for each in repository.run().report.baseline.weakened
    ] == [
        "Setting added (allow_blind_spots: unseen_traffic)",
        'Host "pay.example" loosened from record to live',
        'Host "api.shop.example" loosened from block to record',
    ]


def test_a_base_commit_is_counted_in_a_dry_run_and_never_ignored_in_silence(repository):
    said = repository.run({}, "--base", "main", "--dry-run").output
    assert "up to 40 trials on the base commit" in said
    night = repository.run({}, "--base", "main", "--tier", "nightly")
    assert "--base was not used" in comment(night)
