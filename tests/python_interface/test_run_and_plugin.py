"""`crewgate.run` and the pytest plugin, on a plain function so that no framework is imported."""

import asyncio
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from junitparser import JUnitXml

import crewgate

pytestmark = pytest.mark.slow

SUITE = """\
crew: desk.py:answer
cases:
  - name: greets [1]
    tags: [polite]
    inputs: {text: hello}
    expect: [{output: {contains: hello}}, {python: "checks.py:is_a_trace"}]
  - name: greets 1
    inputs: {text: goodbye}
    expect: [{output: {contains: hello}}]
  - name: cannot be graded
    inputs: {text: hello}
    expect: [{python: "checks.py:breaks"}]
  - name: wavers
    quarantine: {until: 2999-01-01, reason: It wavers.}
    inputs: {text: goodbye}
    expect: [{output: {contains: hello}}]
  - name: at night
    tiers: [nightly]
    inputs: {text: hello}
    expect: [{output: {contains: hello}}]
"""
CHECKS = """\
from crewgate.trace import Trace

def is_a_trace(trace):
    return isinstance(trace, Trace)

def breaks(trace):
    raise KeyError("oops")
"""


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    (tmp_path / "crewgate.yaml").write_text(SUITE)
    (tmp_path / "checks.py").write_text(CHECKS)
    (tmp_path / "desk.py").write_text("def answer(text):\n    return text\n")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CREWGATE_PYTHON", sys.executable)


def run_pytest(*arguments):
    command = [sys.executable, "-m", "pytest", "-p", "crewgate.pytest_plugin", *arguments]
    environ = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    return subprocess.run(command, env=environ, capture_output=True, text=True)


def test_each_case_is_a_test_and_only_a_pass_passes():
    ran = run_pytest("--crewgate=crewgate.yaml", "--crewgate-flags=--trials 1", "--junitxml=j.xml")
    [tests] = JUnitXml.fromfile("j.xml")
    assert {test.name: [type(each).__name__ for each in test.result] for test in tests} == {
        "greets [1]": [],
        "greets 1": ["Failure"],
        "cannot be graded": ["Error"],
        "wavers": ["Skipped"],
        "at night": ["Skipped"],
    }, ran.stdout
    assert ran.returncode == 1
    assert "1 xfailed" in ran.stdout
    assert '"goodbye"' in ran.stdout
    assert "crewgate show" in ran.stdout
    # One run held them all, so their trials ran together.
    report = json.loads(Path(".crewgate/report.json").read_text())
    assert [bool(case["records"]) for case in report["cases"]] == [True] * 4 + [False]


def test_a_case_that_does_not_pass_fails_under_runxfail():
    flags = ("--crewgate-flags=--trials 1", "-k", "wavers", "--runxfail")
    ran = run_pytest("--crewgate=crewgate.yaml", *flags)
    assert "1 failed, 4 deselected" in ran.stdout


def test_only_the_cases_that_k_selects_run(tmp_path):
    ran = run_pytest("--crewgate", "crewgate.yaml", "-k", "polite")
    assert "1 passed, 4 deselected" in ran.stdout
    assert {path.name[:3] for path in tmp_path.glob(".crewgate/traces/*")} == {"001"}


def test_selecting_only_cases_that_the_tier_skips_is_not_a_pass():
    ran = run_pytest("--crewgate", "crewgate.yaml", "-k", "night")
    assert ran.returncode == pytest.ExitCode.USAGE_ERROR
    assert "does not run in the smoke tier" in ran.stderr


def test_a_plan_of_the_set_up_runs_no_trial():
    assert run_pytest("--crewgate", "crewgate.yaml", "--setup-plan").returncode == 0
    assert not Path(".crewgate").exists()


def test_a_run_that_breaks_off_is_not_repeated_for_each_case():
    Path("conftest.py").write_text(
        "import crewgate._pytest_cases as cases\n"
        "def run_plan(plan):\n    open('runs', 'a').write('x')\n    raise TimeoutError\n"
        "cases.run_plan = run_plan\n"
    )
    assert "4 errors" in run_pytest("--crewgate", "crewgate.yaml").stdout
    assert Path("runs").read_text() == "x"


def test_ctrl_c_reaches_the_callers_own_handler_once_the_report_is_written():
    interrupt = f"os.kill({os.getpid()}, signal.SIGINT); time.sleep(30)"
    Path("desk.py").write_text(f"import os, signal, time\ndef answer(text): {interrupt}\n")
    heard = []
    usual = signal.signal(
        signal.SIGINT, lambda *_: heard.append(Path(".crewgate/report.html").exists())
    )
    try:
        result = crewgate.run(case="wavers", flags="--trials 1")
    finally:
        signal.signal(signal.SIGINT, usual)
    assert (heard, result.passed) == ([True], False)


def test_a_run_that_does_not_ask_for_the_plugin_imports_none_of_crewgate(tmp_path):
    test = "import sys\ndef test_it():\n    assert 'evaluator' not in sys.modules\n"
    (tmp_path / "test_it.py").write_text(test)
    assert " 1 passed in " in run_pytest().stdout


def test_a_result_is_false_when_a_case_could_not_be_graded():
    result = crewgate.run(case=["greets [1]", "cannot*"], trials=1)
    assert not result
    assert result.case("greets [1]").verdict == "pass"
    assert result.traces("greets [1]")[0].output == "hello"
    assert "oops" in str(result)
    with pytest.raises(crewgate.BadUsage, match="Did you mean `wavers`"):
        result.case("waver")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"trials": 0}, "--trials"),
        ({"config": "missing.yaml"}, "There is no suite"),
        ({"flags": "--case 'greets"}, "No closing quotation"),
        ({"flags": ["--shard", "1/2"]}, "use `crewgate run`"),
    ],
)
def test_a_mistake_in_the_arguments_is_named(arguments, message):
    with pytest.raises(crewgate.BadUsage, match=message):
        crewgate.run(**arguments)


def test_a_run_of_no_case_is_not_a_pass():
    assert not crewgate.run(case="no such case")


def test_inside_an_event_loop_the_remedy_is_named():
    async def notebook():
        crewgate.run()

    with pytest.raises(crewgate.BadUsage, match="to_thread"):
        asyncio.run(notebook())
