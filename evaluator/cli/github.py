"""`crewgate github`: from GitHub's event and the action's inputs to published results."""

import os
import sys

import click

from evaluator.cli.options import run_options
from evaluator.cli.run import execute
from evaluator.errors import CrewgateError
from evaluator.github.job import Job
from evaluator.github.publish import Publisher
from evaluator.github.runner import commands_stopped
from evaluator.options import Options
from evaluator.run.plan import make_plan


@click.command()
@run_options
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
def github(options: Options, variant: str, comment: bool) -> None:
    """Run the suite in a GitHub Actions job, and publish the result.

    The token that comments is read from CREWGATE_GITHUB_TOKEN.
    """
    # Taken out, so that no build or trial inherits it and no suite can ask for it.
    token = os.environ.pop("CREWGATE_GITHUB_TOKEN", "").strip()
    job = Job.from_environment(os.environ)
    publisher = Publisher.for_job(job, options, token=token, variant=variant, comment=comment)
    sys.exit(_evaluate(options, job, publisher))


def _evaluate(options: Options, job: Job, publisher: Publisher) -> int:
    try:
        plan = make_plan(options, os.environ, event=job.event, labels=job.labels, commit=job.commit)
        publisher = publisher.for_tier(plan.tier_name)
        if (exit_code := publisher.repeat_earlier_result()) is not None:
            return exit_code
        publisher.name_artifact()
        with commands_stopped():
            report = execute(plan)
    except CrewgateError as error:
        publisher.publish_refusal(error)
        return error.exit_code
    publisher.publish(report)
    return report.exit_code
