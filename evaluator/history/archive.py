"""Reads and writes one suite's history: one line for each run, in one file for each week.

However long the history is, a run reads the last nine of those files and changes one.
"""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path, PurePosixPath
from typing import TypeVar

from evaluator.errors import BadUsage
from evaluator.history.exclusions import ExclusionRecord, exclusions_in_force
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

Stored = TypeVar("Stored", RunRecord, SuiteRecord, ExclusionRecord)

WEEK = timedelta(weeks=1)
WEEKS_READ = 9
_STALE = timedelta(days=8)
"""A history whose latest run is older than this gets a warning. A weekly schedule does not."""
_EXPIRED = timedelta(weeks=5)
"""A history whose latest run is older than this says too little about today to be used."""
_CHECK_THE_SCHEDULE = (
    "Check that the nightly run is still scheduled: in a public repository, GitHub disables a "
    "scheduled workflow after 60 days without activity."
)
_NO_BASELINE = "The run was judged on its minimums alone."


@dataclass(frozen=True, kw_only=True)
class History:
    """The recent runs of the default branch, as they were read from the archive."""

    runs: Sequence[RunRecord] = ()
    """The runs, oldest first, except those that were dropped by hand."""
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

    def stored_runs(self) -> list[RunRecord]:
        """Return the recent runs, dropped or not, oldest first. Raises `HistoryError`."""
        return self._read_weeks()[0]

    def exclusions(self) -> dict[str, ExclusionRecord]:
        """Return the runs that were dropped by hand, by id. Raises `HistoryError`."""
        return _exclusions_in(self.store.read(self._dropped), self._dropped)

    def set_dropped(self, run: RunRecord, *, dropped: bool, reason: str = "") -> bool:
        """Drop a run or restore it, and return whether that changed anything."""
        if (run.id in self.exclusions()) == dropped:
            return False
        line = ExclusionRecord(id=run.id, dropped=dropped, at=datetime.now(UTC), reason=reason)
        self.store.update(self._dropped, lambda content: _appended(content or b"", line))
        return True

    @property
    def _dropped(self) -> str:
        return f"{self.folder}/dropped.jsonl"

    @property
    def _suite(self) -> str:
        return f"{self.folder}/suite.json"

    def _week(self, moment: datetime) -> str:
        return f"{self.folder}/runs/{moment:%G-W%V}.jsonl"

    def _read_weeks(self) -> tuple[list[RunRecord], list[str]]:
        """Return the recent runs, and the files that have a damaged line, newest first."""
        now = datetime.now(UTC)
        records, damaged = [], []
        for path in (self._week(now - WEEK * ago) for ago in range(WEEKS_READ)):
            lines = _runs_in(self.store.read(path) or b"", path)
            records += [record for record in lines if record]
            damaged += [path] if None in lines else []
        return latest_attempts(records), damaged

    def _read(self) -> History:
        runs, damaged = self._read_weeks()
        dropped = self.exclusions() if runs else {}
        runs = [run for run in runs if run.id not in dropped]
        # A recent damaged line could be the run that shows a known failure was fixed.
        if damaged and (not runs or damaged[0] >= self._week(runs[-1].at - WEEK)):
            raise HistoryError(f"{damaged[0]} has a damaged line, which is safe to delete.")
        notes = [f"A damaged line of {path} was left out of the trend." for path in damaged]
        content = self.store.read(self._suite)
        suite = None if content is None else _parse(SuiteRecord, content, self._suite)
        if content is not None and not suite:
            notes.append(f"{self._suite} is damaged, so changes to the suite are not listed.")
        if not runs:
            notes.append(f"The default branch has no history from recent weeks. {_NO_BASELINE}")
        elif (age := datetime.now(UTC) - runs[-1].at) > _STALE:
            stale = f"The baseline is stale: the default branch last ran {age.days} days ago."
            if age > _EXPIRED:
                runs, stale = [], f"{stale} {_NO_BASELINE}"
            notes.append(f"{stale} {_CHECK_THE_SCHEDULE}")
        return History(runs=runs, suite=suite, notes=notes)


def _runs_in(content: bytes, path: str) -> list[RunRecord | None]:
    return [_parse(RunRecord, line, path) for line in content.splitlines() if line.strip()]


def _with_run(content: bytes, record: RunRecord, path: str) -> bytes | None:
    """Append the run to a week's file, unless it is there. Existing lines are never changed."""
    stored = {(each.id, each.attempt) for each in _runs_in(content, path) if each}
    if (record.id, record.attempt) in stored:
        return None
    return _appended(content, record)


def _appended(content: bytes, record: RunRecord | ExclusionRecord) -> bytes:
    return b"".join(line + b"\n" for line in [*content.splitlines(), _dump(record)])


def _exclusions_in(content: bytes | None, path: str) -> dict[str, ExclusionRecord]:
    """A damaged line is an error, since skipping it would bring a dropped run back unnoticed."""
    lines = [line for line in (content or b"").splitlines() if line.strip()]
    records = [record for line in lines if (record := _parse(ExclusionRecord, line, path))]
    if len(records) < len(lines):
        raise HistoryError(f"{path} has a damaged line. Delete it, and drop its run again.")
    return exclusions_in_force(records)


def _newer(content: bytes | None, suite: SuiteRecord, path: str) -> bytes | None:
    """Return the new `suite.json`, or None if the stored one is the same or from a later run."""
    stored = _parse(SuiteRecord, content or b"", path)
    if stored and (stored.cases == suite.cases or stored.run > suite.run > 0):
        return None
    return _dump(suite) + b"\n"


def _dump(record: RunRecord | SuiteRecord | ExclusionRecord) -> bytes:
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
