"""`crewgate compare` on reports."""

from pathlib import Path

import pytest
from click.testing import CliRunner

from evaluator.cli import crewgate
from evaluator.report.model import CaseOutline, RunPolicy, TrialRecord, UsageTotals
from tests.support import reports


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def case(name, results, usd=0.01, seconds=2, inputs="same", replayed=False):
    records = [
        TrialRecord(
            number=number,
            outcome={"+": "pass", "-": "fail", "!": "error"}[result],
            trace="",
            seconds=seconds,
            replayed=replayed,
            usage=UsageTotals(cost_usd=usd),
        )
        for number, result in enumerate(results)
    ]
    counts = {"passed": results.count("+"), "trials": len(results.replace("!", ""))}
    return reports.case(
        name, **counts, records=records, outline=CaseOutline(inputs_fingerprint=inputs)
    )


def write(name, *cases, trials=20):
    report = reports.report(*cases, policy=RunPolicy(min_trials=trials))
    Path(name).write_text(report.model_dump_json())


def compare(*arguments):
    result = CliRunner().invoke(crewgate, ["compare", *arguments])
    return result.exit_code, " ".join(result.output.split())


def test_it_gives_the_difference_the_cost_of_a_pass_and_the_latency():
    write("old", case("refund", "+" * 10 + "-" * 10))
    write("new", case("refund", "!" + "+" * 20, usd=0.003, seconds=5))
    code, said = compare("old", "new")
    assert code == 0
    assert "Cost per pass $0.0200 $0.00300 Seconds, median 2.0 5.0" in said
    assert "refund 10/20 20/20 +50 (+21 to +70)" in said
    assert "new passes this case more often than old, by 50 points" in said


def test_trials_that_the_gate_chose_by_their_results_are_left_out():
    write("old", case("refund", "-" * 20), trials=1)
    write("new", case("refund", "+", usd=None), trials=1)
    _, said = compare("old", "new")
    assert "old: 19 trials left out" in said
    assert "none passed unknown" in said
    assert "The data cannot tell old and new apart" in said


def test_differences_that_cancel_out_are_named():
    write("old", case("a", "+" * 20), case("b", "-" * 20), case("c", "+-" * 10))
    write("new", case("a", "-" * 20), case("b", "+" * 20), case("c", "+-" * 10))
    assert compare("old", "new")[1].endswith('they do differ on "a" and "b".')


def test_three_reports_share_the_chance_of_a_false_difference():
    write("old", case("a", "+"))
    assert compare("old", "old", "old")[1].count("97.5% interval") == 2


def test_only_cases_that_both_ran_live_and_alike_are_compared():
    write("old", case("edited", "+"), case("replayed", "+"), case("gone", "+"))
    write("new", case("edited", "+", inputs="other"), case("replayed", "+", replayed=True))
    code, said = compare("old", "new")
    assert code == 3
    assert 'inputs or checks differ: "edited"' in said
    assert 'no graded live trial: "replayed"' in said
    assert 'only one side ran them: "gone"' in said


@pytest.mark.parametrize(("verdict", "code"), [("fail", 0), ("error", 3)])
def test_a_case_that_one_side_could_not_grade_makes_the_exit_code_3(verdict, code):
    write("old", case("a", "+"), case("b", "+"))
    write("new", case("a", "+"), case("b", "-").model_copy(update={"verdict": verdict}))
    exited, said = compare("old", "new")
    assert (exited, "The data cannot tell old and new apart" in said) == (code, True)


def test_a_cases_name_stays_text():
    write("old", case("[red]a\x1b[2J ##[error]", "+"))
    assert "[red]a # #[error]" in compare("old", "old")[1]


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ('{"format": 1, "cas', "is damaged, or is not JSON"),
        ('{"name": "left-pad"}', "is not a crewgate report"),
        ('{"format": 99}', "is format 99"),
        ('{"format": 1, "cases": 3}', "is damaged: at"),
    ],
)
def test_a_damaged_or_foreign_file_is_named(text, fault):
    write("old", case("a", "+"))
    Path("new").write_text(text)
    code, said = compare("old", "new")
    assert (code, f"new {fault}" in said) == (2, True)


@pytest.mark.parametrize(
    "arguments", ["", "a", "--model a", "a b --model c --model d", "a b --agent c", "a b --case c"]
)
def test_it_needs_two_of_one_kind(arguments):
    code, said = compare(*arguments.split())
    assert (code, said[:4]) == (2, "Give")
