"""What a job reads of earlier runs, and what the default branch's jobs leave for later ones.

Nothing that goes wrong here changes the job's exit code.
"""

from dataclasses import dataclass, field

from evaluator.github.branch import BranchStore
from evaluator.github.client import GitHubClient, GitHubError, GitHubRefused
from evaluator.github.incident import IncidentIssue, IncidentNotice, incident_title
from evaluator.github.job import GitHubJob
from evaluator.github.result_key import ResultKey
from evaluator.github.runner import add_summary, warn
from evaluator.github.webhook import notify
from evaluator.history.archive import History, HistoryArchive, history_from_report
from evaluator.history.incident import last_good_commit
from evaluator.history.store import FolderStore, HistoryError, HistoryStore
from evaluator.options import RunOptions
from evaluator.report.markdown.escape import prose
from evaluator.report.model import Report
from evaluator.suite.history import HistorySettings, IncidentSettings
from evaluator.verdicts.review import Trigger


@dataclass(frozen=True, kw_only=True)
class GitHubHistory:
    job: GitHubJob
    subject: ResultKey
    options: RunOptions
    client: GitHubClient | None
    """None without a token."""
    webhook: str = field(default="", repr=False)
    history: HistorySettings | None = None
    """None until the suite has been read."""
    incident: IncidentSettings = field(default_factory=IncidentSettings)

    @property
    def trigger(self) -> Trigger:
        return Trigger(
            default_branch=self.job.on_default_branch,
            proposal=self.job.tests_a_change,
            scheduled=self.job.event == "schedule",
            run=self.job.run_id,
            attempt=self.job.attempt,
        )

    def recall(self) -> History | None:
        if self.options.shard:
            return None
        if self.options.baseline:
            return history_from_report(self.options.baseline)
        archive = self._archive()
        return archive.read() if archive else History()

    def keep(self, report: Report, past: History | None) -> None:
        """Only the default branch's runs are kept, and only its nights raise the alarm."""
        if (
            self.options.shard
            or self.options.write_history is False
            or not self.job.on_default_branch
        ):
            return
        record = self.trigger.record(report)
        runs = past.runs if past else ()
        later = (run for run in runs if run.night and run.tier == report.tier)
        is_latest_night = record.night and all(run.run <= record.run for run in later)
        if is_latest_night:
            self._raise_alarm(report, last_good_commit(runs, report.tier))
        if not (self.history or self.options.history or runs):
            return  # The suite that could not be read may have turned the data branch off.
        try:
            if archive := self._archive():
                archive.add(report, record, badge=is_latest_night and not record.filtered)
        except HistoryError as error:
            self._warn(f"The history was not written: {error} The results are in the artifact.")

    def _archive(self) -> HistoryArchive | None:
        store: HistoryStore
        history = self.history or HistorySettings()
        if self.options.history:
            store = FolderStore(self.options.history)
        elif self.client and history.enabled:
            name = history.branch
            if name == self.job.default_branch:
                self._warn("`history.branch` is the default branch, so no history is kept.")
                return None
            store = BranchStore(client=self.client, repository=self.job.repository, name=name)
        else:
            return None
        return HistoryArchive(store=store, suite=self.subject.suite, variant=self.subject.variant)

    def _raise_alarm(self, report: Report, good: str | None) -> None:
        # With no issue to say what has been told already, every bad night is news.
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
            if trouble := notify(self.webhook, text, news.link):
                self._warn(f"The webhook was not told: {trouble}. Check its URL.")

    def _warn(self, message: str) -> None:
        warn(message)
        add_summary(self.job.environ, f"\n> [!WARNING]\n> {prose(message)}\n")
