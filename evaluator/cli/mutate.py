"""The `crewgate mutate` command."""

import os
import sys

import click

from evaluator.cli.options import SANDBOX_OPTIONS, with_options
from evaluator.cli.progress import display
from evaluator.mutate import session
from evaluator.mutate.console import lines
from evaluator.options import RunOptions
from evaluator.plan import make_plan
from evaluator.report.terminal import make_console, plain_text
from evaluator.run.setup import redactor_for


@click.command()
@with_options(
    *("config", "tier", "case", "tag", "out", "concurrency", "model_script", "recordings"),
    *SANDBOX_OPTIONS,
    helps={"tier": "The tier."},
    tier="nightly",
)
@click.option("--judge", is_flag=True, help="Run judged checks too. They make live model calls.")
def mutate(options: RunOptions, judge: bool) -> None:
    """List the faults that the suite would miss.

    Each is planted in a passing trial of each case.

    Exit codes: 0 a check caught every fault, 1 one survived, 2 bad suite or usage, 3 could not
    tell.
    """
    plan = make_plan(options, os.environ)
    with display(plan) as progress:
        findings = session.mutate(plan, progress, judge=judge)
    console, redactor = make_console(), redactor_for(plan)
    for text, style in lines(findings):
        console.print(plain_text(redactor.text(text), style))
    sys.exit(findings.exit_code)
