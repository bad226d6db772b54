"""Publishing a result. Nothing that goes wrong here changes the job's exit code."""

import hashlib
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from evaluator import __version__
from evaluator.errors import BadSuite, CrewgateError, Mistake
from evaluator.github.annotations import annotations_for
from evaluator.github.client import Client, GitHubError, Refused
from evaluator.github.comment import ChosenBy, Stamp, Subject, Thread
from evaluator.github.job import Job
from evaluator.github.runner import Annotation, add_summary, annotate, set_outputs
from evaluator.options import Options, Shard
from evaluator.report.markdown import render_comment, render_summary
from evaluator.report.model import Policy, Report
from evaluator.report.store import REPORT_FILE, Store
from evaluator.report.views import write_views
from evaluator.secrets import Redactor


@dataclass(frozen=True, kw_only=True)
class Publisher:
    job: Job
    subject: Subject
    out: Path
    thread: Thread | None
    """None when there is nowhere to comment."""
    shard: Shard | None = None
    """A shard reads the comment, and leaves writing it to the job that merges."""

    @classmethod
    def for_job(
        cls, job: Job, options: Options, *, token: str, variant: str = "", comment: bool = True
    ) -> "Publisher":
        """The tier is a guess until the suite has been read: see `for_tier`."""
        suite = Path(os.path.relpath(options.config)).as_posix()
        usual = "nightly" if job.event in ("schedule", "workflow_dispatch") else "smoke"
        tier = options.tier or next(iter(job.labelled_tiers), usual)
        chosen_by = "input" if options.tier else _label_or_event(job, tier)
        subject = Subject(suite=suite, variant=variant, tier=tier, chosen_by=chosen_by)
        thread = None
        if comment and job.pull_request and token:
            client = Client(job.api_url, token)
            thread = Thread(client=client, repository=job.repository, number=job.pull_request)
        elif comment and job.pull_request:
            message = "There will be no comment, because the `github-token` input is empty."
            annotate(Annotation(level="warning", message=message))
        return cls(job=job, subject=subject, out=options.out, thread=thread, shard=options.shard)

    def for_tier(self, tier: str) -> "Publisher":
        if self.subject.chosen_by == "input":
            return self
        chosen_by = _label_or_event(self.job, tier)
        if chosen_by == "event" and (unknown := self.job.labelled_tiers):
            message = f"A label asks for the tier `{unknown[0]}`, which this suite does not have."
            annotate(Annotation(level="warning", message=message))
        subject = self.subject.model_copy(update={"tier": tier, "chosen_by": chosen_by})
        return replace(self, subject=subject)

    def name_artifact(self) -> None:
        """Done before the run, so that traces are uploaded even if this process is killed."""
        name = artifact_name(self.subject)
        if self.shard:
            name += f"-shard-{self.shard.number}-of-{self.shard.of}"
        set_outputs(self.job.environ, {"out": str(self.out), "artifact": name})

    def publish(self, report: Report, mistakes: Sequence[Mistake] = ()) -> None:
        """The comment comes last: it alone can be slow, and a cancelled job has ten seconds."""
        stamp = Stamp(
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
        """Say why no run could start, wherever its result would have been."""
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
            policy=Policy(nightly=self.subject.tier == "nightly"),
        )
        try:
            store = Store(self.out, redactor)
            store.begin()
            write_views(store.write_report(report), self.out)
            self.name_artifact()
        except CrewgateError as trouble:
            annotate(Annotation(level="warning", message=f"The report was not saved: {trouble}"))
        mistakes = error.mistakes if isinstance(error, BadSuite) else []
        self.publish(report, [replace(each, message=redact(each.message)) for each in mistakes])
        return report

    def repeat_earlier_result(self) -> int | None:
        """When an unrelated label started the job, stand by this commit's result, if it has one.

        Skipping the job would count as a success, and so might a second roll of the dice.
        Returns that result's exit code.
        """
        if not self.thread or self.job.asks_for_trials(self.subject.tier):
            return None
        try:
            earlier = self.thread.find(self.subject)
        except GitHubError:
            return None
        if not (earlier and earlier.stamp.complete and earlier.stamp.commit == self.job.commit):
            return None
        if earlier.stamp.verdict == "error":  # No verdict stands, so there is none to repeat.
            return None
        stamp = earlier.stamp
        outputs = {"verdict": stamp.verdict, "pass-rate": stamp.pass_rate, "cost-usd": "0"}
        set_outputs(self.job.environ, outputs)
        add_summary(self.job.environ, earlier.text)
        message = f"Only a label changed, so this commit's verdict stands: {stamp.verdict}."
        exit_code = Report(tier=stamp.tier, verdict=stamp.verdict).exit_code
        annotate(Annotation(level="error" if exit_code else "notice", message=message))
        return exit_code

    def _comment(self, stamp: Stamp, text: str) -> None:
        if not self.thread:
            return
        try:
            posted = self.thread.publish(stamp, text)
        except GitHubError as error:
            message = f"The comment was not posted: {error}. {self._remedy(error)}"
            annotate(Annotation(level="warning", message=message))
        else:
            print("Commented." if posted else "The comment holds a newer result, which stays.")

    def _remedy(self, error: GitHubError) -> str:
        remedy = "The report is in the job summary."
        if not isinstance(error, Refused):
            return remedy
        if error.status == 401:
            return f"Check the `github-token` input. {remedy}"
        if error.status not in (403, 404):
            return remedy
        if self.job.from_fork:
            return f"A fork's token cannot have `pull-requests: write`. {remedy}"
        return f"The job needs `pull-requests: write`, and an unlocked conversation. {remedy}"


def _label_or_event(job: Job, tier: str) -> ChosenBy:
    return "label" if tier in job.labelled_tiers else "event"


def artifact_name(subject: Subject) -> str:
    """Each job of a run needs a name of its own, and a name cannot hold a path."""
    name = "crewgate-" + re.sub(r"[^\w.-]", "-", subject.tier)
    if (subject.suite, subject.variant) == ("crewgate.yaml", ""):
        return name
    digest = hashlib.sha256(f"{subject.suite}\n{subject.variant}".encode()).hexdigest()
    words = re.findall(r"\w+", f"{Path(subject.suite).parent} {subject.variant}")
    return "-".join([name, *words[-4:], digest[:6]])


def _number(value: float | None) -> str:
    """Unknown is empty, never zero."""
    return "" if value is None else f"{value:.6f}".rstrip("0").rstrip(".")
