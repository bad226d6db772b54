import dataclasses
import os
import subprocess
import sys

import pytest
import yaml
from click.testing import CliRunner

from evaluator.cli import crewgate
from evaluator.report.model import Report, TrialRecord
from evaluator.report.reading import read_report
from evaluator.report.store import ReportStore
from evaluator.run.case_progress import CaseProgress
from evaluator.run.summary import summarise
from evaluator.secrets import Redactor
from tests.support.bench import ALONE, DELEGATED, judge
from tests.support.crews import BILLING
from tests.support.reports import HOSTILE

PENDING = {"output": {"contains": "pending"}}


def suite(*expect, **case):
    return {"cases": [{"name": "status", "expect": list(expect), **case}]}


def save(bench, *traces, outcomes=None, problem=None, **options):
    plan = bench.plan(suite(PENDING), tier="smoke", **options)
    store, tally = ReportStore(bench.folder / ".crewgate", Redactor()), CaseProgress(plan.cases[0])
    store.begin()
    for number, each in enumerate(traces, 1):
        each = dataclasses.replace(each, case="status", trial=number)
        outcome = outcomes[number - 1] if outcomes else "pass"
        name = store.write_trace(0, each)
        tally.add(TrialRecord(number=number, outcome=outcome, trace=name, seconds=1))
    store.write_report(
        summarise(plan, [tally], Report(tier="smoke", verdict="error", problem=problem))
    )


@pytest.fixture
def regrade(bench, monkeypatch):
    monkeypatch.chdir(bench.folder)

    def run(edited, *arguments, script=()):
        bench.plan(edited)
        (bench.folder / "script.yaml").write_text(yaml.safe_dump({"rules": list(script)}))
        return CliRunner().invoke(
            crewgate, ["regrade", "--model-script", "script.yaml", *arguments]
        )

    return run


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*.json")}


@pytest.mark.slow
def test_an_edited_suite_gives_a_new_report_and_keeps_the_old(bench, regrade):
    save(bench, ALONE)
    before = files(bench.folder / ".crewgate")

    failed = regrade(suite({"delegates": BILLING}))
    passed = regrade(suite({"judge": "It is polite"}))

    assert (failed.exit_code, passed.exit_code) == (1, 0)
    assert "answered alone" in failed.output
    report = read_report(bench.folder / ".crewgate/regraded")
    assert (report.usage.live_calls, report.judge_usage.live_calls) == (1, 1)
    assert "The crew did not run" in report.notes[0]
    assert (bench.folder / ".crewgate/regraded" / report.cases[0].records[0].trace).exists()
    assert before.items() <= files(bench.folder / ".crewgate").items()


@pytest.mark.parametrize(
    ("trials", "code"), [(None, 0), (3, 1)], ids=["by the gate", "with --trials"]
)
def test_the_same_grades_give_the_same_verdict(bench, regrade, trials, code):
    save(bench, ALONE, DELEGATED, DELEGATED, outcomes=["fail", "pass", "pass"], trials=trials)
    assert regrade(suite({"delegates": BILLING})).exit_code == code


def test_a_run_that_was_cut_short_stays_undecided(bench, regrade):
    save(bench, ALONE, problem="The run was cancelled.")
    assert regrade(suite(PENDING), "--tier", "nightly").exit_code == 3


@pytest.mark.parametrize(
    ("edited", "reason"),
    [
        (suite(PENDING, inputs={"message": "New"}), "inputs or stubs have changed"),
        (suite(PENDING, name="new"), "no trial of this case"),
        (suite({"state": {"file": "out.txt", "contains": "x"}}), "not read when the trial ran"),
    ],
)
def test_what_the_traces_cannot_show_is_not_graded(bench, regrade, edited, reason):
    save(bench, ALONE)
    result = regrade(edited)
    assert result.exit_code == 3
    assert reason in result.output


def test_a_run_is_never_written_over(bench, regrade):
    save(bench, ALONE)
    assert regrade(suite(PENDING)).exit_code == 0
    before = files(bench.folder)

    for source in (".crewgate", ".crewgate/regraded"):
        result = regrade(suite(PENDING), source, "--out", ".crewgate")
        assert result.exit_code == 2
        assert "would be lost" in result.output
    assert files(bench.folder) == before


def test_a_missing_run_or_trace_is_named(bench, regrade):
    assert "There is no report" in regrade(suite(PENDING)).output
    save(bench, ALONE)
    next((bench.folder / ".crewgate/traces").iterdir()).unlink()
    result = regrade(suite(PENDING))
    assert result.exit_code == 2
    assert "is missing from the report's folder" in result.output


@pytest.mark.slow
def test_the_summary_shows_scores_criteria_an_unstable_judge_and_cuts(bench, regrade):
    save(bench, dataclasses.replace(DELEGATED, output="long " * 500))
    edited = suite({"score": 5}, {"judge": ["It is polite", "It is brief"]})
    script = [judge(7, 6, when="It is brief"), judge({"grade": 9, "say": HOSTILE})]

    result = regrade(edited | {"judge": {"max_characters": 2_000}}, script=script)

    assert result.exit_code == 3
    assert not read_report(bench.folder / ".crewgate/regraded").cases[0].flaky
    page = (bench.folder / ".crewgate/regraded/summary.md").read_text()
    assert "**Unstable judge** in 1 trial of `status`" in page
    assert "The judge was scripted." in page
    assert "too long for the judge** in 1 trial" in page
    assert 'too long for the judge in 1 trial of "status"' in result.output
    assert "Task scores: 9.0 out of 10" in result.output
    assert "status reply Support Triage Specialist 9.0 9.0" in " ".join(result.output.split())
    assert "| status | reply | Support Triage Specialist | 9.0 | 9.0 |" in page
    assert "| status | It is brief | 0/0, 1 unstable |" in page
    assert r"| status | It is polite | 1/1 | `@octocat` see `#1` \<img" in page


@pytest.mark.slow
def test_deepeval_reads_no_dotenv_sends_nothing_and_leaves_no_files(bench):
    save(bench, DELEGATED)
    bench.plan(suite({"judge": "It is polite"}, {"metric": "toxicity"}))
    (bench.folder / ".env.local").write_text("PLANTED=1\n")
    (bench.folder / ".deepeval").mkdir()
    (bench.folder / ".deepeval/.deepeval").write_text('{"OPENAI_MODEL_NAME": "planted"}')
    (bench.folder / "script.yaml").write_text("rules: []")
    before = set(bench.folder.iterdir())
    program = """
import os, sys
def refuse(event, arguments):
    if event == "socket.getaddrinfo" and arguments[0] != "127.0.0.1":
        os._exit(99)
sys.addaudithook(refuse)
from evaluator.cli import main
try:
    main(["regrade", "--model-script", "script.yaml"])
finally:
    print("deepeval" in sys.modules, os.getenv("PLANTED") or os.getenv("OPENAI_MODEL_NAME"))
"""
    environ = {"HOME": str(bench.folder), "PATH": os.defpath, "DEEPEVAL_TELEMETRY_OPT_OUT": "0"}
    environ["PYTHONPATH"] = os.pathsep.join(sys.path)

    ran = subprocess.run(
        [sys.executable, "-c", program], cwd=bench.folder, env=environ, capture_output=True
    )

    assert (ran.returncode, ran.stdout.split()[-2:]) == (0, [b"True", b"None"])
    assert b"DeepEval" not in ran.stdout + ran.stderr
    assert set(bench.folder.iterdir()) == before
