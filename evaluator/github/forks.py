"""Posts the comment for a pull request from a fork, whose own job has no permission to.

This runs in a `workflow_run` job, which has a token that can write. The job runs none of the fork's
code and treats the fork's artifact as untrusted: the report is validated and rendered here, and
GitHub is asked which pull request it belongs to.
"""

from collections.abc import Iterator
from pathlib import Path
from urllib.parse import urlencode

from pydantic import AliasPath, BaseModel, Field, ValidationError

from evaluator.errors import BadUsage, CannotEvaluate
from evaluator.github.client import GitHubClient, GitHubError
from evaluator.github.comment import CommentMarker, PullRequestComments, remedy_for
from evaluator.github.job import GitHubJob
from evaluator.github.result_key import ResultKey
from evaluator.github.runner import warn
from evaluator.report.markdown import render_comment
from evaluator.report.model import Report
from evaluator.report.reading import REPORT_FILE, read_report

_MOST_REPORTS = 10
_LARGEST_REPORT = 50 * 2**20
_LONGEST_NAME = 200
_ORIGIN = "This ran in the fork's own job, with no secrets, and is that job's account of itself."


class _WorkflowRun(BaseModel):
    """The finished run of the fork's workflow, as the `workflow_run` event describes it."""

    id: int
    run_attempt: int = 1
    event: str
    head_sha: str
    head_branch: str
    owner: str = Field(validation_alias=AliasPath("head_repository", "owner", "login"))


class _WorkflowRunEvent(BaseModel):
    """The payload of a `workflow_run` event."""

    workflow_run: _WorkflowRun


class _OpenPullRequest(BaseModel):
    """The number and head commit of a pull request, as GitHub's API lists it."""

    number: int
    head: str = Field(validation_alias=AliasPath("head", "sha"))


def comment_for_fork(folder: Path, job: GitHubJob, client: GitHubClient | None) -> None:
    """Post a comment for each report in the folder. Raises `BadUsage` or `CannotEvaluate`."""
    run = _finished_run(job)
    if not client:
        raise BadUsage("`fork-reports` comments, so the `github-token` input cannot be empty.")
    try:
        if not (numbers := _pull_requests(client, job.repository, run)):
            print("No open pull request is at that run's commit any more.")
        for name, report in _reports(folder):
            for number in numbers:
                thread = PullRequestComments(
                    client=client, repository=job.repository, number=number
                )
                _comment(thread, job, run, name, report)
    except GitHubError as error:
        raise CannotEvaluate(f"The comment was not posted: {error}.{remedy_for(error)}") from None


def _finished_run(job: GitHubJob) -> _WorkflowRun:
    try:
        run = _WorkflowRunEvent.model_validate_json(
            Path(job.environ["GITHUB_EVENT_PATH"]).read_bytes()
        )
    except (KeyError, OSError, ValidationError):
        raise BadUsage("`fork-reports` is for a job that `workflow_run` starts.") from None
    if run.workflow_run.event != "pull_request":
        raise BadUsage("`fork-reports` is for the run of a pull request, and this was not one.")
    return run.workflow_run


def _pull_requests(client: GitHubClient, repository: str, run: _WorkflowRun) -> list[int]:
    """Ask GitHub which open pull requests are at the run's commit.

    The event lists none for a fork, and the artifact cannot be trusted to name the right one.
    """
    query = urlencode({"state": "open", "head": f"{run.owner}:{run.head_branch}"})
    pulls = client.pages(f"/repos/{repository}/pulls?{query}", _OpenPullRequest)
    return [pull.number for pull in pulls if pull.head == run.head_sha]


def _reports(folder: Path) -> Iterator[tuple[str | None, Report]]:
    """Yield each valid report with the name of its artifact.

    The name is None if there is only one artifact, which is downloaded without its own folder.
    """
    lone = folder / REPORT_FILE
    paths = [lone] if lone.exists() else sorted(folder.glob(f"*/{REPORT_FILE}"))
    whole = [path for path in paths if "-shard-" not in path.parent.name]
    if not whole:
        warn("That run left no report, so there is nothing to comment with.")
    for path in whole[:_MOST_REPORTS]:
        if not path.resolve().is_relative_to(folder.resolve()) or not path.is_file():
            warn("A report was skipped: it is not a regular file inside the artifact.")
        elif path.stat().st_size > _LARGEST_REPORT:
            warn(f"A report was skipped: it is larger than {_LARGEST_REPORT >> 20} MB.")
        else:
            try:
                yield None if path == lone else path.parent.name, read_report(path)
            except BadUsage as damage:
                warn(f"A report was skipped: {damage}")


def _comment(
    thread: PullRequestComments, job: GitHubJob, run: _WorkflowRun, name: str | None, report: Report
) -> None:
    if report.shard:  # A single artifact has no folder name to show that it is a shard.
        warn("A report was skipped: it covers only one shard.")
        return
    suite, tier = report.suite[:_LONGEST_NAME], report.tier[:_LONGEST_NAME]
    subject = ResultKey(suite=suite, tier=tier, chosen_by="input")
    variant = name[:_LONGEST_NAME] if name and name != subject.artifact else ""
    stamp = CommentMarker(
        **subject.model_dump() | {"variant": variant},
        run=run.id,
        attempt=run.run_attempt,
        commit=run.head_sha,
        complete=False,  # So that no later job repeats this verdict in place of running.
        verdict=report.verdict,
    )
    shown = report.model_copy(update={"commit": run.head_sha, "notes": [_ORIGIN, *report.notes]})
    url = f"{job.server_url}/{job.repository}/actions/runs/{run.id}"
    try:
        text = render_comment(shown, run_url=url, variant=variant)
    except (ArithmeticError, LookupError, ValueError):
        warn("A report was skipped: its figures make no sense.")
        return
    print("Commented." if thread.publish(stamp, text) else "The comment holds a newer result.")
