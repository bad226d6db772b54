"""Packing a run's traces into the page, one at a time, for as long as it has room."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from evaluator.errors import BadUsage
from evaluator.report.html.pairing import Course
from evaluator.report.html.pool import Pool, shown
from evaluator.report.html.timeline import Row, rows_of
from evaluator.report.model import Report
from evaluator.report.reading import trace_of
from evaluator.trace import Trace

MOST_BYTES = 5_000_000
"""Once the timelines take this much, no more are added."""

_NO_ROOM = "This trace was left out, to keep the page small."
_TOO_DEEP = "This trace is nested too deeply to show."


@dataclass(frozen=True)
class Timelines:
    """One case's, by the index of each trial."""

    numbers: dict[int, int] = field(default_factory=dict)
    """Where the pool holds each timeline, or the reason why there is none."""
    courses: dict[int, Course] = field(default_factory=dict)


def pack_timelines(
    report: Report, folder: Path, pool: Pool, watch: Callable[[Trace], None]
) -> dict[int, Timelines]:
    """By the index of each case. `watch` sees every trace that can be read, kept or not."""
    cases: dict[int, Timelines] = defaultdict(Timelines)
    for index, n in _by_worth(report):
        timeline: dict[str, Any] = {"absent": _NO_ROOM}
        try:
            watch(trace := trace_of(report.cases[index].records[n], folder))
            if pool.bytes < MOST_BYTES:
                rows = rows_of(trace)
                timeline = {"inputs": _inputs(trace, pool), "rows": [_row(r, pool) for r in rows]}
                cases[index].courses[n] = Course.of(rows)
        except BadUsage as error:
            timeline = {"absent": shown(str(error)), "unreadable": True}
        except RecursionError:
            timeline = {"absent": _TOO_DEEP, "unreadable": True}
        cases[index].numbers[n] = pool.add(timeline)
    return cases


def _by_worth(report: Report) -> Iterator[tuple[int, int]]:
    """One trial of each outcome from every case, troubled cases first. Then the other trials
    that did not pass, then the rest, each time taking from the cases in turn."""
    ranked = []
    for index, case in enumerate(report.cases):
        clean = all(record.outcome == "pass" for record in case.records)
        seen: Counter[str] = Counter()
        for n, record in enumerate(case.records):
            earlier = seen[record.outcome]
            seen[record.outcome] += 1
            later = record.outcome == "pass" if earlier else clean
            ranked.append((earlier > 0, later, earlier, not case.blocking, index, n))
    for *_, index, n in sorted(ranked):
        yield index, n


def _inputs(trace: Trace, pool: Pool) -> list[int]:
    return [pool.add((shown(name), shown(value))) for name, value in trace.inputs.items()]


def _row(row: Row, pool: Pool) -> list[Any]:
    """Timings differ in every trial, and the rest seldom does."""
    what = {
        "kind": row.kind,
        "name": row.name,
        "status": row.status,
        "depth": row.depth,
        "gist": row.gist,
        "fields": [pool.add(each) for each in row.fields],
    }
    return [pool.add(what), row.figures, row.bar]
