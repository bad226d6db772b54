"""`crewgate history`: list the stored runs, and take one out of the baseline or put it back."""

import functools
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import click

from evaluator.cli.options import Command, with_options
from evaluator.errors import BadUsage, CannotEvaluate
from evaluator.github.remote import history_branch
from evaluator.history.archive import WEEKS_READ, HistoryArchive
from evaluator.history.baseline import bad_runs_by_case
from evaluator.history.exclusions import ExclusionRecord, find_run
from evaluator.history.records import RunRecord
from evaluator.history.store import FolderStore, HistoryError, HistoryStore
from evaluator.options import RunOptions
from evaluator.stats import pooled
from evaluator.suite import read_suite, suite_file
from evaluator.text import clip, escape_for_log, listing, quote

_HEADER = ("RUN", "STARTED (UTC)", "TIER", "COMMIT", "VERDICT", "PASSED", "")


@click.group()
def history() -> None:
    """List the default branch's runs, or take one out of the baseline.

    The history is the folder given by --history, or else the history branch on GitHub, which needs
    a token in GH_TOKEN or GITHUB_TOKEN.
    """


def _with_archive(command: Command) -> Command:
    """Give a command the flags that locate a history, and pass it that history's archive."""

    @with_options("config", "history")
    @click.option(
        "--repository",
        envvar="GITHUB_REPOSITORY",
        metavar="OWNER/NAME",
        help="The GitHub repository. By default it is the one that `origin` points to.",
    )
    @click.option(
        "--variant",
        envvar="CREWGATE_VARIANT",
        default="",
        help="The action's `variant` input, if the jobs that wrote the history have one.",
    )
    @functools.wraps(command)
    def located(options: RunOptions, repository: str | None, variant: str, **given: str) -> None:
        suite = Path(os.path.relpath(suite_file(options.config))).as_posix()
        store = _store(options, repository)
        try:
            command(HistoryArchive(store=store, suite=suite, variant=variant), **given)
        except HistoryError as error:
            raise CannotEvaluate(f"The history could not be used: {error}") from None

    return located


def _store(options: RunOptions, repository: str | None) -> HistoryStore:
    if options.history:
        if not options.history.is_dir():
            raise BadUsage(f"--history: there is no folder {options.history}.")
        return FolderStore(options.history)
    suite = read_suite(options.config)
    return history_branch(repository, suite.settings.history.branch, suite.folder, os.environ)


@history.command("list")
@_with_archive
def list_runs(archive: HistoryArchive) -> None:
    """List the runs that baselines are drawn from, oldest first."""
    if not (runs := archive.stored_runs()):
        click.echo(
            f"No run of {archive.suite} was recorded in the last {WEEKS_READ} weeks. Run this from "
            "the folder that the runs started in, with the same --config and --variant."
        )
        return
    rows = [_HEADER, *_rows(runs, archive.exclusions())]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        click.echo(escape_for_log("  ".join(map(str.ljust, row, widths)).rstrip()))


def _rows(
    runs: Sequence[RunRecord], dropped: Mapping[str, ExclusionRecord]
) -> Iterator[Sequence[str]]:
    bad = bad_runs_by_case([run for run in runs if run.id not in dropped])
    for run in runs:
        note = ""
        if run.id in dropped:
            note = clip(f"dropped: {dropped[run.id].reason}").removesuffix(":")
        elif cases := [quote(name, 40) for name, ids in bad.items() if run.id in ids]:
            note = f"left out of the baseline of {listing(cases, most=3)}, which recovered"
        passed, trials = pooled(case.tally() for case in run.cases.values())
        when, commit = f"{run.at:%Y-%m-%d %H:%M}", (run.commit or "-")[:7]
        yield run.id, when, clip(run.tier, 30), commit, run.verdict, f"{passed}/{trials}", note


@history.command()
@click.argument("run")
@click.option("--reason", default="", help="Why, for whoever reads `history list` later.")
@_with_archive
def drop(archive: HistoryArchive, run: str, reason: str) -> None:
    """Leave a run out of every baseline and trend. Nothing is deleted.

    RUN is an id from `history list`, or the run's date, commit or GitHub run number.
    """
    found = find_run(run, archive.stored_runs())
    changed = archive.set_dropped(found, dropped=True, reason=reason)
    click.echo(
        f"{_describe(found)} {'is now' if changed else 'was already'} left out of the baseline. "
        f"`crewgate history restore {found.id}` puts it back."
    )


@history.command()
@click.argument("run")
@_with_archive
def restore(archive: HistoryArchive, run: str) -> None:
    """Put back a run that `history drop` left out."""
    found = find_run(run, archive.stored_runs())
    changed = archive.set_dropped(found, dropped=False)
    click.echo(f"{_describe(found)} {'counts again' if changed else 'was not dropped'}.")


def _describe(run: RunRecord) -> str:
    return f"The run {run.id} of {run.at:%Y-%m-%d}"
