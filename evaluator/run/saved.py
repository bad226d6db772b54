"""A saved run, held against a suite that may have been edited since."""

import dataclasses
from dataclasses import dataclass
from pathlib import Path

from evaluator.errors import BadUsage
from evaluator.plan.model import Plan, PlannedCase
from evaluator.report.model import CaseReport, Report, TrialRecord, Verdict
from evaluator.report.reading import REPORT_FILE, read_report, read_trial_trace
from evaluator.run.case_progress import CaseProgress
from evaluator.run.setup import redactor_for
from evaluator.text import count
from evaluator.trace import Trace
from evaluator.verdicts.gate import MinimumGate

REGRADED = "These trials were graded again from saved traces. The crew did not run."


@dataclass(frozen=True)
class SavedRun:
    folder: Path
    report: Report

    @classmethod
    def read(cls, path: Path) -> "SavedRun":
        """From `report.json`, or the folder that holds it. Raises BadUsage."""
        saved = cls(path if path.is_dir() else path.parent, read_report(path))
        if not any(case.records for case in saved.report.cases):
            raise BadUsage(f"The run in {saved.folder} has no trials. Run the suite again.")
        return saved

    def protect(self, out: Path) -> None:
        """Results that took a run of the crew are never written over."""
        is_a_run = (out / REPORT_FILE).exists() and REGRADED not in read_report(out).notes
        if is_a_run or out.resolve() == self.folder.resolve():
            raise BadUsage(f"--out: {out} holds results that would be lost. Name another folder.")

    def trace(self, record: TrialRecord) -> Trace:
        return read_trial_trace(record, self.folder)

    def tallies(self, plan: Plan) -> list["SavedCaseProgress"]:
        saved = {case.name: case for case in self.report.cases}
        redactor, tallies = redactor_for(plan), []
        for planned, outline in zip(plan.cases, plan.outlines, strict=True):
            case = saved.get(redactor.text(planned.case.name))
            if case and case.verdict == "skipped" and not planned.skipped:
                planned = dataclasses.replace(planned, skipped="The saved run left it out.")
            tally = SavedCaseProgress(planned, whole=self.report.complete)
            if not (case and case.records):
                tally.obstacle = "The saved run has no trial of this case. Run it."
            elif case.outline and case.outline.inputs_fingerprint != outline.inputs_fingerprint:
                tally.obstacle = "Its inputs or stubs have changed since the saved run. Run it."
            elif not planned.skipped:
                tally.saved = case
            tallies.append(tally)
        return tallies


@dataclass
class SavedCaseProgress(CaseProgress):
    """No more trials can be had, so where the gate would ask for some, the plain rate decides."""

    saved: CaseReport | None = None
    obstacle: str | None = None
    whole: bool = True
    """The saved run was not cut short."""

    def close(self) -> None:
        """Once every saved trial has been graded."""
        passed, failed = self.outcomes["pass"], self.outcomes["fail"]
        in_doubt = not self.planned.gate.decide(passed, failed) and self.whole
        if self._was_exact or (in_doubt and self.graded > self.outcomes["error"]):
            least = max(self.graded, self.outcomes["error"] + 1)
            self.planned = _with_gate(self.planned, least)

    @property
    def _was_exact(self) -> bool:
        """A verdict that the gate would not have given came from `--trials`."""
        if not (self.saved and self.saved.verdict == "fail"):
            return False
        gate = dataclasses.replace(self.planned.gate, minimum=self.saved.min_pass_rate)
        then = gate.decide(self.saved.passed, self.saved.trials - self.saved.passed)
        return then in ("pass", "unsure") and not self.saved.critical

    def verdict(self) -> tuple[Verdict, str]:
        verdict, reason = super().verdict()
        if verdict != "error":
            return verdict, reason
        if errors := self.outcomes["error"]:
            reason = f"{errors} of {count(len(self.records), 'trial')} could not be graded."
        return verdict, self.obstacle or reason


def _with_gate(planned: PlannedCase, trials: int) -> PlannedCase:
    gate = MinimumGate(
        minimum=planned.gate.minimum, min_trials=trials, max_trials=trials, rule="exact"
    )
    return dataclasses.replace(planned, gate=gate)
