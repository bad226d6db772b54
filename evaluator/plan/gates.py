"""Chooses each case's gate, from its tier and from what the default branch's runs have left."""

import dataclasses

from evaluator.checks.limit import LimitCheck
from evaluator.history.archive import History
from evaluator.history.records import CRASH, CaseRecord
from evaluator.history.trigger import Trigger
from evaluator.history.upgrade import with_current_fingerprints
from evaluator.plan.model import Plan, PlannedCase
from evaluator.plan.tiers import trial_range
from evaluator.report.model import CaseOutline, StoppingRule
from evaluator.secrets import Redactor
from evaluator.stats import wilson
from evaluator.verdicts.baseline_gate import FULL_TRIALS, BaselineGate
from evaluator.verdicts.gate import MinimumGate
from evaluator.verdicts.reference import CaseHistory, case_history, without_run

TRIALS_FOR_CRITICAL = 8
"""This many trials catch 94% of the changes that make a check fail in 30% of trials."""
_BASE_UNUSED = (
    "--base was not used. There is no control run at night, on the default branch or with "
    "`control_run: false`."
)


def with_baselines(
    plan: Plan, past: History, trigger: Trigger, redactor: Redactor, *, has_recordings: bool
) -> Plan:
    """Return the plan with a gate for each case that makes use of the history.

    Only a run that tests a change keeps its base commit, and with that its control runs.
    """
    settings, is_change = plan.suite.settings, trigger.tests_a_change(plan.policy)
    past = without_run(past, trigger.run, plan.tier_name)
    names = [redactor.text(planned.case.name) for planned in plan.cases]
    past = with_current_fingerprints(past, dict(zip(names, plan.outlines, strict=True)))
    is_sequential = plan.tier.rule == "baseline" and bool(past.runs or has_recordings)
    allow_known = is_change and settings.allow_known_failures

    def planned_with_gate(planned: PlannedCase) -> PlannedCase:
        if planned.skipped:
            return planned
        gate = planned.gate
        if is_sequential and gate.rule != "exact":
            gate = _sequential_gate(plan, planned)
        now = _empty_record(plan.outlines[planned.index], plan.tier_name)
        history = case_history(names[planned.index], now, gate.minimum, past, is_change=is_change)
        gate = _beside(gate, history, is_change, allow_known)
        # The history must not get the same recorded start twice.
        reuses = is_change and _is_reliable(gate) and not _is_timed(plan, planned)
        return dataclasses.replace(planned, gate=gate, reuses_starts=reuses)

    base = plan.base if is_change and settings.control_run else None
    notes = (*plan.notes, _BASE_UNUSED) if plan.options.base and not base else plan.notes
    cases = tuple(map(planned_with_gate, plan.cases))
    return dataclasses.replace(plan, cases=cases, base=base, notes=notes)


def _sequential_gate(plan: Plan, planned: PlannedCase) -> MinimumGate:
    """Return the gate for a changed case, with enough trials for any check that must never fail."""
    gate = planned.gate
    fewest, most = trial_range(planned.case, plan.tier, FULL_TRIALS)
    must_never_fail = gate.minimum == 1 or any(each.critical for each in planned.expect)
    fewest = min(max(fewest, TRIALS_FOR_CRITICAL * must_never_fail), most)
    # At a minimum of 1 any failure decides, so there is nothing more for a test to weigh.
    rule: StoppingRule = "quick" if gate.minimum == 1 else "baseline"
    return dataclasses.replace(gate, rule=rule, min_trials=fewest, max_trials=most)


def _beside(
    gate: MinimumGate, history: CaseHistory | None, is_change: bool, allow_known: bool
) -> MinimumGate:
    if not history:
        return gate
    baseline = passed, trials = history.tally(is_change=is_change)
    known = history.known_failures if allow_known else None
    # Being no worse than a baseline below the minimum is enough only for a known failure.
    if known is None and (passed / trials < gate.minimum or gate.rule in ("quick", "exact")):
        return gate
    return BaselineGate(**dataclasses.asdict(gate), baseline=baseline, known_failures=known)


def _is_reliable(gate: MinimumGate) -> bool:
    """Say whether the history shows a case to be above its minimum.

    Only a night that passes leaves a recording. For any other case that is a lucky night, and its
    trials would make a change look better than it is.
    """
    if not isinstance(gate, BaselineGate) or gate.known_failures is not None:
        return False
    passed, trials = gate.baseline
    return wilson(passed / trials, trials).low > gate.minimum


def _is_timed(plan: Plan, planned: PlannedCase) -> bool:
    """Say whether the suite limits a case's seconds, of which a replayed call takes none."""
    checks = [plan.suite.settings.budget.trial, *(each.check for each in planned.expect)]
    return any(isinstance(check, LimitCheck) and check.seconds for check in checks)


def _empty_record(outline: CaseOutline, tier: str) -> CaseRecord:
    checks = [CRASH, *outline.checks_in(tier)]
    return CaseRecord(definition=outline.definition, verdict="error", checks=checks, trials=[])
