"""Reads and writes one suite's history: one line for each run, in one file for each week.

However long the history is, a run reads five of those files and changes one.
"""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path, PurePosixPath
from typing import TypeVar

from evaluator.errors import BadUsage
from evaluator.history.records import (
    HISTORY_FORMAT,
    RunRecord,
    SuiteRecord,
    latest_attempts,
    run_record_of,
    suite_record_of,
)
from evaluator.history.store import HistoryError, HistoryStore
from evaluator.report.badge import render_badge
from evaluator.report.model import Report, digest
from evaluator.report.reading import read_report

Stored = TypeVar("Stored", RunRecord, SuiteRecord)

WEEK = timedelta(weeks=1)
WEEKS_READ = 5
_NO_BASELINE = "The run was judged on its minimums alone."


@dataclass(frozen=True, kw_only=True)
class History:
    """The recent runs of the default branch, as they were read from the archive."""

    runs: Sequence[RunRecord] = ()
    """The runs, oldest first."""
    suite: SuiteRecord | None = None
    """The suite as the default branch last ran it, if that is known."""
    notes: Sequence[str] = ()
    """Sentences for the report about anything that could not be read."""


def history_from_report(path: Path) -> History:
    """Read an earlier `report.json` as a history of one run."""
    try:
        report = read_report(path)
    except BadUsage as error:
        return History(notes=[f"The baseline was not read: {error} {_NO_BASELINE}"])
    if not (suite := suite_record_of(report)):
        return History(notes=[f"The baseline {path} describes no case. {_NO_BASELINE}"])
    return History(runs=[run_record_of(report)], suite=suite)


@dataclass(frozen=True, kw_only=True)
class HistoryArchive:
    """The history files of one suite and variant, in a `HistoryStore`."""

    store: HistoryStore
    suite: str
    variant: str = ""

    @property
    def folder(self) -> str:
        """The folder in the store that holds this suite's files."""
        if (self.suite, self.variant) == ("crewgate.yaml", ""):
            return "crewgate"
        named = f"{PurePosixPath(self.suite).with_suffix('')} {self.variant}"
        words = re.findall(r"\w{1,30}", named, re.ASCII)
        return "-".join([*words[-5:], digest(self.suite, self.variant)[:6]])

    def read(self) -> History:
        """Read the recent runs. If that fails, return an empty history whose notes say why."""
        try:
            return self._read()
        except HistoryError as error:
            return History(notes=[f"The history was not read: {error} {_NO_BASELINE}"])

    def add(self, report: Report, record: RunRecord, *, badge: bool) -> None:
        """Add a run, and update the stored suite and maybe the badge. Raises `HistoryError`."""
        path = self._week(record.at)
        self.store.update(path, lambda content: _with_run(content or b"", record, path))
        if suite := suite_record_of(report, record.run):
            self.store.update(self._suite, lambda content: _newer(content, suite, self._suite))
        if badge:
            image = render_badge(report).encode()
            self.store.update(
                f"{self.folder}/badge.svg", lambda old: None if old == image else image
            )

    @property
    def _suite(self) -> str:
        return f"{self.folder}/suite.json"

    def _week(self, moment: datetime) -> str:
        return f"{self.folder}/runs/{moment:%G-W%V}.jsonl"

    def _read(self) -> History:
        now = datetime.now(UTC)
        records, damaged = [], []
        for path in (self._week(now - WEEK * ago) for ago in range(WEEKS_READ)):
            lines = _runs_in(self.store.read(path) or b"", path)
            records += [record for record in lines if record]
            damaged += [path] if None in lines else []
        runs = latest_attempts(records)
        # A recent damaged line could be the run that shows a known failure was fixed.
        if damaged and (not runs or damaged[0] >= self._week(runs[-1].at - WEEK)):
            raise HistoryError(f"{damaged[0]} has a damaged line, which is safe to delete.")
        notes = [f"A damaged line of {path} was left out of the trend." for path in damaged]
        content = self.store.read(self._suite)
        suite = None if content is None else _parse(SuiteRecord, content, self._suite)
        if content is not None and not suite:
            notes.append(f"{self._suite} is damaged, so changes to the suite are not listed.")
        if not runs:
            notes.append(
                f"The default branch has no history from the last four weeks. {_NO_BASELINE}"
            )
        return History(runs=runs, suite=suite, notes=notes)


def _runs_in(content: bytes, path: str) -> list[RunRecord | None]:
    return [_parse(RunRecord, line, path) for line in content.splitlines() if line.strip()]


def _with_run(content: bytes, record: RunRecord, path: str) -> bytes | None:
    """Append the run to a week's file, unless it is there. Existing lines are never changed."""
    stored = {(each.id, each.attempt) for each in _runs_in(content, path) if each}
    if (record.id, record.attempt) in stored:
        return None
    return b"".join(line + b"\n" for line in [*content.splitlines(), _dump(record)])


def _newer(content: bytes | None, suite: SuiteRecord, path: str) -> bytes | None:
    """Return the new `suite.json`, or None if the stored one is the same or from a later run."""
    stored = _parse(SuiteRecord, content or b"", path)
    if stored and (stored.cases == suite.cases or stored.run > suite.run > 0):
        return None
    return _dump(suite) + b"\n"


def _dump(record: RunRecord | SuiteRecord) -> bytes:
    data = {"format": record.format, **record.model_dump(mode="json", exclude_defaults=True)}
    return json.dumps(data, separators=(",", ":")).encode()


def _parse(model: type[Stored], content: bytes, path: str) -> Stored | None:
    """Parse a record, or return None if it is damaged. A newer format raises `HistoryError`."""
    try:
        data = json.loads(content)
        if data["format"] > HISTORY_FORMAT:
            raise HistoryError(
                f"{path} is format {data['format']}, and this crewgate knows up to "
                f"{HISTORY_FORMAT}. Upgrade crewgate."
            )
        return model.model_validate(data)
    except (ValueError, TypeError, LookupError, RecursionError):
        return None
