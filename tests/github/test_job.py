import json

import pytest

from evaluator.errors import BadUsage
from evaluator.github.job import GitHubJob
from tests.support.needs import shared_data


def job_for(name, path, **variables):
    environ = {
        "GITHUB_EVENT_NAME": name,
        "GITHUB_EVENT_PATH": str(path),
        "GITHUB_REPOSITORY": "Codertocat/Hello-World",
        "GITHUB_SHA": "the merge commit",
    }
    return GitHubJob.from_environment(environ | variables)


def test_a_pull_request_is_known_by_its_head_commit():
    job = job_for("pull_request", shared_data("webhooks/pull_request.json"))
    assert (job.pull_request, job.commit) == (2, "ec26c3e57ca3a959ca5aad62de7213c562f8c821")
    assert not job.from_fork
    assert job.asks_for_trials("smoke")


def test_an_unrelated_label_changes_nothing_until_somebody_re_runs_the_job():
    path = shared_data("webhooks/pull_request_labeled.json")
    assert job_for("pull_request", path).labels == ("bug",)
    assert not job_for("pull_request", path).asks_for_trials("smoke")
    assert job_for("pull_request", path, GITHUB_RUN_ATTEMPT="2").asks_for_trials("smoke")


@pytest.mark.parametrize("name", ["push", "merge_group", "workflow_dispatch", "workflow_run"])
def test_other_events_have_no_pull_request(name):
    job = job_for(name, shared_data(f"webhooks/{name}.json"))
    assert (job.pull_request, job.commit) == (None, "the merge commit")


def test_a_deleted_fork_is_still_a_fork(tmp_path):
    event = json.loads(shared_data("webhooks/pull_request.json").read_text())
    event["pull_request"]["head"]["repo"] = None
    (tmp_path / "event.json").write_text(json.dumps(event))
    assert job_for("pull_request", tmp_path / "event.json").from_fork


def test_outside_a_job_it_points_to_crewgate_run():
    with pytest.raises(BadUsage, match="crewgate run"):
        GitHubJob.from_environment({})


def test_an_unreadable_event_is_named(tmp_path):
    (tmp_path / "event.json").write_text("{")
    with pytest.raises(BadUsage, match="GITHUB_EVENT_PATH"):
        job_for("push", tmp_path / "event.json")
