"""`crewgate run`."""

import os
import subprocess
import sys
from collections.abc import Mapping

import click

from evaluator.cli.estimate import print_plan
from evaluator.cli.options import run_options
from evaluator.cli.progress import display
from evaluator.errors import BadUsage
from evaluator.history.archive import History, HistoryArchive, history_from_report
from evaluator.history.store import FolderStore, HistoryError
from evaluator.options import RunOptions
from evaluator.plan.model import Plan, make_plan
from evaluator.report.model import Report
from evaluator.report.otlp import export
from evaluator.report.store import ReportStore
from evaluator.report.terminal import print_report
from evaluator.report.views import write_views
from evaluator.run.loop import evaluate
from evaluator.secrets import Redactor
from evaluator.text import escape_for_log
from evaluator.verdicts.review import Trigger, reviewed


@click.command()
@run_options
@click.option("--dry-run", is_flag=True, help="Print the plan and an estimate, and run nothing.")
def run(options: RunOptions, dry_run: bool) -> None:
    """Run the suite, and write its report and traces."""
    event = os.environ.get("GITHUB_EVENT_NAME")
    commit = _checked_out(options) if options.write_history or options.shard else None
    plan = make_plan(options, os.environ, event=event, commit=commit)
    if dry_run:
        print_plan(plan)
        return
    trigger = local_occasion(options)
    # Read first: the baseline may be the very report that this run replaces.
    past = None if options.shard else recall(options, plan.suite_path)
    report = execute(plan, past, trigger)
    keep(report, options, trigger)
    sys.exit(report.exit_code)


def execute(plan: Plan, past: History | None = None, trigger: Trigger | None = None) -> Report:
    """Run a plan in view of the user, and leave every view of its report beside the report."""
    with display(plan) as progress:
        report = evaluate(plan, progress)
    report = reviewed(report, past or History(), trigger or Trigger())
    return present(report, plan.options, plan.environ)


def present(report: Report, options: RunOptions, environ: Mapping[str, str]) -> Report:
    report = ReportStore(options.out, Redactor.for_environment(environ)).write_report(report)
    write_views(report, options.out)
    print_report(report, options.out)
    if options.otlp and (warning := export(report, options.out, options.otlp, environ)):
        click.echo(escape_for_log(warning), err=True)
    return report


def local_occasion(options: RunOptions) -> Trigger:
    if options.write_history and not options.history:
        raise BadUsage("--write-history needs --history DIR, the folder to record in.")
    event = os.environ.get("GITHUB_EVENT_NAME", "")
    proposal = event.startswith("pull_request") or event == "merge_group"
    return Trigger(default_branch=bool(options.write_history), proposal=proposal)


def recall(options: RunOptions, suite: str) -> History:
    if options.baseline:
        return history_from_report(options.baseline)
    return (
        HistoryArchive(store=FolderStore(options.history), suite=suite).read()
        if options.history
        else History()
    )


def keep(report: Report, options: RunOptions, trigger: Trigger) -> None:
    if not (options.write_history and options.history) or report.shard:
        return
    record = trigger.record(report)
    try:
        archive = HistoryArchive(store=FolderStore(options.history), suite=report.suite)
        archive.add(report, record, badge=record.is_whole_night)
    except HistoryError as error:
        message = f"The history was not written: {error} The results are in {options.out}."
        click.echo(escape_for_log(message), err=True)


def _checked_out(options: RunOptions) -> str | None:
    folder = options.config if options.config.is_dir() else options.config.parent
    try:
        git = subprocess.run(
            ["git", "rev-parse", "HEAD"], cwd=folder, capture_output=True, text=True
        )
    except OSError:
        return None
    return git.stdout.strip() if git.returncode == 0 else None
