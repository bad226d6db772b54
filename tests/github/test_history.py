"""The data branch, and the jobs that read and write it."""

import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import Path

import pytest

from evaluator.github.branch import BranchStore
from evaluator.github.client import GitHubClient
from evaluator.history.archive import HistoryArchive
from evaluator.history.records import run_record_of
from tests.support.github import (
    FORBIDDEN,
    HANG_UP,
    REPOSITORY,
    TOKEN,
    commands,
    outputs,
    pull_request_event,
    refusal,
    summary,
)
from tests.support.nights import Crew

ON_MAIN = {"repository": {"default_branch": "main"}}


def archive(github):
    def briefly(seconds):
        time.sleep(seconds / 100)

    client = GitHubClient(github.url, TOKEN, sleep=briefly)
    branch = BranchStore(
        client=client, repository=REPOSITORY, name="crewgate-history", sleep=briefly
    )
    return HistoryArchive(store=branch, suite="crewgate.yaml")


def test_eight_writers_with_conflicts_and_outages_leave_eight_records(github, repository):
    report = repository.run().report
    github.fail("POST", refusal(502, "Bad Gateway"), path="/refs", after_acting=True)
    github.fail("PUT", refusal(409, "The branch moved"), times=4)
    github.fail("PUT", refusal(502, "Bad Gateway"), times=2, after_acting=True)
    github.fail("PUT", HANG_UP, after_acting=True)
    github.fail("PUT", refusal(503, "Unavailable"))
    github.fail("GET", refusal(500, "Server Error"), times=3)
    together = threading.Barrier(8)

    def write(run):
        together.wait()
        archive(github).add(report, run_record_of(report, run=run), badge=True)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(write, range(1, 9)))
    assert sorted(record["run"] for record in github.records) == list(range(1, 9))
    assert github.writes.count("PUT") > 16


@pytest.mark.slow
def test_a_year_of_500_cases_is_read_in_eleven_requests(github, repository):
    repository.suite(*(f"the customer asks about order {number}" for number in range(500)))
    report = repository.night(github).report
    ((path, line),) = (each for each in github.files.items() if "/runs/" in each[0])
    tonight = run_record_of(report)
    for ago in range(1, 365):
        at = tonight.at - timedelta(days=ago)
        old = line.replace(b'"id":"', b'"id":"%d' % ago, 1)
        old = old.replace(tonight.at.date().isoformat().encode(), at.date().isoformat().encode(), 1)
        path = f"crewgate/runs/{at:%G-W%V}.jsonl"
        github.files[path] = github.files.get(path, b"") + old
    github.requests.clear()
    assert 57 <= len(archive(github).read().runs) <= 63
    assert len(github.requests) == 11
    assert max(map(len, github.files.values())) < 2**20


def test_a_file_of_over_a_megabyte_is_still_read_and_added_to(github, repository):
    repository.night(github)
    (path,) = (path for path in github.files if "/runs/" in path)
    github.files[path] = b" " * 2**20 + github.files[path]
    assert repository.night(github).report.baseline.runs == 1
    assert len(github.records) == 2


@pytest.mark.parametrize(
    ("name", "ref", "variables", "kept"),
    [
        ("push", "main", {}, True),
        ("workflow_dispatch", "main", {}, True),
        ("push", "main", {"CREWGATE_WRITE_HISTORY": "false"}, False),
        ("workflow_dispatch", "topic", {"CREWGATE_WRITE_HISTORY": "true"}, False),
        ("merge_group", "queue", {}, False),
        ("workflow_run", "main", {}, False),
    ],
)
def test_only_runs_of_the_default_branch_write(github, repository, name, ref, variables, kept):
    repository.job(
        github, Crew({"a": "1"}), ON_MAIN, name=name, GITHUB_REF=f"refs/heads/{ref}", **variables
    )
    assert bool(github.writes) == kept
    assert bool(github.issues) == (kept and name != "push")


def test_pull_request_target_is_refused_since_it_checks_out_the_base(github, repository):
    job = repository.job(github, name="pull_request_target", GITHUB_REF="refs/heads/main")
    assert job.exit_code == 2
    assert "Use `pull_request`" in github.bodies[0]
    assert not github.branches


def test_a_suite_that_cannot_be_read_starts_no_data_branch(github, repository):
    Path("crewgate.yaml").write_text("history: false\ncases: 3")
    assert repository.night(github).exit_code == 2
    assert not github.branches


def test_a_rule_against_new_branches_is_named_and_not_retried(github, repository):
    github.fail("POST", refusal(422, "Reference update failed"), path="/refs")
    assert "no rule may block the history branch" in summary(repository.night(github).environ)
    assert not github.branches


def test_history_is_never_written_to_the_default_branch(github, repository):
    repository.suite("a", history={"branch": "main"})
    assert "is the default branch" in summary(repository.night(github).environ)
    assert not github.writes


def test_a_labelled_nightly_run_of_a_pull_request_is_not_a_night(github, repository):
    repository.night(github, Crew({"a": "1"}))
    job = repository.job(github, Crew({"a": "1"}), pull_request_event(labels=["crewgate:nightly"]))
    assert (job.report.tier, job.exit_code, len(github.records)) == ("nightly", 0, 1)


def test_only_what_blocks_is_annotated_as_an_error(github, repository):
    repository.night(github, Crew({"a": "1"}))
    job = repository.job(github, Crew({"a": "1", "b": "1"}))
    levels = {note.split("title=")[1][0]: note.split()[0] for note in commands(job.output)}
    assert levels == {"a": "::warning", "b": "::error"}


def test_without_permission_to_write_the_verdict_and_results_stay(github, repository):
    github.fail("POST", FORBIDDEN, path="/trees")
    github.fail("POST", FORBIDDEN, path="/issues")
    night = repository.night(github, Crew({"a": "1"}), CREWGATE_WEBHOOK_URL=f"{github.url}/hook")
    assert (night.exit_code, night.report.verdict) == (1, "fail")
    assert "`contents: write`" in summary(night.environ)
    assert "`issues: write`" in summary(night.environ)
    assert len(github.messages) == 1


def test_while_github_is_down_nothing_is_excused(github, repository):
    repository.night(github, Crew({"a": "1"}))
    github.fail("GET", refusal(503, "Unavailable"), times=5, path=".jsonl")
    assert repository.job(github, Crew({"a": "1"})).exit_code == 1
    assert "GitHub answered 503 (Unavailable). The run was judged on its min" in github.bodies[0]


def test_suites_and_variants_keep_their_own_histories_and_incidents(github, repository):
    repository.suite("a", path="other.yaml")
    for variables in ({}, {"CREWGATE_CONFIG": "other.yaml"}, {"CREWGATE_VARIANT": "large"}):
        night = repository.night(github, Crew({"a": "1"}), **variables)
        assert night.report.baseline is None
    repository.night(github, CREWGATE_CONFIG="other.yaml")
    assert [issue["state"] for issue in github.issues] == ["open", "closed", "open"]
    assert sum(path.endswith("badge.svg") for path in github.files) == 3


def test_a_matrix_of_shards_posts_one_comment_and_keeps_one_record(github, repository):
    def matrix(start, run, shards):
        for number in shards:
            inputs = {"CREWGATE_SHARD": f"{number}/3", "CREWGATE_OUT": f"{run}/{number}"}
            shard = start(github, Crew({"b": "1"}), run=run, **inputs)
            assert outputs(shard.environ)["artifact"].endswith(f"-shard-{number}-of-3")
        return start(github, run=run, CREWGATE_MERGE=str(run))

    assert matrix(repository.night, 1, [1, 2, 3]).exit_code == 1
    assert (len(github.records), len(github.issues), github.bodies) == (1, 1, [])
    assert matrix(repository.job, 2, [1, 2, 3]).exit_code == 0
    assert "2 of 3 cases pass, 1 known" in github.bodies[0]
    assert matrix(repository.job, 3, [1, 3]).exit_code == 3
    (comment,) = github.bodies
    assert "a shard is missing: 2/3" in comment
    assert repository.job(github, CREWGATE_MERGE="1").exit_code == 2


@pytest.mark.parametrize(("name", "value"), [("trials", "abc"), ("comment", "?"), ("shard", "9")])
def test_a_malformed_input_gets_a_comment_on_its_own_suite(github, repository, name, value):
    inputs = {"CREWGATE_CONFIG": "other.yaml", "CREWGATE_OUT": "results"}
    job = repository.job(github, **inputs, **{f"CREWGATE_{name.upper()}": value})
    assert job.exit_code == 2
    assert f"The input `{name}` is wrong: '{value}' is not" in github.bodies[0]
    assert "`other.yaml`" in github.bodies[0]
    assert commands(job.output)[0].startswith("::error")
    assert Path("results/report.json").exists()


def test_only_a_night_of_the_default_branch_makes_recordings(github, repository):
    folders = []

    class Watched(Crew):
        def evaluate(self, session):
            folders.append(session.plan.options.recordings)
            return super().evaluate(session)

    shared = {"CREWGATE_RECORDINGS": "shared"}
    night = repository.night(github, Watched(), **shared)
    assert outputs(night.environ)["recorded"] == "true"
    for tier in ("smoke", "nightly"):
        pull = repository.job(github, Watched(), CREWGATE_TIER=tier, **shared)
        assert "recorded" not in outputs(pull.environ)
    assert folders == [Path("shared"), Path("shared"), None]


def test_a_run_is_dropped_on_the_branch_that_origin_points_to(github, repository):
    repository.night(github, Crew(days_ago=2))
    repository.night(github, Crew({"a": "1"}, days_ago=1), run=777)
    before = dict(github.files)
    subprocess.run(["git", "init", "-q"], check=True)
    subprocess.run(
        ["git", "remote", "add", "origin", f"git@127.0.0.1:{REPOSITORY}.git"], check=True
    )
    env = {"GITHUB_API_URL": github.url, "GH_TOKEN": ""}
    assert "Set GH_TOKEN" in repository.command("history", "list", env=env).output
    env["GH_TOKEN"] = TOKEN
    address = f"https://github.com/{REPOSITORY}/actions/runs/777/attempts/1"
    assert repository.command("history", "drop", address, env=env).exit_code == 0
    assert repository.command("history", "list", env=env).output.endswith("dropped\n")
    assert github.files.items() > before.items()
    assert repository.job(github, Crew({"a": "1"})).exit_code == 1
    github.fail("PUT", FORBIDDEN)
    refused = repository.command("history", "restore", "777", env=env)
    assert (refused.exit_code, "contents: write" in refused.output) == (3, True)
