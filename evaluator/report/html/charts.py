"""Computes three small charts of the default branch: pass rate, cost and latency by day."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date

from evaluator.report.model import DailyTotals
from evaluator.report.wording import percent, precise_dollars, precise_duration


@dataclass(frozen=True, kw_only=True)
class ChartPoint:
    """One day's point on a trend chart, with the text of its tooltip."""

    x: float
    y: float
    """Both coordinates are fractions of the chart's size, measured from its top left corner."""
    day: DailyTotals
    text: str


@dataclass(frozen=True, kw_only=True)
class TrendChart:
    """A line chart of one figure by day. `top` is the label at the top of its axis."""

    title: str
    top: str
    points: list[ChartPoint]


def trend_charts(days: Sequence[DailyTotals]) -> list[TrendChart]:
    """Return the charts that have at least two days to draw."""
    charts = (
        _chart("Pass rate", days, [day.pass_rate for day in days], percent, top=1),
        _chart("Cost of a trial", days, [day.cost_usd for day in days], precise_dollars),
        _chart("Latency of a trial", days, [day.seconds for day in days], precise_duration),
    )
    return [chart for chart in charts if len(chart.points) > 1]


def _chart(
    title: str,
    days: Sequence[DailyTotals],
    values: Sequence[float | None],
    show: Callable[[float], str],
    top: float = 0,
) -> TrendChart:
    """Build a chart whose axis starts at zero, so that noise does not look like a large drop."""
    top = top or max(filter(None, values), default=1)
    points = [
        ChartPoint(x=x, y=1 - value / top, day=day, text=show(value))
        for x, day, value in zip(_x_positions(days), days, values, strict=True)
        if value is not None
    ]
    return TrendChart(title=title, top=show(top), points=points)


def _x_positions(days: Sequence[DailyTotals]) -> list[float]:
    """Position the days by date, so that a day with no run leaves a gap."""
    try:
        places = [date.fromisoformat(day.date).toordinal() for day in days]
    except ValueError:
        places = list(range(len(days)))
    return [(place - places[0]) / (places[-1] - places[0] or 1) for place in places]
