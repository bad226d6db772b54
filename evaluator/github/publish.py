"""Publishes a result to GitHub. A failure to publish never changes the job's exit code."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from evaluator import __version__
from evaluator.errors import BadSuite, CrewgateError, FileMistake
from evaluator.github.annotations import annotations_for
from evaluator.github.client import GitHubClient, GitHubError
from evaluator.github.comment import CommentMarker, PullRequestComments, remedy_for
from evaluator.github.job import GitHubJob
from evaluator.github.result_key import ResultKey
from evaluator.github.runner import WorkflowAnnotation, add_summary, annotate, set_outputs, warn
from evaluator.options import RunOptions, Shard
from evaluator.report.markdown import render_comment, render_summary
from evaluator.report.model import Report, RunPolicy
from evaluator.report.reading import REPORT_FILE
from evaluator.report.store import ReportStore, exclusive_use
from evaluator.report.views import write_views
from evaluator.secrets import Redactor


@dataclass(frozen=True, kw_only=True)
class ResultPublisher:
    """Writes a run's result to the job's outputs, summary and annotations, and to the comment."""

    job: GitHubJob
    subject: ResultKey
    out: Path
    thread: PullRequestComments | None
    """The pull request's comments, or None if there is nowhere to comment."""
    shard: Shard | None = None
    """Set if this job is a shard, which reads the comment but leaves the merge job to write it."""

    @classmethod
    def for_job(
        cls,
        job: GitHubJob,
        options: RunOptions,
        client: GitHubClient | None,
        *,
        variant: str = "",
        comment: bool = True,
    ) -> "ResultPublisher":
        thread = None
        if comment and job.pull_request:
            if client:
                thread = PullRequestComments(
                    client=client, repository=job.repository, number=job.pull_request
                )
            else:
                warn("There will be no comment, because the `github-token` input is empty.")
        subject = ResultKey.of_job(job, options, variant)
        return cls(job=job, subject=subject, out=options.out, thread=thread, shard=options.shard)

    def for_tier(self, tier: str) -> "ResultPublisher":
        """Return a publisher for the tier that runs, which is known once the suite is read."""
        subject = self.subject.with_tier(tier, self.job)
        if subject.chosen_by == "event" and (unknown := self.job.labelled_tiers):
            warn(f"A label asks for the tier `{unknown[0]}`, which this suite does not have.")
        return replace(self, subject=subject)

    def name_artifact(self) -> None:
        """Tell the upload step which folder to upload, and under what name.

        Call this before the run, so that the traces are uploaded even if this process is killed.
        """
        name = self.subject.artifact
        if self.shard:
            name += f"-shard-{self.shard.number}-of-{self.shard.of}"
        # upload-artifact refuses a path with `..` in it.
        set_outputs(self.job.environ, {"out": str(self.out.resolve()), "artifact": name})

    def publish(self, report: Report, mistakes: Sequence[FileMistake] = ()) -> None:
        """Publish the report everywhere.

        The comment comes last, because it can be slow and a cancelled job has only ten seconds.
        """
        stamp = CommentMarker(
            **self.subject.model_dump(),
            run=self.job.run_id,
            attempt=self.job.attempt,
            commit=self.job.commit or "",
            complete=report.complete,
            verdict=report.verdict,
            pass_rate=_number(report.pass_rate.rate if report.pass_rate else None),
        )
        outputs = {
            "verdict": report.verdict,
            "evaluated": str(_is_evaluated(report)).lower(),
            "pass-rate": stamp.pass_rate,
            "cost-usd": _number(report.usage.cost_usd),
            "report": str(self.out / REPORT_FILE),
        }
        set_outputs(self.job.environ, outputs)
        add_summary(self.job.environ, render_summary(report))
        if self.shard:
            return
        for note in annotations_for(report, mistakes):
            annotate(note)
        text = render_comment(report, run_url=self.job.run_url, variant=self.subject.variant)
        self._comment(stamp, text)

    def publish_refusal(self, error: CrewgateError) -> Report:
        """Publish the reason why the run could not start, in place of its result."""
        redactor = Redactor.for_environment(self.job.environ)
        redact = redactor.text
        report = Report(
            crewgate=__version__,
            suite=self.subject.suite,
            tier=self.subject.tier,
            verdict="error",
            complete=False,
            problem=redact(str(error)),
            commit=self.job.commit,
            policy=RunPolicy(nightly=self.subject.tier == "nightly"),
        )
        try:
            with exclusive_use(self.out):
                store = ReportStore(self.out, redactor)
                store.begin()
                write_views(store.write_report(report), self.out)
            self.name_artifact()
        except CrewgateError as failure:
            warn(f"The report was not saved: {failure}")
        mistakes = error.mistakes if isinstance(error, BadSuite) else []
        self.publish(report, [replace(each, message=redact(each.message)) for each in mistakes])
        return report

    def repeat_earlier_result(self) -> int | None:
        """If an unrelated label started the job, repeat this commit's result from the comment.

        Skipping the job would count as a success, and running it again would give a failing commit
        another chance to pass by luck. Return the earlier exit code, or None if the suite must run.
        """
        if not self.thread or self.job.asks_for_trials(self.subject.tier):
            return None
        try:
            earlier = self.thread.find(self.subject)
        except GitHubError:
            return None
        if not (earlier and earlier.stamp.complete and earlier.stamp.commit == self.job.commit):
            return None
        if earlier.stamp.verdict == "error":  # An error is not a verdict, so run again.
            return None
        stamp = earlier.stamp
        outputs = {"verdict": stamp.verdict, "pass-rate": stamp.pass_rate, "cost-usd": "0"}
        set_outputs(self.job.environ, outputs | {"evaluated": "true"})
        add_summary(self.job.environ, earlier.text)
        message = f"Only a label changed, so this commit's verdict stands: {stamp.verdict}."
        exit_code = Report(tier=stamp.tier, verdict=stamp.verdict).exit_code
        annotate(WorkflowAnnotation(level="error" if exit_code else "notice", message=message))
        return exit_code

    def _comment(self, stamp: CommentMarker, text: str) -> None:
        if not self.thread:
            return
        try:
            posted = self.thread.publish(stamp, text)
        except GitHubError as error:
            remedy = remedy_for(error, from_fork=self.job.from_fork)
            warn(f"The comment was not posted: {error}.{remedy} The report is in the job summary.")
        else:
            print("Commented." if posted else "The comment holds a newer result, which stays.")


def _is_evaluated(report: Report) -> bool:
    """Whether the job gave a verdict to all of its cases. A shard may have been given none."""
    has_nothing_to_run = report.shard is not None and not report.shard.cases
    return has_nothing_to_run or not (report.problem or report.verdicts["error"])


def _number(value: float | None) -> str:
    """Format a number for an output. An unknown value is the empty string, never zero."""
    return "" if value is None else f"{value:.6f}".rstrip("0").rstrip(".")
