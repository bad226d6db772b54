"""`crewgate regrade`."""

import dataclasses
import os
import sys
from pathlib import Path

import click

from evaluator.cli.options import SANDBOX_OPTIONS, saved_run, with_options
from evaluator.cli.progress import display
from evaluator.cli.run import present
from evaluator.history.archive import History
from evaluator.options import RunOptions
from evaluator.plan.model import make_plan
from evaluator.run import regrade as regrading
from evaluator.run.saved import SavedRun
from evaluator.verdicts.review import Trigger, reviewed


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
    with display(plan) as progress:
        report = regrading.regrade(plan, saved, progress)
    report = present(reviewed(report, History(), Trigger()), options, plan.environ)
    sys.exit(report.exit_code)
