"""`crewgate show`."""

import contextlib
from pathlib import Path

import click

from evaluator.cli.options import with_options
from evaluator.errors import BadUsage
from evaluator.options import RunOptions
from evaluator.report.model import Report, TrialRecord
from evaluator.report.reading import REPORT_FILE, read_report, read_trace, read_trial_trace
from evaluator.report.terminal import print_trial
from evaluator.text import listing, matches_glob, quote


@click.command()
@click.argument("what", required=False)
@click.option("--trial", type=click.IntRange(1), metavar="N", help="The trial's number.")
@click.option("--full", is_flag=True, help="Show every prompt and reply, whole.")
@with_options("out", helps={"out": "Where the last run wrote its results."})
def show(what: str | None, trial: int | None, full: bool, options: RunOptions) -> None:
    """Show one trial as a tree.

    WHAT is a trace's file, a run's folder, or a case's name or glob in the last run.
    Unless told which, it shows the first trial that did not pass.
    """
    folder, case, path = options.out, what, Path(what or "")
    if path.name == REPORT_FILE:
        folder, case = path.parent, None
    elif path.suffix == ".json":
        print_trial(read_trace(path), _record_beside(path), full=full)
        return
    elif what and _is_a_run(path):
        folder, case = path, None
    record = _choose(read_report(folder / REPORT_FILE), case, trial)
    print_trial(read_trial_trace(record, folder), record, full=full)


def _is_a_run(folder: Path) -> bool:
    try:
        return (folder / REPORT_FILE).exists()
    except OSError:  # A case's name can be too long for a path.
        return False


def _choose(report: Report, glob: str | None, number: int | None) -> TrialRecord:
    cases = [case for case in report.cases if matches_glob(case.name, glob or "*")]
    if glob and not cases:
        names = listing(quote(case.name) for case in report.cases)
        raise BadUsage(f"No case matches {quote(glob)}. The run has {names}.")
    records = [record for case in cases for record in case.records]
    if not records:
        why = report.problem or (cases[0].reason if cases else "")
        raise BadUsage(f"There is no trial to show. {why}".strip())
    if number and not (records := [record for record in records if record.number == number]):
        raise BadUsage(f"There is no trial {number}. Leave out --trial to see the first.")
    return min(records, key=lambda record: ("fail", "error", "pass").index(record.outcome))


def _record_beside(trace: Path) -> TrialRecord | None:
    """The trial's grades, if its trace is still in the folder of its run."""
    with contextlib.suppress(BadUsage):
        for case in read_report(trace.resolve().parent.parent).cases:
            for record in case.records:
                if Path(record.trace).name == trace.name:
                    return record
    return None
