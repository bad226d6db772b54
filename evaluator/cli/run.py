"""`crewgate run`."""

import os
import sys

import click

from evaluator.cli.options import run_options
from evaluator.cli.progress import display
from evaluator.options import Options
from evaluator.report.console import print_report
from evaluator.report.model import Report
from evaluator.report.views import write_views
from evaluator.run.loop import evaluate
from evaluator.run.plan import Plan, make_plan


@click.command()
@run_options
def run(options: Options) -> None:
    """Run the suite, and write its report and traces."""
    event = os.environ.get("GITHUB_EVENT_NAME")
    sys.exit(execute(make_plan(options, os.environ, event=event)).exit_code)


def execute(plan: Plan) -> Report:
    """Run a plan in view of the user, and leave every view of its report beside the report."""
    with display(plan) as progress:
        report = evaluate(plan, progress)
    write_views(report, plan.options.out)
    print_report(report, plan.options.out)
    return report
