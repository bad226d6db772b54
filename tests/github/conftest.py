from functools import partial

import pytest

from evaluator.github.client import GitHubClient
from evaluator.github.job import GitHubJob
from evaluator.github.publish import ResultPublisher
from evaluator.options import RunOptions
from tests.support.github import job_environment, serve_github
from tests.support.nights import Repository


@pytest.fixture
def github():
    with serve_github() as stand_in:
        yield stand_in


@pytest.fixture
def start_job(github, tmp_path, monkeypatch):
    """Make the publisher of a job, as `crewgate github` does."""
    monkeypatch.chdir(tmp_path)

    def start(event=None, *, options=None, variant="", comment=True, variables=None, **run):
        environ = job_environment(github, tmp_path, event, **run) | (variables or {})
        token = environ["CREWGATE_GITHUB_TOKEN"]
        return ResultPublisher.for_job(
            GitHubJob.from_environment(environ),
            options or RunOptions(),
            GitHubClient(github.url, token) if token else None,
            variant=variant,
            comment=comment,
        )

    return start


@pytest.fixture
def repository(tmp_path, monkeypatch):
    """Jobs run in this process, and do not wait between retries."""
    monkeypatch.setattr(
        "evaluator.cli.github.GitHubClient", partial(GitHubClient, sleep=lambda _: None)
    )
    return Repository(tmp_path, monkeypatch)
