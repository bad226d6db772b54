"""`crewgate github`: from GitHub's event and the action's inputs to published results."""

import contextlib
import dataclasses
import os
import sys
from collections.abc import Iterator
from pathlib import Path

import click

from evaluator.cli.options import run_options
from evaluator.cli.progress import display
from evaluator.cli.publishing import present
from evaluator.errors import BadUsage, CrewgateError
from evaluator.github.client import GitHubClient
from evaluator.github.forks import comment_for_fork
from evaluator.github.history import GitHubHistory
from evaluator.github.job import GitHubJob
from evaluator.github.publish import ResultPublisher
from evaluator.github.runner import commands_stopped, set_outputs, warn
from evaluator.options import RunOptions
from evaluator.pipeline import Pipeline
from evaluator.plan import Plan, make_plan
from evaluator.project.base_commit import BaseReference
from evaluator.report.model import Report
from evaluator.report.store import ReportStore
from evaluator.run.progress import ProgressListener
from evaluator.run.setup import redactor_for
from evaluator.run.shards import Shards
from evaluator.sandbox.spec import PackageCache
from evaluator.text import count

_PARSED = (str, Path, int, tuple)


class _CommandThatPublishesMistakes(click.Command):
    """A command that publishes a malformed input in the comment, like any other mistake."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, list(args))
        except click.BadParameter as error:
            if not (error.param and os.environ.get("GITHUB_EVENT_NAME")):
                raise
            name = (error.param.name or "").replace("_", "-")
            mistake = BadUsage(f"The input `{name}` is wrong: {error.message}")
        # The inputs that can be parsed still identify this job's comment.
        lenient = click.Context(self, resilient_parsing=True)
        super().parse_args(lenient, args)
        sound = {name: each for name, each in lenient.params.items() if isinstance(each, _PARSED)}
        names = (field.name for field in dataclasses.fields(RunOptions))
        options = RunOptions(**{name: lenient.params[name] for name in names if name in sound})
        variant, comment = lenient.params["variant"], sound.get("comment") is not False
        sys.exit(_refuse(mistake, *_start(options, variant, comment)))


@click.command(cls=_CommandThatPublishesMistakes)
@run_options
@click.option(
    "--merge",
    envvar="CREWGATE_MERGE",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="Run nothing: join the shards in this folder, and publish their result.",
)
@click.option(
    "--fork-reports",
    envvar="CREWGATE_FORK_REPORTS",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="Run nothing: comment with the reports that a fork's job left in this folder.",
)
@click.option(
    "--variant",
    envvar="CREWGATE_VARIANT",
    default="",
    help="A name that tells apart jobs which run the same suite and tier.",
)
@click.option(
    "--comment/--no-comment",
    envvar="CREWGATE_COMMENT",
    default=True,
    help="Whether to comment on the pull request.",
)
def github(
    options: RunOptions, merge: Path | None, fork_reports: Path | None, variant: str, comment: bool
) -> None:
    """Run the suite in a GitHub Actions job, and publish the result.

    The token is read from CREWGATE_GITHUB_TOKEN, and a webhook from CREWGATE_WEBHOOK_URL.
    """
    publisher, history = _start(options, variant, comment)
    if fork_reports:
        comment_for_fork(fork_reports, publisher.job, history.client)
    else:
        sys.exit(_evaluate(options, merge, publisher, history))


def _start(
    options: RunOptions, variant: str, comment: bool
) -> tuple[ResultPublisher, GitHubHistory]:
    # These are removed so that no build or trial inherits them, and no suite can ask for them.
    token = os.environ.pop("CREWGATE_GITHUB_TOKEN", "").strip()
    webhook = os.environ.pop("CREWGATE_WEBHOOK_URL", "").strip()
    job = GitHubJob.from_environment(os.environ)
    client = GitHubClient(job.api_url, token) if token else None
    publisher = ResultPublisher.for_job(job, options, client, variant=variant, comment=comment)
    return publisher, GitHubHistory(
        job=job, subject=publisher.subject, options=options, client=client, webhook=webhook
    )


def _evaluate(
    options: RunOptions, merge: Path | None, publisher: ResultPublisher, history: GitHubHistory
) -> int:
    """Run or merge the suite, publish the result or the reason for none, and give the exit code."""
    job = publisher.job
    try:
        plan = _plan_for(job, options, merge, history.client)
        publisher, settings = publisher.for_tier(plan.tier_name), plan.suite.settings
        history = dataclasses.replace(
            history,
            subject=publisher.subject,
            settings=settings.history,
            incident=settings.incident,
        )
        if (exit_code := publisher.repeat_earlier_result()) is not None:
            return exit_code
        publisher.name_artifact()
        pipeline = _pipeline(plan, publisher, history)
        if merge:
            store = ReportStore(options.out, redactor_for(plan))
            report = pipeline.merge(_shards_of(plan, merge), store)
        else:
            report = pipeline.run(plan)
    except CrewgateError as error:
        return _refuse(error, publisher, history)
    if job.on_default_branch and not (plan.tier.replay or merge):
        set_outputs(job.environ, {"recorded": "true"})
    if job.has_no_secrets and report.only_lacks_secrets and settings.forks == "warn":
        not_run = count(report.verdicts["error"], "case")
        warn(f"{not_run} did not run, since this pull request has no secrets.")
        return 0
    return report.exit_code


def _plan_for(
    job: GitHubJob, options: RunOptions, merge: Path | None, client: GitHubClient | None
) -> Plan:
    if job.event == "pull_request_target":
        raise BadUsage(
            "`pull_request_target` either tests the base branch or hands your keys to a "
            "fork's code. Use `pull_request`, and crewgate-forks.yml for a fork's comment."
        )
    if merge and options.shard:
        raise BadUsage("Give `shard` to the jobs that run, and `merge` to the one after them.")
    plan = make_plan(options, os.environ, event=job.event, labels=job.labels, commit=job.commit)
    plan = dataclasses.replace(plan, package_cache=_package_cache(job))
    if ref := options.base or job.base_commit:
        base = BaseReference(
            ref=ref,
            head=None if options.base else job.commit,
            server_url=job.server_url,
            token=client.token if client else None,
        )
        plan = dataclasses.replace(plan, base=base)
    if job.on_default_branch or plan.tier.replay:
        return plan
    # On a runner that keeps its disk, other pull requests would replay what this one recorded.
    return dataclasses.replace(plan, options=dataclasses.replace(options, recordings=None))


def _package_cache(job: GitHubJob) -> PackageCache | None:
    """The default branch fills the cache and never reads it. Only the test of a change reads it."""
    if not (folder := job.environ.get("CREWGATE_PACKAGE_CACHE")):
        return None
    if job.on_default_branch:
        return PackageCache(
            folder=Path(folder), on_saved=lambda name: set_outputs(job.environ, {"packages": name})
        )
    return PackageCache(folder=Path(folder)) if job.tests_a_change else None


def _pipeline(plan: Plan, publisher: ResultPublisher, history: GitHubHistory) -> Pipeline:
    """Workflow commands are switched off whenever the log may show text from the crew."""

    @contextlib.contextmanager
    def display_in_log(plan: Plan) -> Iterator[ProgressListener]:
        with commands_stopped(), display(plan) as progress:
            yield progress

    def publish(report: Report) -> None:
        with commands_stopped():
            present(report, plan.options, plan.environ)
        publisher.publish(report)

    return Pipeline(history=history, display=display_in_log, publish=publish)


def _shards_of(plan: Plan, folder: Path) -> Shards:
    shards = Shards.read([folder], plan.options.out)
    report = shards.report
    if (report.suite, report.tier, report.commit) != (plan.suite_path, plan.tier_name, plan.commit):
        raise BadUsage(
            f"The shards in {folder} ran the {report.tier} tier of {report.suite} at "
            f"{report.commit}, which is not this job's. Give both the same `config` and `tier`."
        )
    return shards


def _refuse(error: CrewgateError, publisher: ResultPublisher, history: GitHubHistory) -> int:
    history.write(publisher.publish_refusal(error))
    return error.exit_code
