"""The history of a GitHub job, and the incident that a bad night opens."""

from dataclasses import dataclass, field

from evaluator.github.branch import BranchStore
from evaluator.github.client import GitHubClient, GitHubError, GitHubRefused
from evaluator.github.incident import IncidentIssue, IncidentNotice, incident_title
from evaluator.github.job import GitHubJob
from evaluator.github.result_key import ResultKey
from evaluator.github.runner import add_summary, warn
from evaluator.github.webhook import notify
from evaluator.history.archive import HistoryArchive
from evaluator.history.incident import last_good_commit
from evaluator.history.keeper import HistoryKeeper
from evaluator.history.store import FolderStore, HistoryStore
from evaluator.history.trigger import Trigger
from evaluator.report.markdown.escape import prose
from evaluator.report.model import Report
from evaluator.suite.history import HistorySettings, IncidentSettings


@dataclass(kw_only=True)
class GitHubHistory(HistoryKeeper):
    """Keeps the history on a branch of the repository, and reports bad nights in an issue."""

    job: GitHubJob
    subject: ResultKey
    client: GitHubClient | None
    """This is None if the job has no token."""
    webhook: str = field(default="", repr=False)
    settings: HistorySettings | None = None
    """This is None until the suite has been read."""
    incident: IncidentSettings = field(default_factory=IncidentSettings)

    def __post_init__(self) -> None:
        self.warn = self._warn
        self.trigger = Trigger(
            default_branch=self.job.on_default_branch,
            proposal=self.job.tests_a_change,
            scheduled=self.job.event == "schedule",
            run=self.job.run_id,
            attempt=self.job.attempt,
        )

    def write(self, report: Report) -> None:
        """Record a run of the default branch, and update the incident if it is the latest night."""
        if not self._should_write:
            return
        record, runs = self.trigger.record(report), self.read(report.suite).runs
        nights = (run for run in runs if run.night and run.tier == report.tier)
        is_latest_night = record.night and all(run.run <= record.run for run in nights)
        if is_latest_night:
            self._raise_alarm(report, last_good_commit(runs, report.tier))
        # A suite that could not be read may have turned the history's branch off.
        if self.settings or self.options.history or runs:
            self._add(report, badge=is_latest_night and not record.filtered)

    @property
    def _results_location(self) -> str:
        return "the artifact"

    def _archive(self, suite: str) -> HistoryArchive | None:
        store: HistoryStore
        settings = self.settings or HistorySettings()
        if self.options.history:
            store = FolderStore(self.options.history)
        elif self.client and settings.enabled:
            name = settings.branch
            if name == self.job.default_branch:
                self._warn("`history.branch` is the default branch, so no history is kept.")
                return None
            store = BranchStore(client=self.client, repository=self.job.repository, name=name)
        else:
            return None
        return HistoryArchive(store=store, suite=self.subject.suite, variant=self.subject.variant)

    def _raise_alarm(self, report: Report, good: str | None) -> None:
        # Without an issue to remember what has been reported, every bad night is reported.
        bad_night = IncidentNotice(text=incident_title(report, self.subject), link=self.job.run_url)
        news = None if report.verdict == "pass" else bad_night
        if self.client and self.incident.enabled:
            incident = IncidentIssue(
                client=self.client, job=self.job, subject=self.subject, settings=self.incident
            )
            try:
                news = incident.update(report, good)
            except GitHubError as error:
                denied = isinstance(error, GitHubRefused) and error.status in (403, 404, 410)
                remedy = " The job needs `issues: write`, in a repository that has issues."
                self._warn(f"The incident was not updated: {error}.{remedy * denied}")
        if news and self.webhook:
            text = f"{self.job.repository}: {news.text}"
            if failure := notify(self.webhook, text, news.link):
                self._warn(f"The webhook was not told: {failure}. Check its URL.")

    def _warn(self, message: str) -> None:
        warn(message)
        add_summary(self.job.environ, f"\n> [!WARNING]\n> {prose(message)}\n")
