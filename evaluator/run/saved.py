"""An earlier run on disk, and how much of it still applies to a suite that may have been edited."""

import dataclasses
from dataclasses import dataclass
from pathlib import Path

from evaluator.checks.python import PythonCheck
from evaluator.errors import BadUsage
from evaluator.plan import Plan, PlannedCase
from evaluator.plan.fingerprints import code_fingerprint, inputs_fingerprint
from evaluator.report.model import CaseReport, GateRecord, Report, StoppingRule, TrialRecord
from evaluator.report.reading import REPORT_FILE, read_report, read_trial_trace
from evaluator.trace import Trace
from evaluator.verdicts.baseline_gate import BaselineGate
from evaluator.verdicts.gate import MinimumGate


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

    def as_it_was_run(
        self, plan: Plan, planned: PlannedCase, saved: CaseReport | None
    ) -> PlannedCase:
        """Return today's plan for a case, with what the saved run's flags and history chose."""
        if not saved or planned.skipped:
            return planned
        if saved.verdict == "skipped":
            return dataclasses.replace(planned, skipped="The saved run left it out.")
        if saved.gate and self.asks_the_same(plan, planned, saved):
            return dataclasses.replace(planned, gate=_gate_from(saved.gate, saved.min_pass_rate))
        if not self._had_exact_trials(planned, saved):
            # `quick` would accept any majority of the many trials that a stricter gate asked for.
            was_sequential = saved.gate and saved.gate.rule == plan.tier.rule == "baseline"
            rule: StoppingRule = "baseline" if was_sequential else planned.gate.rule
            return dataclasses.replace(planned, gate=dataclasses.replace(planned.gate, rule=rule))
        trials = self.report.policy.min_trials
        gate = dataclasses.replace(planned.gate, min_trials=trials, max_trials=trials, rule="exact")
        return dataclasses.replace(planned, gate=gate)

    def asks_the_same(self, plan: Plan, planned: PlannedCase, saved: CaseReport) -> bool:
        """Say whether today's suite holds the case to just what the saved run did.

        Only then do that run's baseline and control run still apply to it.
        """
        outline, policy = plan.outlines[planned.index], self.report.policy
        is_same_case = saved.outline and (saved.outline.checks, saved.min_pass_rate) == (
            outline.checks,
            outline.min_pass_rate,
        )
        rules = {plan.tier.rule, planned.gate.rule, "exact"}
        is_same_rule = (
            saved.gate and saved.gate.rule in rules and plan.tier_name == self.report.tier
        )
        return bool(is_same_case and is_same_rule and policy.allow_known == planned.allow_known)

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


def unedited_functions(saved: CaseReport, plan: Plan, planned: PlannedCase) -> set[str]:
    """Return the fingerprints of the Python checks whose code is known to be as it was in the run.

    A report has a fingerprint of only the function itself, so one that uses a helper is left out.
    """
    checks = saved.outline.checks if saved.outline else ()
    then = {(check.fingerprint, check.code_fingerprint) for check in checks}
    return {
        each.fingerprint
        for each in planned.expect
        if isinstance(each.check, PythonCheck)
        and (each.fingerprint, code_fingerprint(plan.suite, each)) in then
        and each.check.is_self_contained(plan.suite.folder)
    }


def _gate_from(record: GateRecord, minimum: float) -> MinimumGate:
    limits = record.model_dump(include={"rule", "min_trials", "max_trials", "cases"})
    if not record.baseline:
        return MinimumGate(minimum=minimum, **limits)
    known = None if record.known_failures is None else tuple(record.known_failures.items())
    return BaselineGate(minimum=minimum, baseline=record.baseline, known_failures=known, **limits)
