"""The `crewgate merge` command."""

import os
import sys
from pathlib import Path

import click

from evaluator.cli.options import with_options
from evaluator.cli.publishing import terminal_pipeline
from evaluator.options import RunOptions
from evaluator.report.store import ReportStore
from evaluator.run.shards import Shards
from evaluator.secrets import Redactor


@click.command()
@click.argument("folders", metavar="DIR...", nargs=-1, required=True, type=Path)
@with_options("out", "baseline", "history", "write_history")
def merge(folders: tuple[Path, ...], options: RunOptions) -> None:
    """Join the shards of a run into one report and verdict.

    Each DIR is the --out of a shard, or a folder of those.
    """
    pipeline = terminal_pipeline(options, os.environ)
    store = ReportStore(options.out, Redactor.for_environment(os.environ))
    sys.exit(pipeline.merge(Shards.read(folders, options.out), store).exit_code)
