"""Pull requests with no secrets, and the job that comments for them."""

import json
import sys

import pytest
from click.testing import CliRunner

from evaluator.cli import crewgate
from tests.support.github import FORBIDDEN, HEAD, job_environment, outputs, pull_request_event
from tests.support.needs import shared_data
from tests.support.reports import Page, case, report

GREEN = report(case()).model_dump_json()
FORK = pull_request_event(head_repository="stranger/crew")


def job(github, folder, event, *, name="pull_request", **variables):
    environ = job_environment(github, folder, event, name=name) | variables
    return CliRunner().invoke(crewgate, ["github"], env=environ), environ


@pytest.mark.parametrize(
    ("policy", "event", "actor", "exit_code"),
    [
        ("fail", FORK, "stranger", 3),
        ("warn", FORK, "stranger", 0),
        ("warn", None, "dependabot[bot]", 0),
        ("warn", None, "mona", 3),
    ],
)
def test_cases_that_lack_a_secret_are_never_passed(
    github, tmp_path, monkeypatch, policy, event, actor, exit_code
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "main.py").write_text("def run(): ...")
    (tmp_path / "crewgate.yaml").write_text(
        f"crew: main.py:run\nforks: {policy}\nenv: [SEARCH_KEY]\n"
        "cases: [{name: a, expect: [calls: x]}]"
    )
    result, environ = job(
        github, tmp_path, event, GITHUB_ACTOR=actor, CREWGATE_PYTHON=sys.executable
    )
    assert result.exit_code == exit_code
    assert outputs(environ)["verdict"] == "error"
    assert ("1 case did not run" in result.output) == (exit_code == 0)
    assert "recorded" not in outputs(environ)


@pytest.fixture
def follow_up(github, tmp_path):
    origin = {"head_branch": "edit", "head_repository": {"owner": {"login": "stranger"}}}
    pull = {"workflow_run": {"id": 50, "event": "pull_request", "head_sha": HEAD, **origin}}
    label = "stranger:edit"
    github.pulls = [
        {"number": 7, "head": {"label": label, "sha": HEAD}},
        {"number": 8, "head": {"label": label, "sha": "an older commit"}},
        {"number": 9, "head": {"label": "another:branch", "sha": HEAD}},
    ]

    def follow_up(text, event=pull, name="crewgate-smoke"):
        artifact = tmp_path / "artifacts" / name
        artifact.mkdir(parents=True, exist_ok=True)
        (artifact / "report.json").write_text(text)
        (artifact / "summary.md").write_text("The fork's own Markdown")
        folder = str(tmp_path / "artifacts")
        return job(github, tmp_path, event, name="workflow_run", CREWGATE_FORK_REPORTS=folder)[0]

    return follow_up


def test_the_comment_is_rendered_here_and_goes_where_github_says(github, follow_up):
    forged = report(
        case(), commit="f" * 40, notes=["@everyone <img src=x> --> [go](https://x.test)"]
    )
    for _ in range(2):
        assert follow_up(forged.model_dump_json()).exit_code == 0
    [comment] = github.comments
    assert comment["issue_url"].endswith("/7")
    body = comment["body"]
    assert f"`{HEAD[:7]}`" in body
    assert "fork's own job" in body
    page = Page(body)
    assert "own Markdown" not in body
    assert "@everyone" not in page.outside_code
    assert (page.tags.count("a"), page.tags.count("img")) == (1, 0)  # The link to the run.


@pytest.mark.parametrize("text", ["{", '{"format": 1, "cases": "::error::x"}', '{"format": 9}'])
def test_an_artifact_that_is_no_report_is_passed_over(github, follow_up, text):
    result = follow_up(text)
    assert (result.exit_code, github.comments) == (0, [])
    assert "A report was skipped" in result.output


def test_githubs_own_example_of_the_event_is_understood(github, follow_up):
    event = json.loads(shared_data("webhooks/workflow_run.json").read_text())
    run = event["workflow_run"]
    run["event"] = "pull_request"
    label = f"{run['head_repository']['owner']['login']}:{run['head_branch']}"
    github.pulls = [{"number": 7, "head": {"label": label, "sha": run["head_sha"]}}]
    assert follow_up(GREEN, event).exit_code == 0
    assert f"/actions/runs/{run['id']}" in github.bodies[0]


def test_a_lone_artifact_has_no_folder_and_counts_unless_it_is_a_shards(
    github, follow_up, repository
):
    shard = repository.run({}, "--shard", "1/2").report
    assert "only one shard" in follow_up(shard.model_dump_json(), name=".").output
    assert not github.comments
    follow_up(GREEN, name=".")
    assert "1 case passes" in github.bodies[0]


def test_a_refused_comment_fails_the_job_that_has_nothing_else_to_do(github, follow_up):
    github.fail("POST", FORBIDDEN, path="/comments")
    result = follow_up(GREEN)
    assert result.exit_code == 3
    assert "needs `pull-requests: write`" in result.output


def test_fork_reports_are_refused_on_any_other_event(github, tmp_path):
    result, _ = job(github, tmp_path, FORK, CREWGATE_FORK_REPORTS=str(tmp_path))
    assert result.exit_code == 2
    assert "`workflow_run`" in result.output
