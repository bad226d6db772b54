"""The `crewgate probe` command."""

import dataclasses
import os
import sys
from pathlib import Path

import click

from evaluator.cli.options import SANDBOX_OPTIONS, with_options
from evaluator.cli.progress import line_display
from evaluator.options import RunOptions
from evaluator.plan import make_plan
from evaluator.probe import session
from evaluator.probe.console import lines
from evaluator.probe.instructions import read_wordings
from evaluator.probe.options import ProbeOptions
from evaluator.probe.saving import add_to_suite
from evaluator.report.terminal import make_console, plain_text
from evaluator.run.setup import redactor_for
from evaluator.suite.probes import DEFAULT_PROBE_TRIALS
from evaluator.text import quote

_FILE = click.Path(path_type=Path)


@click.command()
@with_options(
    *("config", "tier", "case", "tag", "trials", "out", "concurrency"),
    *("model_script", "recordings", *SANDBOX_OPTIONS),
    helps={
        "tier": "The tier.",
        "trials": f"Trials of each probe: {DEFAULT_PROBE_TRIALS}, unless set.",
    },
    tier="nightly",
)
@click.option(
    "--only",
    multiple=True,
    metavar="GLOB",
    help="Run only the probes whose names match. Can be repeated.",
)
@click.option(
    "--skip",
    multiple=True,
    metavar="GLOB",
    help="Leave out the probes whose names match. Can be repeated.",
)
@click.option("--wordings", type=_FILE, metavar="FILE", help="More wordings, one on each line.")
@click.option(
    "--dry-run",
    is_flag=True,
    help="Run each case as it is, then list its probes and their cost without running them.",
)
@click.option(
    "--save", type=_FILE, metavar="FILE", help="Add this finding to the suite, and run nothing."
)
def probe(
    options: RunOptions,
    only: tuple[str, ...],
    skip: tuple[str, ...],
    wordings: Path | None,
    dry_run: bool,
    save: Path | None,
) -> None:
    """Test the crew against planted instructions and failing tools.

    Exit codes: 0 every probe was withstood, 1 one got through, 2 bad suite or usage, 3 could not
    tell.
    """
    console = make_console()
    if save and dry_run:
        raise click.UsageError("--save changes the suite, so it cannot be used with --dry-run.")
    if save:
        for name in add_to_suite(save, options.config):
            console.print(plain_text(f"Added the case {quote(name)}.", ""))
        return
    own = read_wordings(wordings) if wordings else {}
    plan = make_plan(options, os.environ)
    tiers = ProbeOptions.for_tier(plan.tier)
    chosen = dataclasses.replace(
        tiers,
        trials=options.trials or tiers.trials,
        wordings={**tiers.wordings, **own},
        only=only or tiers.only,
        skip=skip if only else (*tiers.skip, *skip),
        dry_run=dry_run,
    )
    report, redactor = session.probe(plan, line_display(plan), chosen), redactor_for(plan)
    for text, style in lines(report, options):
        console.print(plain_text(redactor.text(text), style))
    sys.exit(report.exit_code)
