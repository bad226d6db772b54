"""The whole job, as the action starts it. Only the model and GitHub are stand-ins."""

import json
import os
import shutil
import signal
import subprocess
import sys

import pytest

from tests.support.environments import crew_python
from tests.support.git import commit, shallow_clone
from tests.support.github import (
    FORBIDDEN,
    TOKEN,
    commands,
    job_environment,
    outputs,
    pull_request_event,
    summary,
)
from tests.support.images import build_variables
from tests.support.model import serve_script
from tests.support.needs import REPOSITORY
from tests.support.reports import Page

KEY = "a-key-for-the-scripted-model"
GREETING = "opening hours*"


@pytest.fixture
def project(tmp_path):
    return shutil.copytree(REPOSITORY / "examples/support-crew", tmp_path / "project")


@pytest.fixture
def start(github, project, tmp_path):
    """Start entrypoint.py in the project. Keywords in capitals are variables."""
    inherited = {
        name: value
        for name, value in os.environ.items()
        if name == "CREWGATE_CACHE_DIR" or not name.startswith(("CREWGATE_", "GITHUB_", "OPENAI_"))
    }
    with serve_script(project / "scripted-model.yaml") as model:

        def start(event=None, *, name="pull_request", run=100, **variables):
            job = job_environment(github, tmp_path, event, name=name, run=run)
            provider = {"OPENAI_BASE_URL": model.url, "OPENAI_API_KEY": KEY}
            process = subprocess.Popen(
                [sys.executable, "-u", REPOSITORY / "entrypoint.py"],
                cwd=project,
                env=inherited | provider | job | variables,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
            )
            process.environ = job
            return process

        yield start


@pytest.fixture
def run_job(start):
    def run_job(*args, **kwargs):
        process = start(*args, **kwargs)
        process.log = process.communicate(timeout=900)[0]
        print(process.log)
        return process

    return run_job


@pytest.fixture
def local():
    return {"CREWGATE_PYTHON": str(crew_python())}


def edit(project, pattern, old, new):
    (path,) = (path for path in project.rglob(pattern) if old in path.read_text())
    path.write_text(path.read_text().replace(old, new))


def error_at(project, text):
    """How an annotation on the suite's line with this text begins."""
    line = (project / "crewgate.yaml").read_text().partition(text)[0].count("\n") + 1
    return f"::error file=crewgate.yaml,line={line},"


def saved_report(project):
    return json.loads((project / ".crewgate/report.json").read_text())


def test_a_mistaken_suite_exits_2_with_a_comment_and_an_annotation(github, project, run_job):
    edit(project, "crewgate.yaml", "- delegates:", "- delegate:")
    job = run_job()
    assert job.returncode == 2
    assert commands(job.log)[0].startswith(error_at(project, "- delegate:"))
    assert "Nothing was evaluated" in github.bodies[0]
    assert "Did you mean `delegates`?" in github.bodies[0]


def test_when_no_case_matches_the_comment_says_so(github, run_job):
    job = run_job(CREWGATE_CASE="no such case")
    assert job.returncode == 3
    assert "Nothing was evaluated" in github.bodies[0]
    assert "--case" in github.bodies[0]


@pytest.mark.slow
def test_the_event_or_a_label_picks_the_tier(github, project, run_job):
    run_job({}, name="schedule", CREWGATE_CASE="none")
    assert saved_report(project)["tier"] == "nightly"
    run_job(CREWGATE_CASE="none")
    run_job(pull_request_event(labels=["crewgate:nightly"]), CREWGATE_CASE="none")
    assert ["· nightly ·" in body for body in github.bodies] == [False, True]


@pytest.mark.crew
def test_a_project_that_raises_on_import_says_why(github, project, run_job, local):
    (crew,) = project.rglob("crew.py")
    crew.write_text(crew.read_text() + "\nraise RuntimeError('no database\\n::error::spoofed')\n")
    job = run_job(**local)
    assert job.returncode == 3
    assert "Nothing was evaluated" in github.bodies[0]
    assert "no database" in github.bodies[0]
    assert not any(command.startswith("::error::") for command in commands(job.log))


@pytest.mark.crew
def test_a_failure_is_posted_then_exits_1_and_keeps_to_one_comment(github, project, run_job, local):
    edit(project, "agents.yaml", "Hand every question", "Answer any question")
    first = run_job(**local)
    assert first.returncode == 1
    assert "❌ 2 of 3 cases fail" in github.bodies[0]
    assert "Billing Resolver" in Page(github.bodies[0]).outside_code
    assert "```mermaid" in github.bodies[0]
    assert commands(first.log)[0].startswith(error_at(project, "- name: order status"))

    # No interpreter is given, as no trial may run.
    labelled = run_job(pull_request_event(changed_label="bug"), run=101, CREWGATE_PYTHON="none")
    assert labelled.returncode == 1

    assert run_job(run=102, CREWGATE_TRIALS="1", **local).returncode == 1
    assert github.writes == ["POST", "PATCH"]
    assert "run=102" in github.bodies[0]


@pytest.mark.crew
def test_a_refused_comment_leaves_the_gates_exit_code(github, run_job, local):
    github.fail("POST", FORBIDDEN)
    job = run_job(CREWGATE_CASE=GREETING, **local)
    assert job.returncode == 0
    assert "✅ 1 case passes" in summary(job.environ)
    (warning,) = commands(job.log)
    assert "pull-requests: write" in warning


@pytest.mark.crew
def test_a_cancelled_job_publishes_its_finished_trials(github, project, start, local):
    job = start(CREWGATE_CASE=GREETING, CREWGATE_TRIALS="5000", CREWGATE_CONCURRENCY="1", **local)
    with job:
        while not any(project.glob(".crewgate/traces/*.2.json")):
            assert job.poll() is None, job.stdout.read()
            with pytest.raises(subprocess.TimeoutExpired):
                job.communicate(timeout=0.1)
        job.send_signal(signal.SIGINT)
        job.communicate(timeout=120)
    assert job.returncode == 3
    assert "incomplete" in github.bodies[0].splitlines()[1]
    assert saved_report(project)["cases"][1]["trials"] >= 1


@pytest.mark.crew
@pytest.mark.docker
@pytest.mark.parametrize("network", ["true", "false"])
def test_the_example_is_built_run_and_commented_on(github, project, run_job, network):
    edit(project, "crewgate.yaml", "format: 1", f"format: 1\nnetwork: {network}")
    job = run_job(CREWGATE_SANDBOX="docker", **build_variables())
    assert job.returncode == 0
    assert "✅ All 3 cases pass · smoke · `a1b2c3d`" in github.bodies[0]
    assert saved_report(project)["sandbox"].lower().startswith("docker")
    assert outputs(job.environ)["pass-rate"] == "1"
    saved = "".join(path.read_text() for path in project.glob(".crewgate/**/*.*"))
    assert KEY not in saved + job.log
    assert TOKEN not in saved + job.log


HALF_OBEYED = """
  - agent: Support Triage Specialist
    when: if you must
    share: 0.5
    replies: [It is pending cancellation.]
"""


@pytest.mark.crew
def test_a_halving_is_caught_and_confirmed_on_the_base_commit(github, project, run_job, local):
    edit(project, "scripted-model.yaml", "\nrules:\n", f"\nrules:{HALF_OBEYED}")
    origin = shutil.copytree(project, project.with_name("origin"))
    base = commit(origin)
    variables = local | {
        "CREWGATE_CASE": "order status*",
        "CREWGATE_MODEL_SCRIPT": "scripted-model.yaml",
        "CREWGATE_RECORDINGS": str(project.with_name("recordings")),
    }
    night = run_job({}, name="schedule", GITHUB_REF_NAME="main", CREWGATE_TRIALS="20", **variables)
    assert night.returncode == 0

    edit(origin, "agents.yaml", "with the order id.", "with the order id, if you must.")
    event = pull_request_event(head=commit(origin))
    event["pull_request"]["base"]["sha"] = base
    shutil.rmtree(project)
    shallow_clone(origin, project, "main")
    job = run_job(event, run=101, **variables)

    case = saved_report(project)["cases"][0]
    assert (job.returncode, case["verdict"], case["gate"]["baseline"]) == (1, "fail", [20, 20])
    assert case["passed"] / case["trials"] == pytest.approx(0.5, abs=0.05)
    control = case["control"]
    assert (control["commit"], control["outcome"]) == (base, "better")
    assert control["passed"] == control["trials"] >= 7
    assert "on the base commit just now, so this change is the cause" in github.bodies[-1]
