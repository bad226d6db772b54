"""Formats the results of `crewgate probe` for the terminal."""

from collections.abc import Iterator

from evaluator.options import RunOptions
from evaluator.probe.model import ProbeReport
from evaluator.report import wording
from evaluator.report.terminal.probes import StyledLine, probe_lines
from evaluator.text import count

_COLOURS = {0: "green", 1: "red", 3: "yellow"}


def lines(report: ProbeReport, options: RunOptions) -> Iterator[StyledLine]:
    """Yield the probes case by case, followed by what was not covered and a summary."""
    summary = report.summary
    if report.is_dry_run:
        yield from ((result.name, "") for result in summary.results)
    else:
        yield from probe_lines(summary.results, options.out, options.config)
    yield "", ""
    yield from ((note, "dim") for note in summary.notes)
    yield from ((problem, "yellow") for problem in summary.problems)
    spent = count(report.usage.live_calls, "live model call")
    totals = " · ".join(
        [*wording.probe_totals(summary), spent, wording.dollars(report.usage.cost_usd)]
    )
    if report.is_dry_run:
        totals = f"{_estimate(report)} Making this plan took {spent}."
    yield totals, f"bold {_COLOURS[report.exit_code]}"
    if summary.outcome == "withstood":
        yield wording.PROBES_CAVEAT, ""


def _estimate(report: ProbeReport) -> str:
    trials = sum(result.planned_trials for result in report.results)
    return (
        f"{count(len(report.results), 'probe')} would take {count(trials, 'trial')}. At the cost "
        f"of the passing trials, that is {count(report.estimated_calls, 'model call')} "
        f"({wording.dollars(report.estimated_usd)})."
    )
