"""The `crewgate run` command."""

import os
import subprocess
import sys

import click
from rich.console import Console

from evaluator.cli.estimate import print_plan
from evaluator.cli.options import run_options
from evaluator.cli.progress import line_display
from evaluator.cli.publishing import terminal_pipeline
from evaluator.cli.refusal import CommandThatRetiresShardReports
from evaluator.options import RunOptions
from evaluator.plan import Plan, make_plan
from evaluator.rehearsal.console import print_rehearsal
from evaluator.rehearsal.model import REHEARSAL_FOLDER
from evaluator.rehearsal.run import run_rehearsal


@click.command(cls=CommandThatRetiresShardReports)
@run_options
@click.option("--dry-run", is_flag=True, help="Print the plan and an estimate, and run nothing.")
@click.option(
    "--rehearse",
    is_flag=True,
    help="See that the project builds, starts and reaches a model. It needs no key, contacts no "
    "host and grades nothing.",
)
def run(options: RunOptions, dry_run: bool, rehearse: bool) -> None:
    """Run the suite, and write its report and traces."""
    event = os.environ.get("GITHUB_EVENT_NAME")
    commit = _checked_out(options) if options.write_history or options.shard else None
    plan = make_plan(options, os.environ, event=event, commit=commit)
    pipeline = terminal_pipeline(options, plan.environ)
    if dry_run:
        print_plan(pipeline.with_history(plan))
        return
    if rehearse:
        sys.exit(_rehearse(plan))
    sys.exit(pipeline.run(plan).exit_code)


def _rehearse(plan: Plan) -> int:
    report = run_rehearsal(plan, line_display(plan))
    print_rehearsal(Console(highlight=False), report, plan.options.out / REHEARSAL_FOLDER)
    return report.exit_code


def _checked_out(options: RunOptions) -> str | None:
    """Return the commit that the suite's folder is at, or None if it is in no repository."""
    folder = options.config if options.config.is_dir() else options.config.parent
    try:
        git = subprocess.run(
            ["git", "rev-parse", "HEAD"], cwd=folder, capture_output=True, text=True
        )
    except OSError:
        return None
    return git.stdout.strip() if git.returncode == 0 else None
