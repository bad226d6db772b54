from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import pytest

from evaluator.errors import BadSuite
from evaluator.suite import read_suite
from tests.support.nights import EXPECT

CRITICAL = [{"calls": "Refund", "critical": True}]


def day(days):
    return datetime.now(UTC).date() + timedelta(days=days)


def quarantined(name="a", days=30, **more):
    return {"name": name, "quarantine": {"until": day(days), "reason": "It wavers."}, **more}


def page():
    return Path(".crewgate/summary.md").read_text()


def test_a_quarantined_case_is_measured_and_shown_but_does_not_block(repository):
    repository.suite(quarantined(days=0), "b")
    result = repository.run({"a": "1"})
    case = result.cases["a"]
    assert (result.exit_code, case.verdict, case.blocking, case.passed) == (0, "fail", False, 0)
    assert "1 of 2 cases passes, 1 quarantined" in page()
    for view in (page(), " ".join(result.output.split())):
        assert f'Quarantined until {day(0)}: "a". Reason: "It wavers."' in view
    assert "<failure" not in Path(".crewgate/junit.xml").read_text()
    assert repository.run({"a": "1", "b": "1"}).exit_code == 1


def test_it_blocks_again_on_the_day_after(repository):
    repository.suite(quarantined(days=-1), "b")
    assert repository.run({"a": "1"}).exit_code == 1
    assert f'Quarantine ended on {day(-1)}: "a".' in page()


@pytest.mark.parametrize(("trials", "exit_code"), [("1", 0), ("3", 1), ("1113", 1), ("e", 3)])
def test_its_critical_checks_still_count(repository, trials, exit_code):
    repository.suite(quarantined(expect=CRITICAL), "b")
    assert repository.run({"a": trials}).exit_code == exit_code


def test_its_error_is_excused_only_if_something_else_was_evaluated(repository):
    repository.suite(quarantined(), "b")
    assert repository.run({"a": "e"}).exit_code == 0
    assert repository.run({"a": "e"}, "--case", "a").exit_code == 3


def test_it_keeps_its_baseline_and_is_listed_as_a_weakening_when_added_or_extended(repository):
    repository.record()
    repository.suite(quarantined(), "b", "c")
    result = repository.run()
    assert result.cases["a"].baseline.trials == 5
    assert result.report.baseline.weakened == [
        f'Quarantined until {day(30)} (It wavers.): 1 case, "a".'
    ]
    repository.record(until=0)
    assert repository.run().report.baseline.weakened == []
    repository.suite(quarantined(days=60), "b", "c")
    [extended] = repository.run().report.baseline.weakened
    assert extended.startswith(f"Quarantine extended from {day(30)} to {day(60)}")


def test_it_is_proposed_for_release_after_seven_good_nights_in_a_row(repository):
    repository.suite(quarantined())
    repository.record(until=9)
    assert repository.record({"a": "1"}, until=8).exit_code == 0
    repository.record(nights=6, until=2)
    assert not repository.run().cases["a"].ready_for_release
    repository.record()
    assert not repository.run({"a": "1"}).cases["a"].ready_for_release
    assert repository.run().cases["a"].ready_for_release
    assert "steady for a week of nights" in page()


@pytest.mark.parametrize("tier", ["smoke", "nightly"])
def test_quarantined_cases_are_no_part_of_a_broad_drop(repository, tier):
    names = [f"case {number}" for number in range(12)]
    repository.suite(*names, "b")
    repository.record(nights=3)
    slipping = dict.fromkeys(names, "1..1" + "." * 46)
    assert repository.run(slipping, "--tier", tier).report.baseline.dropped
    repository.suite(*map(quarantined, names), "b")
    assert repository.run(slipping, "--tier", tier).exit_code == 0


def test_a_quarantined_dataset_is_not_gated(repository):
    Path("rows.csv").write_text("id\nr1\nr2\n")
    repository.suite(quarantined("{id}", dataset="rows.csv", min_rows_passing=0.9), "b")
    assert repository.run({"r1": "1"}).exit_code == 0
    assert '"r1" and "r2". Reason' in page()


def until(tmp_path, quarantine):
    path = tmp_path / "crewgate.yaml"
    path.write_text(f"expect: {EXPECT}\ncases:\n  - name: a\n    quarantine:\n      {quarantine}\n")
    return read_suite(path).cases[0].settings.quarantine.until


@pytest.mark.parametrize(
    "text",
    [
        *("2027-02-21", "'2027-02-21'", "2027-2-21", "2027/02/21", "2027.02.21", "20270221"),
        *("21/02/2027", "2/21/2027", "21.02.2027", "21-02-2027", "2/21/27", "21-Feb-27"),
        *("21 February 2027", "Feb 21, 2027", "FEB. 21st 2027", "Sunday, the 21st of Feb 2027"),
        *("2027-02-21T00:00:00Z", "2027-02-21 18:30", "2/21/2027 12:00 AM", "2027–02–21"),
    ],
)
def test_every_usual_spelling_of_a_date_is_read(tmp_path, text):
    assert until(tmp_path, f"reason: x\n      until: {text}") == date(2027, 2, 21)


@pytest.mark.parametrize(
    ("quarantine", "said"),
    [
        ("{reason: x, until: 01/02/2027}", "Write 2027-01-02 or 2027-02-01"),
        ("{reason: x, until: 2027-02-30}", "not a whole date"),
        ("{reason: x, until: Feb 2027}", "not a whole date"),
        ("{reason: x, until: 46419}", "not a whole date"),
        ("{reason: x, until: next week}", "not a whole date"),
        ("{reason: x}", "`until`"),
        ("{until: 2027-02-01}", "`reason`"),
        ("true", "quarantine"),
    ],
)
def test_a_quarantine_needs_a_reason_and_one_clear_date(tmp_path, quarantine, said):
    with pytest.raises(BadSuite, match=said):
        until(tmp_path, quarantine)
