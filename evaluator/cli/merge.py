"""`crewgate merge`."""

import os
import sys
from pathlib import Path

import click

from evaluator.cli.options import with_options
from evaluator.cli.run import keep, local_occasion, present, recall
from evaluator.options import RunOptions
from evaluator.run.shards import Shards
from evaluator.verdicts.review import reviewed


@click.command()
@click.argument("folders", metavar="DIR...", nargs=-1, required=True, type=Path)
@with_options("out", "baseline", "history", "write_history")
def merge(folders: tuple[Path, ...], options: RunOptions) -> None:
    """Join the shards of a run into one report and verdict.

    Each DIR is the --out of a shard, or a folder of those.
    """
    trigger = local_occasion(options)
    shards = Shards.read(folders, options.out)
    report = shards.joined()
    report = reviewed(report, recall(options, report.suite), trigger)
    shards.gather_traces(options.out)
    report = present(report, options, os.environ)
    keep(report, options, trigger)
    sys.exit(report.exit_code)
