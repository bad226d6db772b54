"""Reading a run's traces, and choosing those that the page has room for."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from evaluator.errors import BadUsage
from evaluator.report.html.pool import Pool, shown, to_json
from evaluator.report.html.timeline import Row, parting, rows_of
from evaluator.report.model import Report, TrialRecord
from evaluator.report.store import read_trace
from evaluator.trace import Trace

MOST_BYTES = 5_000_000
"""Once the timelines take this much, no more are added."""

Place = tuple[int, int]
"""A case's index in the report, and a trial's in its case."""

_NO_ROOM = "This trace was left out, to keep the page small."
_TOO_DEEP = "This trace is nested too deeply to show."


@dataclass(frozen=True)
class Timelines:
    packed: dict[Place, dict[str, Any]] = field(default_factory=dict)
    """For every trial, its timeline as the script reads it, or why it has none."""
    rows: dict[Place, list[Row]] = field(default_factory=dict)

    def keep(self, place: Place, trace: Trace, pool: Pool) -> None:
        rows = rows_of(trace)
        inputs = [pool.add((shown(name), shown(value))) for name, value in trace.inputs.items()]
        self.packed[place] = {"inputs": inputs, "rows": [_packed(row, pool) for row in rows]}
        self.rows[place] = rows

    def counterparts(self, case: int, records: list[TrialRecord]) -> dict[int, dict[str, Any]]:
        """For each failing trial, the passing one that stays with it longest, and their parting."""
        kept = [(n, r.outcome) for n, r in enumerate(records) if (case, n) in self.rows]
        routes: dict[tuple[str, ...], int] = {}
        for n in (n for n, outcome in kept if outcome == "pass"):
            routes.setdefault(tuple(row.action for row in self.rows[case, n]), n)
        failing = (n for n, outcome in kept if outcome == "fail" and routes)
        return {n: self._nearest(case, n, routes) for n in failing}

    def _nearest(self, case: int, trial: int, routes: dict[tuple[str, ...], int]) -> dict[str, Any]:
        ours = self.rows[case, trial]
        other = routes.get(tuple(row.action for row in ours))
        if other is None:
            other = max(routes.values(), key=lambda n: parting(ours, self.rows[case, n]) or 0)
        return {"trial": other, "parting": parting(ours, self.rows[case, other])}


def read_timelines(
    report: Report, folder: Path, pool: Pool, watch: Callable[[Trace], None]
) -> Timelines:
    """`watch` sees every trace that can be read, whether or not it is kept."""
    timelines, spent = Timelines(), 0
    for place, record in _by_worth(report):
        before = pool.bytes
        try:
            watch(trace := _read(folder, record.trace))
            if spent < MOST_BYTES:
                timelines.keep(place, trace, pool)
            else:
                timelines.packed[place] = {"absent": pool.add(_NO_ROOM)}
        except (BadUsage, RecursionError) as error:
            why = str(error) if isinstance(error, BadUsage) else _TOO_DEEP
            timelines.packed[place] = {"absent": pool.add(shown(why)), "unreadable": True}
        spent += pool.bytes - before + len(to_json(timelines.packed[place]))
    return timelines


def _by_worth(report: Report) -> Iterator[tuple[Place, TrialRecord]]:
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
        yield (index, n), report.cases[index].records[n]


def _read(folder: Path, name: str) -> Trace:
    """The report may have come from a fork. No message holds a path of this machine."""
    path = folder / name
    try:
        if not path.resolve().is_relative_to(folder.resolve()):
            raise BadUsage(f"{name} is outside the report's folder, so it was not read.")
        if not path.is_file():
            raise BadUsage(f"{name} is missing from the report's folder.")
    except (OSError, ValueError, RuntimeError):
        raise BadUsage(f"{name} is not a name that a file can have.") from None
    try:
        return read_trace(path)
    except BadUsage as error:
        raise BadUsage(str(error).replace(str(path), name)) from None


def _packed(row: Row, pool: Pool) -> list[Any]:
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
