"""Print the comparison of two runs in the terminal."""

import math
import statistics

from rich.console import Console
from rich.table import Table

from evaluator.compare.comparison import RunComparison, RunFigures
from evaluator.compare.difference import RateDifference
from evaluator.report.terminal import plain_text
from evaluator.report.wording import percent
from evaluator.text import clip, count, listing, quote

_MAX_CASES = 20


def print_comparison(console: Console, comparison: RunComparison) -> None:
    """Print both runs' figures, the cases that differ most, and the conclusion."""
    sides = comparison.first, comparison.second
    figures = _table("", *(side.name for side in sides))
    for label, *cells in zip(_LABELS, *map(_figures, sides), strict=True):
        figures.add_row(label, *map(plain_text, cells))
    console.print(figures, "", _cases(comparison), "", sep="\n")
    if (more := len(comparison.cases) - _MAX_CASES) > 0:
        console.print(plain_text(f"… and {count(more, 'case')} with no greater difference.", "dim"))
    for side in sides:
        if failure := side.commonest_failure:
            console.print(
                plain_text(f"{side.name} failed most often with: {clip(failure, 300)}", "dim")
            )
    for note in comparison.notes:
        console.print(plain_text(note, "dim"))
    console.print(plain_text(conclusion(comparison), "bold"))


def conclusion(comparison: RunComparison) -> str:
    """Say which run passes more often, or that the data cannot tell them apart."""
    first, second, gap = comparison.first.name, comparison.second.name, comparison.difference
    cases = "this case" if len(comparison.cases) == 1 else f"these {len(comparison.cases):,} cases"
    if gap.is_clear:
        better, worse = (second, first) if gap.estimate > 0 else (first, second)
        low, high = sorted(round(abs(end) * 100) for end in (gap.low, gap.high))
        return (
            f"{better} passes {cases} more often than {worse}, by {abs(gap.estimate) * 100:.0f} "
            f"points ({_confidence(comparison)} interval {low} to {high})."
        )
    said = (
        f"The data cannot tell {first} and {second} apart: on {cases}, {second} may pass "
        f"anything from {-gap.low * 100:.0f} points less often to {gap.high * 100:.0f} points "
        "more. Four times the trials would about halve that range."
    )
    if apart := [quote(case.name) for case in comparison.cases if case.stands_out]:
        said += f" Taken case by case, they do differ on {listing(apart, most=5)}."
    return said


_LABELS = ("Answered by", "Trials", "Pass rate", "Cost per pass", "Seconds, median", "Seconds, p90")


def _figures(side: RunFigures) -> list[str]:
    several = len(side.models) > 1
    models = [
        f"{model}: {listing(agents, most=3)}" if several and agents else model
        for model, agents in side.models.items()
    ]
    seconds = side.seconds
    slow = seconds[math.ceil(0.9 * len(seconds)) - 1] if seconds else 0
    return [
        "\n".join(map(clip, models)) or "no model",
        f"{side.trials:,}",
        percent(side.pass_rate),
        _dollars(side.usd_per_pass),
        f"{statistics.median(seconds):.1f}" if seconds else "unknown",
        f"{slow:.1f}" if seconds else "unknown",
    ]


def _cases(comparison: RunComparison) -> Table:
    names = comparison.first.name, comparison.second.name
    table = _table("Case", *names, f"Points ({_confidence(comparison)} interval)")
    widest = sorted(comparison.cases, key=lambda case: -abs(case.difference.estimate))
    for case in widest[:_MAX_CASES]:
        tallies = (f"{passed}/{trials}" for passed, trials in case.tallies)
        points = plain_text(_points(case.difference), "bold" if case.stands_out else "")
        table.add_row(plain_text(clip(case.name, 60)), *tallies, points)
    if len(widest) > 1:
        rates = (percent(side.pass_rate) for side in (comparison.first, comparison.second))
        table.add_row("All cases", *rates, _points(comparison.difference), style="bold")
    return table


def _table(*headings: str) -> Table:
    table = Table(box=None, pad_edge=False)
    for heading in headings:
        table.add_column(plain_text(heading), overflow="fold")
    return table


def _points(gap: RateDifference) -> str:
    estimate, low, high = (round(share * 100) for share in (gap.estimate, gap.low, gap.high))
    return f"{estimate:+} ({low:+} to {high:+})"


def _confidence(comparison: RunComparison) -> str:
    return f"{comparison.confidence * 100:.3g}%"


def _dollars(usd: float | None) -> str:
    """Format dollars to three significant figures, since one trial seldom costs a cent."""
    if usd is None or math.isinf(usd):
        return "none passed" if usd else "unknown"
    places = max(2, 2 - math.floor(math.log10(usd))) if usd > 0 else 2
    return f"${usd:,.{places}f}"
