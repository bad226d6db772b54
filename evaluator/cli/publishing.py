"""Builds the pipeline of a command that is run in a terminal or a CI job's log."""

import functools
import os
from collections.abc import Mapping

import click

from evaluator.cli.progress import display
from evaluator.errors import BadUsage
from evaluator.history.keeper import HistoryKeeper
from evaluator.history.trigger import Trigger
from evaluator.options import RunOptions
from evaluator.pipeline import Pipeline
from evaluator.report.model import Report
from evaluator.report.otlp import export
from evaluator.report.terminal import print_report
from evaluator.report.views import write_views
from evaluator.text import escape_for_log


def terminal_pipeline(options: RunOptions, environ: Mapping[str, str]) -> Pipeline:
    """Make a pipeline that shows progress, prints the result and uses the history in the flags."""
    if options.write_history and not options.history:
        raise BadUsage("--write-history needs --history DIR, the folder to record in.")
    event = os.environ.get("GITHUB_EVENT_NAME", "")
    trigger = Trigger(
        default_branch=bool(options.write_history),
        proposal=event.startswith("pull_request") or event == "merge_group",
    )
    return Pipeline(
        history=HistoryKeeper(options=options, trigger=trigger, warn=_warn),
        display=display,
        publish=functools.partial(present, options=options, environ=environ),
    )


def present(report: Report, options: RunOptions, environ: Mapping[str, str]) -> None:
    """Write the report's views beside it, print it, and export its traces if that was asked for."""
    write_views(report, options.out)
    print_report(report, options.out)
    if options.otlp and (warning := export(report, options.out, options.otlp, environ)):
        _warn(warning)


def _warn(message: str) -> None:
    click.echo(escape_for_log(message), err=True)
