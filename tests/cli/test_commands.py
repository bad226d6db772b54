"""The commands as a user meets them."""

import json
import os
import pty
import shutil
import signal
import subprocess
import sys

import pytest
from click.testing import CliRunner

from evaluator import bundled
from evaluator.cli import crewgate
from tests.support.crews import BILLING, DELEGATES, HEALTHY, TRIAGE, desk
from tests.support.environments import crew_python
from tests.support.model import rule, serve_script


def invoke(*arguments, **variables):
    return CliRunner().invoke(crewgate, list(map(str, arguments)), env=variables)


@pytest.fixture
def example(tmp_path, monkeypatch):
    shutil.copytree(bundled("examples/support-crew"), tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "crewgate.yaml").write_text(
        "cases:\n- {name: hours, inputs: {customer_message: Hi}, expect: [clean_handoffs: true]}\n"
    )
    return tmp_path


def test_validate_prints_what_each_tier_takes(example):
    result = invoke("validate")
    assert result.exit_code == 0
    rows = [line.split() for line in result.output.splitlines()]
    assert ["smoke", "1", "80%", "1", "4", "20"] in rows
    assert ["nightly", "1", "80%", "5", "5", "50"] in rows


def test_validate_warns_of_a_case_that_could_never_fail_and_of_a_doubtful_name(example):
    (example / "other.yaml").write_text(
        "tiers: {smoke: {trials: {max: 2}}}\ncases: [{name: a, expect: [delegates: Biling]}]"
    )
    result = invoke("validate", CREWGATE_CONFIG="other.yaml")
    assert result.exit_code == 0
    assert 'in the smoke tier, "a" could never fail' in result.output
    assert 'no agent called "Biling"' in result.output


@pytest.mark.parametrize(
    ("role", "doubtful"),
    [("{desk} Resolver", False), ("Billing resolver", False), ("{desk} Resolvr", True)],
)
def test_validate_lets_a_placeholder_in_a_role_stand_for_any_text(example, role, doubtful):
    agents = example / "src/support_crew/config/agents.yaml"
    agents.write_text(agents.read_text().replace(f"role: {BILLING}", 'role: "{desk} Resolver"'))
    (example / "crewgate.yaml").write_text(f"cases: [{{name: a, expect: [delegates: '{role}']}}]")
    result = invoke("validate")
    assert result.exit_code == 0
    assert ("no agent called" in result.output) == doubtful


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "-c", "bad.yaml"], "bad.yaml:1: unknown key `case`. Did you mean `cases`?"),
        (["run", "--tier", "nightlly"], "Did you mean `nightly`?"),
        (["run", "--trials", "0"], "--trials"),
        (["run", "--python", "no-such-python"], "not a Python interpreter"),
        (["run", "--python", sys.executable, "--model-script", "bad.yaml"], "unknown key `case`"),
        (["run", "--python", sys.executable, "--out", "bad.yaml"], "cannot write to bad.yaml"),
        (["run", "--python", sys.executable, "--ca-bundle", "bad.yaml"], "holds no certificate"),
        (["run", "--sandbox", "local", "--wheels", "absent"], "not a folder with wheels"),
        (["show"], "There is no report"),
        (["show", "damaged.json"], "damaged.json is damaged"),
        (["show", "foreign.json"], "foreign.json is not a crewgate trace"),
        (["show", "newer.json"], "Upgrade it"),
    ],
)
def test_bad_usage_exits_2_with_the_cause_and_runs_nothing(example, arguments, message):
    (example / "bad.yaml").write_text("case: []")
    (example / "damaged.json").write_text('{"format": 1, "spans": [{"id": 1')
    (example / "foreign.json").write_text('{"name": "package"}')
    (example / "newer.json").write_text('{"format": 99}')
    result = invoke(*arguments)
    assert result.exit_code == 2
    assert message in result.output
    assert not (example / ".crewgate" / "report.json").exists()


def test_an_environment_without_the_framework_exits_3(example):
    result = invoke("run", "--python", sys.executable)
    assert result.exit_code == 3
    assert "CrewAI is not installed" in result.output
    assert json.loads((example / ".crewgate/report.json").read_text())["verdict"] == "error"


def test_a_version_that_is_too_old_is_refused_with_the_range(example, tmp_path_factory):
    environment = tmp_path_factory.mktemp("old")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", environment], check=True)
    [packages] = environment.glob("lib/*/site-packages")
    (packages / "crewai-0.51.1.dist-info").mkdir()
    (packages / "crewai-0.51.1.dist-info/METADATA").write_text("Name: crewai\nVersion: 0.51.1\n")
    result = invoke("run", "--python", environment)
    assert result.exit_code == 3
    assert "uses CrewAI 0.51.1, and crewgate supports 0.100 and later" in result.output


def test_show_prints_the_failing_trial_as_a_tree_of_plain_text(lab):
    hostile = "[red]x[/red] \x1b[2J\n::error::boom ##[group]"
    ran = desk(lab).check(DELEGATES, script=[rule(TRIAGE, hostile, share=0.5), *HEALTHY], trials=2)
    failing = invoke("show", ran.out, "--full").output
    assert "answered alone" in failing
    assert "[red]x[/red]" in failing
    assert not any(sign in failing for sign in ("\x1b", "::error", "##["))
    [passing] = [record for record in ran.case.records if record.outcome == "pass"]
    tree = invoke("show", ran.out / passing.trace).output
    assert tree.index(f"handoff to {BILLING}") < tree.index("tool Look up order status")
    assert "✓ delegates" in tree


@pytest.mark.crew
def test_cancelling_in_a_terminal_keeps_the_finished_trials(example):
    with (example / "crewgate.yaml").open("a") as suite:
        suite.write(
            "- {name: slow, inputs: {customer_message: Wait}, expect: [clean_handoffs: true]}"
        )
    screen, terminal = pty.openpty()
    with serve_script([rule(TRIAGE, {"say": "-", "delay_seconds": 600}, when="Wait")]) as model:
        run = subprocess.Popen(
            [sys.executable, "-m", "evaluator", "run", "--python", crew_python()],
            env={**os.environ, "CI": "", "TERM": "xterm", "OPENAI_BASE_URL": model.url},
            stdout=terminal,
            stderr=terminal,
        )
        os.close(terminal)
        shown = b""
        while b"1 of 2 cases decided" not in shown:
            shown += os.read(screen, 4096)
        run.send_signal(signal.SIGTERM)
        assert run.wait(60) == 3
    os.close(screen)
    report = json.loads((example / ".crewgate/report.json").read_text())
    assert report["complete"] is False
    assert [(case["verdict"], case["trials"]) for case in report["cases"]] == [
        ("pass", 1),
        ("error", 0),
    ]
