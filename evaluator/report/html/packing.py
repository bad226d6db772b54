"""Adds a run's traces to the page, most useful first, until the page reaches its size limit."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from evaluator.errors import BadUsage
from evaluator.report.html.pairing import TimelineDigest
from evaluator.report.html.pool import JsonPool, display_text
from evaluator.report.html.screenshots import screenshots_in
from evaluator.report.html.timeline import TimelineRow, timeline_rows
from evaluator.report.model import Report
from evaluator.report.reading import read_trial_trace
from evaluator.trace import Trace

MOST_BYTES = 5_000_000
"""No more timelines are added once they take this many bytes."""

_NO_ROOM = "This trace was left out, to keep the page small."
_TOO_DEEP = "This trace is nested too deeply to show."


@dataclass(frozen=True)
class CaseTimelines:
    """The timelines of one case's trials, keyed by each trial's index."""

    numbers: dict[int, int] = field(default_factory=dict)
    """The position in the pool of each timeline, or of the reason why there is none."""
    digests: dict[int, TimelineDigest] = field(default_factory=dict)


def pack_timelines(
    report: Report, folder: Path, pool: JsonPool, watch: Callable[[Trace], None]
) -> dict[int, CaseTimelines]:
    """Add timelines to the pool and return them, keyed by each case's index.

    `watch` is called with every trace that can be read, even if the page has no room for it.
    """
    cases: dict[int, CaseTimelines] = defaultdict(CaseTimelines)
    for index, n in _by_priority(report):
        timeline: dict[str, Any] = {"absent": _NO_ROOM}
        record = report.cases[index].records[n]
        try:
            watch(trace := read_trial_trace(record, folder))
            if pool.bytes < MOST_BYTES:
                rows = timeline_rows(trace)
                timeline = {"inputs": _inputs(trace, pool), "rows": [_row(r, pool) for r in rows]}
                if record.outcome != "pass" and (shots := screenshots_in(trace)):
                    timeline["screenshots"] = [pool.add(shot) for shot in shots]
                cases[index].digests[n] = TimelineDigest.of(rows)
        except BadUsage as error:
            timeline = {"absent": display_text(str(error)), "unreadable": True}
        except RecursionError:
            timeline = {"absent": _TOO_DEEP, "unreadable": True}
        cases[index].numbers[n] = pool.add(timeline)
    return cases


def _by_priority(report: Report) -> Iterator[tuple[int, int]]:
    """Yield (case index, trial index) in the order in which timelines are added.

    First comes one trial of each outcome from every case, cases with failures first. Then come the
    other trials that did not pass, and then the rest. Each group takes from the cases in turn.
    """
    ranked = []
    for index, case in enumerate(report.cases):
        clean = all(record.outcome == "pass" for record in case.records)
        seen: Counter[str] = Counter()
        for n, record in enumerate(case.records):
            earlier = seen[record.outcome]
            seen[record.outcome] += 1
            later = record.outcome == "pass" if earlier else clean
            ranked.append((earlier > 0, later, earlier, not case.fails_the_run, index, n))
    for *_, index, n in sorted(ranked):
        yield index, n


def _inputs(trace: Trace, pool: JsonPool) -> list[int]:
    return [
        pool.add((display_text(name), display_text(value))) for name, value in trace.inputs.items()
    ]


def _row(row: TimelineRow, pool: JsonPool) -> list[Any]:
    """Pool everything but the timings, which differ in every trial while the rest seldom does."""
    what = {
        "kind": row.kind,
        "name": row.name,
        "status": row.status,
        "depth": row.depth,
        "gist": row.gist,
        "fields": [pool.add(each) for each in row.fields],
    }
    return [pool.add(what), row.figures, row.bar]
