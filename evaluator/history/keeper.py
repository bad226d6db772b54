"""Reads the history before a run, and adds the run to it afterwards."""

from collections.abc import Callable
from dataclasses import dataclass, field

from evaluator.history.archive import History, HistoryArchive, history_from_report
from evaluator.history.store import FolderStore, HistoryError
from evaluator.history.trigger import Trigger
from evaluator.options import RunOptions
from evaluator.report.model import Report


@dataclass(kw_only=True)
class HistoryKeeper:
    """Gives the pipeline the history that `--baseline` or `--history` names, and updates it.

    Nothing that goes wrong with the history changes a run's exit code.
    """

    options: RunOptions = field(default_factory=RunOptions)
    trigger: Trigger = field(default_factory=Trigger)
    warn: Callable[[str], object] = lambda _: None
    _past: History | None = field(default=None, init=False)

    def read(self, suite: str) -> History:
        """Return the suite's history as it was when this was first called."""
        if self._past is None:
            self._past = self._read(suite)
        return self._past

    def write(self, report: Report) -> None:
        """Add the report to the history, if it is a whole run of the default branch."""
        if self._should_write:
            self._add(report, badge=self.trigger.record(report).is_whole_night)

    @property
    def _should_write(self) -> bool:
        is_refused = self.options.write_history is False
        return self.trigger.default_branch and not (self.options.shard or is_refused)

    @property
    def _results_location(self) -> str:
        return str(self.options.out)

    def _read(self, suite: str) -> History:
        if self.options.baseline:
            return history_from_report(self.options.baseline)
        archive = self._archive(suite)
        return archive.read() if archive else History()

    def _add(self, report: Report, *, badge: bool) -> None:
        try:
            if archive := self._archive(report.suite):
                archive.add(report, self.trigger.record(report), badge=badge)
        except HistoryError as error:
            self.warn(
                f"The history was not written: {error} The results are in {self._results_location}."
            )

    def _archive(self, suite: str) -> HistoryArchive | None:
        folder = self.options.history
        return HistoryArchive(store=FolderStore(folder), suite=suite) if folder else None
