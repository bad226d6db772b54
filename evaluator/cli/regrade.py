"""The `crewgate regrade` command."""

import dataclasses
import functools
import os
import sys
from pathlib import Path

import click

from evaluator.cli.options import SANDBOX_OPTIONS, saved_run, with_options
from evaluator.cli.publishing import terminal_pipeline
from evaluator.options import RunOptions
from evaluator.plan import make_plan
from evaluator.run import regrade as regrading
from evaluator.run.saved import SavedRun


@click.command()
@saved_run
@click.option(
    "--out",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="Where the new report goes: RUN/regraded.",
)
@with_options(
    "config",
    "tier",
    "case",
    "tag",
    "concurrency",
    "model_script",
    *SANDBOX_OPTIONS,
    helps={"tier": "The tier: that of RUN, unless set."},
)
def regrade(run: Path, out: Path | None, options: RunOptions) -> None:
    """Grade saved traces with today's suite. The crew does not run.

    RUN is the folder of an earlier run, .crewgate unless given, and is left as it is.
    """
    saved = SavedRun.read(run)
    out = out or saved.folder / "regraded"
    options = dataclasses.replace(options, out=out, tier=options.tier or saved.report.tier)
    plan = make_plan(options, os.environ, commit=saved.report.commit)
    pipeline = terminal_pipeline(options, plan.environ)
    sys.exit(pipeline.run(plan, functools.partial(regrading.regrade, saved)).exit_code)
