from pathlib import Path

import pytest

from tests.support.nights import EXPECT, PROMPT


def standing(result):
    return {name: (case.verdict, case.baseline.status) for name, case in result.cases.items()}


def page():
    return Path(".crewgate/summary.md").read_text()


def test_each_case_is_set_beside_the_default_branch(repository):
    repository.record({"b": "1", "c": "1"}, nights=2)
    repository.suite("a", "b", "c", "d")
    result = repository.run({"a": "1", "b": "1"}, cost=0.0015, prompt="v2")
    assert standing(result) == {
        "a": ("fail", "new failure"),
        "b": ("known", "known failure"),
        "c": ("pass", "fixed"),
        "d": ("pass", "new case"),
    }
    assert result.exit_code == 1
    assert "| a | 0/5 (0–43%) | 10/10 | 80% | ❌ new failure | regression |" in page()
    assert 'Fixed: "c".' in page()
    assert "A trial costs $0.0015 (+50%) and takes 2.0 s (+0%)." in page()


def test_a_known_failure_does_not_block_but_the_night_stays_red(repository):
    assert repository.record({"a": "1"}, nights=2).exit_code == 1
    assert repository.run({"a": "1"}).exit_code == 0
    assert "<failure" not in Path(".crewgate/junit.xml").read_text()
    for words in (["--tier", "nightly"], ["--write-history"]):
        assert standing(repository.run({"a": "1"}, *words))["a"] == ("fail", "still failing")


@pytest.mark.parametrize(
    ("before", "after", "said"),
    [("1", "b", "5 of these trials fail in a way that 0 of 15 did"), ("1...", "1", "proved worse")],
)
def test_a_known_failure_blocks_when_it_is_made_worse(repository, before, after, said):
    repository.record({"a": before}, nights=3)
    result = repository.run({"a": after})
    assert (result.exit_code, standing(result)["a"]) == (1, ("fail", "worse"))
    assert said in result.cases["a"].reason


def test_a_case_just_below_its_minimum_all_week_is_not_a_new_failure(repository):
    assert repository.record({"a": "1..1...1...."}, nights=2).cases["a"].verdict == "pass"
    assert standing(repository.run({"a": "1.."}))["a"] == ("known", "known failure")


def test_raising_a_minimum_out_of_reach_is_a_new_failure(repository):
    repository.suite("a", min_pass_rate=0.2)
    repository.record({"a": "11."}, nights=3)
    repository.suite("a")
    assert standing(repository.run({"a": "11."}))["a"] == ("fail", "new failure")


def test_a_failing_replay_is_not_excused_by_a_shaky_baseline(repository):
    assert repository.record({"a": "1..1...1...."}, nights=2).cases["a"].verdict == "pass"
    result = repository.run({"a": "r"})
    assert (result.exit_code, standing(result)["a"]) == (1, ("fail", "new failure"))
    assert "| a | replay failed |" in page()


def test_a_trial_that_was_replayed_in_part_is_no_saving(repository):
    repository.record()
    baseline = repository.run(dict.fromkeys("abc", "p"), cost=0.0001).report.baseline
    assert (baseline.cost_usd, baseline.seconds) == (None, None)


def test_a_critical_check_is_never_excused(repository):
    repository.suite("a", expect=[EXPECT[0] | {"critical": True}])
    repository.record({"a": "1"})
    assert repository.run({"a": "1"}).exit_code == 1


def test_one_old_failure_does_not_excuse_a_case_that_must_always_pass(repository):
    repository.suite("a", min_pass_rate=1)
    repository.record({"a": "1...."}, until=2)
    repository.record()
    assert repository.run({"a": "1"}).exit_code == 1


@pytest.mark.parametrize(
    ("week", "last", "nights", "exit_code"), [(".", "1", 1, 1), (".", "1", 2, 0), ("1", ".", 1, 1)]
)
def test_two_bad_nights_or_one_good_one_outweigh_the_week(
    repository, week, last, nights, exit_code
):
    repository.record({"a": week}, nights=6, until=3)
    repository.record({"a": last}, nights=nights)
    assert repository.run({"a": "1"}).exit_code == exit_code


@pytest.mark.parametrize("edit", [{"inputs": {"x": 1}}, {"expect": [{"calls": "Other"}]}])
def test_results_from_before_a_case_changed_are_not_its_baseline(repository, edit):
    repository.record({"a": "1"})
    repository.suite({"name": "a", **edit}, "b", "c")
    assert standing(repository.run({"a": "1"}))["a"] == ("fail", "changed case")


def test_a_check_that_fails_only_at_night_excuses_nothing_in_smoke(repository):
    repository.suite("a", expect=[EXPECT[0], EXPECT[1] | {"tiers": ["nightly"]}])
    repository.record({"a": "2"})
    assert standing(repository.run({"a": "1"}))["a"] == ("fail", "new failure")


def test_a_lucky_pass_is_not_called_a_fix(repository):
    repository.suite("a", tiers={"smoke": {"rule": "quick"}})
    repository.record({"a": "11."})
    assert standing(repository.run())["a"] == ("pass", "steady")


def test_known_rows_use_up_a_datasets_allowance(repository):
    Path("rows.csv").write_text("id\n" + "".join(f"r{n}\n" for n in range(10)))
    repository.suite({"dataset": "rows.csv", "name": "{id}", "min_rows_passing": 0.8})
    assert repository.record({"r0": "1", "r1": "1"}, until=8).exit_code == 0
    assert repository.run({"r0": "1", "r1": "1"}).exit_code == 0
    result = repository.run({"r0": "1", "r1": "1", "r2": "1"})
    assert [name for name, case in result.cases.items() if case.blocking] == ["r2"]
    three = dict.fromkeys(["r0", "r1", "r2"], "1")
    repository.record(three, nights=7, until=0)
    assert repository.run(three).exit_code == 0
    assert "7 of 10 rows passed, and 80% must. The rest are known failures." in page()


def test_a_broad_drop_keeps_nights_red_and_is_not_blamed_on_pull_requests(repository):
    names = [f"case {number}" for number in range(12)]
    repository.suite(*names, tiers={"smoke": {"rule": "quick"}})
    repository.record(nights=3, until=10)
    slipping = dict.fromkeys(names, "1" + "." * 49)
    assert repository.run(slipping).exit_code == 1
    assert "The pass rate dropped across the suite" in page()
    assert "<failure" in Path(".crewgate/junit.xml").read_text()
    ninth = repository.record(slipping, nights=9, prompt="v2")
    assert (ninth.exit_code, ninth.report.verdicts) == (1, {"pass": 12})
    assert "from 100% to 80%" in page()
    assert ninth.report.baseline.changes == [PROMPT]
    assert repository.run(dict.fromkeys(names[:4], "1..")).exit_code == 0


@pytest.mark.parametrize(
    ("crew", "said"),
    [
        ({}, "No prompt, tool, task, model or framework version differs"),
        ({"prompt": "v2"}, "Changed since the baseline: Triage's prompt."),
        ({"model": "gpt-5"}, "the provider's model (gpt-4o-mini-2024-07-18 to gpt-5)"),
    ],
)
def test_a_regression_says_what_changed(repository, crew, said):
    repository.record()
    assert said in repository.run({"a": "1"}, **crew).output
    assert said in page()


def test_a_weakened_suite_is_listed(repository):
    function = Path("checks.py")
    function.write_text("def sound(trace):\n    return bool(trace)\n")
    python = {"name": "e", "expect": [{"python": "checks.py:sound"}]}
    own = [{"output": {"contains": "x"}}, {"calls": "T", "critical": True}, {"route": ["A"]}]
    repository.suite("a", "b", {"name": "c", "expect": own}, "d", python)
    repository.record()
    function.write_text("def sound(trace):\n    return trace is not None\n")
    own = [{"output": {"contains": "y"}}, {"calls": "T", "tiers": ["nightly"]}]
    cases = [{"name": "b", "min_pass_rate": 0.5}, {"name": "c", "expect": own}]
    repository.suite(*cases, {"name": "d", "min_pass_rate": 0.9}, python)
    weakened = repository.run().report.baseline.weakened
    assert [(line.split(" (")[0].split(":")[0], line[-3]) for line in weakened] == [
        ("Removed", "a"),
        ("Minimum lowered from 80% to 50%", "b"),
        ("Check changed", "c"),
        ("Check no longer critical", "c"),
        ("Check no longer run in smoke", "c"),
        ("Check removed", "c"),
        ("Check's function changed", "e"),
    ]
    assert 'Removed: 1 case, "a".' in page()


def test_a_filter_weakens_nothing(repository):
    repository.record()
    assert repository.run({}, "--case", "a").report.baseline.weakened == []


def test_a_report_can_be_the_baseline_even_of_the_run_that_replaces_it(repository):
    assert repository.run({"a": "1"}).exit_code == 1
    result = repository.run({"a": "1"}, "--baseline", ".crewgate/report.json")
    assert (result.exit_code, result.cases["a"].verdict) == (0, "known")


def test_an_unreadable_baseline_leaves_the_minimums(repository):
    result = repository.run({"a": "1"}, "--baseline", "gone.json")
    assert result.exit_code == 1
    assert "There is no report at gone.json" in page()


def test_drift_is_found_by_case_and_for_the_suite(repository):
    repository.record(nights=14, until=8)
    assert repository.run().report.drift is None
    repository.record({"a": "1.1" + "." * 47}, nights=7)
    report = repository.run().report
    assert (report.verdict, list(report.drift.cases)) == ("pass", ["a"])
    assert report.drift.suite.after == pytest.approx(2.6 / 3)
    assert '"a" fell in the last week, from 100% to 60%' in page()
    assert "`██████████████▄▄▄▄▄▄▄` 100% on" in page()


def test_confirmation_trials_do_not_move_the_trend(repository):
    night = repository.record({"a": "1...." + "1" * 45})
    assert night.cases["a"].pass_rate.rate < 0.5
    assert night.report.trend[0].pass_rate == pytest.approx(2.8 / 3, abs=1e-4)
