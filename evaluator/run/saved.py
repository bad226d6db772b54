"""An earlier run on disk, and how much of it still applies to a suite that may have been edited."""

import dataclasses
from dataclasses import dataclass
from pathlib import Path

from evaluator.errors import BadUsage
from evaluator.plan import Plan, PlannedCase
from evaluator.plan.fingerprints import inputs_fingerprint
from evaluator.report.model import CaseReport, Report, TrialRecord
from evaluator.report.reading import REPORT_FILE, read_report, read_trial_trace
from evaluator.trace import Trace


@dataclass(frozen=True)
class SavedRun:
    """The report of an earlier run, with the folder that holds its traces."""

    folder: Path
    report: Report

    @classmethod
    def read(cls, path: Path) -> "SavedRun":
        """Read a run from its `report.json`, or from the folder that holds that file."""
        saved = cls(path if path.is_dir() else path.parent, read_report(path))
        if not any(case.records for case in saved.report.cases):
            raise BadUsage(f"The run in {saved.folder} has no trials. Run the suite again.")
        return saved

    def refuse_to_overwrite(self, out: Path) -> None:
        """Raise BadUsage if `out` holds this run, or any results that took a run of the crew."""
        is_a_run = (out / REPORT_FILE).exists() and not read_report(out).regraded
        if is_a_run or out.resolve() == self.folder.resolve():
            raise BadUsage(f"--out: {out} holds results that would be lost. Name another folder.")

    def trace(self, record: TrialRecord) -> Trace:
        """Read the trace of one of the run's trials."""
        return read_trial_trace(record, self.folder)

    def as_it_was_run(self, planned: PlannedCase, saved: CaseReport | None) -> PlannedCase:
        """Return today's plan for a case, with the choices that the saved run's flags made."""
        if not saved or planned.skipped:
            return planned
        if saved.verdict == "skipped":
            return dataclasses.replace(planned, skipped="The saved run left it out.")
        if not self._had_exact_trials(planned, saved):
            return planned
        trials = self.report.policy.min_trials
        gate = dataclasses.replace(planned.gate, min_trials=trials, max_trials=trials, rule="exact")
        return dataclasses.replace(planned, gate=gate)

    def _had_exact_trials(self, planned: PlannedCase, saved: CaseReport) -> bool:
        """Say whether the run had `--trials`. The earliest reports do not record that."""
        policy = self.report.policy
        if policy.exact is not None:
            return policy.exact
        gate = dataclasses.replace(planned.gate, minimum=saved.min_pass_rate)
        verdict = gate.decide(saved.passed, saved.trials - saved.passed)
        gate_disagrees = saved.verdict == "fail" and verdict != "fail" and not saved.critical
        is_the_tiers = policy.min_trials == gate.min_trials and not gate_disagrees
        return saved.trials == policy.min_trials and not is_the_tiers


def why_unusable(saved: CaseReport | None, plan: Plan, planned: PlannedCase) -> str | None:
    """Say why the saved trials cannot stand for today's case, or return None if they can."""
    if not (saved and saved.records):
        return "The saved run has no trial of this case. Run it."
    same = {inputs_fingerprint(plan.suite, planned.case, tags) for tags in ((), saved.tags)}
    if saved.outline and saved.outline.inputs_fingerprint not in same:
        return "Its inputs or stubs have changed since the saved run. Run it."
    return None
