"""Packing a run's traces into the page, one at a time, for as long as it has room."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from evaluator.errors import BadUsage
from evaluator.report.html.pairing import Course
from evaluator.report.html.pool import JsonPool, display_text
from evaluator.report.html.timeline import TimelineRow, timeline_rows
from evaluator.report.model import Report
from evaluator.report.reading import read_trial_trace
from evaluator.trace import Trace

MOST_BYTES = 5_000_000
"""Once the timelines take this much, no more are added."""

_NO_ROOM = "This trace was left out, to keep the page small."
_TOO_DEEP = "This trace is nested too deeply to show."


@dataclass(frozen=True)
class CaseTimelines:
    """One case's, by the index of each trial."""

    numbers: dict[int, int] = field(default_factory=dict)
    """Where the pool holds each timeline, or the reason why there is none."""
    digests: dict[int, Course] = field(default_factory=dict)


def pack_timelines(
    report: Report, folder: Path, pool: JsonPool, watch: Callable[[Trace], None]
) -> dict[int, CaseTimelines]:
    """By the index of each case. `watch` sees every trace that can be read, kept or not."""
    cases: dict[int, CaseTimelines] = defaultdict(CaseTimelines)
    for index, n in _by_worth(report):
        timeline: dict[str, Any] = {"absent": _NO_ROOM}
        try:
            watch(trace := read_trial_trace(report.cases[index].records[n], folder))
            if pool.bytes < MOST_BYTES:
                rows = timeline_rows(trace)
                timeline = {"inputs": _inputs(trace, pool), "rows": [_row(r, pool) for r in rows]}
                cases[index].digests[n] = Course.of(rows)
        except BadUsage as error:
            timeline = {"absent": display_text(str(error)), "unreadable": True}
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


def _inputs(trace: Trace, pool: JsonPool) -> list[int]:
    return [
        pool.add((display_text(name), display_text(value))) for name, value in trace.inputs.items()
    ]


def _row(row: TimelineRow, pool: JsonPool) -> list[Any]:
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
