"""The one path from a plan to a stored and published report.

    plan -> gates -> trials -> verdicts -> baseline -> redact -> write once -> publish -> history

Commands differ only in where their trials come from and in who is told about the result.
"""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass, field

from evaluator.history.keeper import HistoryKeeper
from evaluator.plan import Plan
from evaluator.plan.gates import with_baselines
from evaluator.probe.session import run_with_probes
from evaluator.report.model import Report
from evaluator.report.store import ReportStore, exclusive_use
from evaluator.run.live import run_live
from evaluator.run.progress import ProgressListener
from evaluator.run.recordings import RunRecordings
from evaluator.run.session import Session, open_session
from evaluator.run.setup import redactor_for, sandbox_for
from evaluator.run.shards import Shards
from evaluator.sandbox.base import Sandbox
from evaluator.verdicts.review import reviewed
from evaluator.verdicts.run import settled

TrialSource = Callable[[Session], Report]
"""Runs or reads the trials of a session's plan, and reports each case's verdict on them."""

ProgressDisplay = Callable[[Plan], contextlib.AbstractContextManager[ProgressListener]]

_NOT_COMPARED = "The run ended before its trials were compared with the baseline."


@dataclass(frozen=True, kw_only=True)
class Pipeline:
    """Takes a run from its plan to its report. By default it is silent and keeps no history."""

    history: HistoryKeeper = field(default_factory=HistoryKeeper)
    display: ProgressDisplay = lambda _: contextlib.nullcontext(ProgressListener())
    """Shows progress for as long as trials are running."""
    publish: Callable[[Report], object] = lambda _: None
    """Receives the report exactly as it was stored."""
    choose_sandbox: Callable[[Plan], Sandbox] = sandbox_for

    def run(self, plan: Plan, source: TrialSource | None = None) -> Report:
        """Evaluate the plan on the trials from `source`, or else on new trials of the crew.

        A run that is cut short still gets a report, which says why. This raises BadUsage only
        before any trial has run, and CannotEvaluate only if there is no engine for the sandbox or
        the results cannot be written.
        """
        with exclusive_use(plan.options.out):
            plan = self.with_history(plan)
            with (
                self.display(plan) as progress,
                open_session(plan, progress, self.choose_sandbox) as session,
            ):
                live = run_with_probes if plan.tier.probes else run_live
                report = (source or live)(session)
            return self._finish(report, session.store)

    def with_history(self, plan: Plan) -> Plan:
        """Return the plan as it will be run, with the gates that its history allows.

        This reads the history before any trial, which matters twice: `--baseline` may name the
        report that this run replaces, and a job that is cancelled has only ten seconds left.
        """
        past, redactor = self.history.read(plan.suite_path), redactor_for(plan)
        has_recordings = RunRecordings(plan, redactor).plays
        return with_baselines(
            plan, past, self.history.trigger, redactor, has_recordings=has_recordings
        )

    def merge(self, shards: Shards, store: ReportStore) -> Report:
        """Evaluate a run whose trials were shared among several machines."""
        with exclusive_use(store.folder):
            self.history.read(shards.report.suite)
            shards.copy_traces_to(store)
            return self._finish(shards.report, store)

    def _finish(self, report: Report, store: ReportStore) -> Report:
        past = self.history.read(report.suite)
        try:
            # The history knows each case by its redacted name, so that is the name to look up.
            report = reviewed(store.redacted(report), past, self.history.trigger)
        except BaseException:  # The trials were paid for, so they are kept, but never as a pass.
            store.write_report(settled(report.model_copy(update={"problem": _NOT_COMPARED})))
            raise
        report = store.write_report(report)
        self.publish(report)
        self.history.write(report)
        return report
