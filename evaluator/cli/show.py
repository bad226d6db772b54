"""`crewgate show`."""

import contextlib
from pathlib import Path

import click

from evaluator.cli.options import with_options
from evaluator.errors import BadUsage
from evaluator.options import Options
from evaluator.report.model import Report, TrialRecord
from evaluator.report.store import read_report, read_trace
from evaluator.report.terminal import print_trial
from evaluator.text import fits, listing, quote


@click.command()
@click.argument("what", required=False)
@click.option("--trial", type=click.IntRange(1), metavar="N", help="The trial's number.")
@click.option("--full", is_flag=True, help="Show every prompt and reply, whole.")
@with_options("out")
def show(what: str | None, trial: int | None, full: bool, options: Options) -> None:
    """Show one trial as a tree.

    WHAT is a trace's file, a run's folder, or a case's name or glob in the last run.
    Unless told which, it shows the first trial that did not pass.
    """
    folder, case, path = options.out, what, Path(what or "")
    if what and path.suffix == ".json" and path.name != "report.json":
        print_trial(read_trace(path), _record_beside(path), full=full)
        return
    if what and (path.name == "report.json" or (path / "report.json").exists()):
        folder, case = path.parent if path.name == "report.json" else path, None
    record = _choose(read_report(folder / "report.json"), case, trial)
    if not (folder / record.trace).resolve().is_relative_to(folder.resolve()):
        raise BadUsage(f"{folder / 'report.json'} is damaged: it names a trace outside its folder.")
    print_trial(read_trace(folder / record.trace), record, full=full)


def _choose(report: Report, glob: str | None, number: int | None) -> TrialRecord:
    cases = [case for case in report.cases if fits(case.name, glob or "*")]
    if glob and not cases:
        names = listing(quote(case.name) for case in report.cases)
        raise BadUsage(f"No case matches {quote(glob)}. The run has {names}.")
    records = [r for case in cases for r in case.records if number in (None, r.number)]
    if not records:
        why = report.problem or "Leave out --trial to see the first."
        raise BadUsage(f"The run has no such trial. {why}")
    return min(records, key=lambda record: ("fail", "error", "pass").index(record.outcome))


def _record_beside(trace: Path) -> TrialRecord | None:
    """The trial's grades, if its trace is still in the folder of its run."""
    with contextlib.suppress(BadUsage):
        for case in read_report(trace.resolve().parent.parent).cases:
            for record in case.records:
                if Path(record.trace).name == trace.name:
                    return record
    return None
