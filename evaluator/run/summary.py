"""Turns a run's plan and its cases' trials into a report."""

import json
import os
import shlex
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

import evaluator
from evaluator.checks.base import Outcome
from evaluator.plan import Plan
from evaluator.plan.left_out import left_out, replaced_graders
from evaluator.report.model import (
    CaseReport,
    CheckRecord,
    FailureSummary,
    GateRecord,
    Report,
    ShardRecord,
    TrialRecord,
    digest,
)
from evaluator.report.otlp import trace_id
from evaluator.report.totals import layer_counts, rate_of, total_usage
from evaluator.run.case_progress import CaseProgress
from evaluator.stats import pass_k
from evaluator.verdicts.baseline_gate import BaselineGate
from evaluator.verdicts.odds import chance_to_catch_halving
from evaluator.verdicts.run import settled, with_rates


def summarise(plan: Plan, cases: Sequence[CaseProgress], facts: Report) -> Report:
    """Complete a report of a run's `facts` with its plan, its cases and their verdicts."""
    shard = _shard(plan)
    added = {
        "crewgate": evaluator.__version__,
        "suite": plan.suite_path,
        "tier": plan.tier_name,
        "complete": not facts.problem,
        "commit": plan.commit,
        "notes": [*facts.notes, *_notes(plan), *(shard.notes if shard else ())],
        "cases": [_case(plan, case, facts.started_at) for case in cases],
        "policy": plan.policy,
        "shard": shard,
    }
    return settled(with_rates(facts.model_copy(update=added)))


def _shard(plan: Plan) -> ShardRecord | None:
    if not (shard := plan.options.shard):
        return None
    cases = [
        (planned.case.name, outline.model_dump())
        for planned, outline in zip(plan.cases, plan.outlines, strict=True)
    ]
    asked = (plan.tier.model_dump(), plan.options.case, plan.options.tag, plan.options.trials)
    return ShardRecord(
        number=shard.number,
        count=shard.of,
        plan_fingerprint=digest(cases, asked, plan.environ.get("GITHUB_RUN_ID")),
        cases=[planned.case.name for planned in plan.selected],
        notes=["This is one shard. `crewgate merge` gives the suite's verdict."],
    )


def _case(plan: Plan, progress: CaseProgress, started_at: str) -> CaseReport:
    case, (verdict, reason) = progress.planned.case, progress.verdict()
    records = [
        record.model_copy(update={"trace_id": record.trace_id or trace_id(started_at, record)})
        for record in sorted(progress.records, key=lambda record: record.number)
    ]
    passed = progress.outcomes["pass"]
    graded = [(passed, progress.counts.graded)] if progress.counts.graded else []
    has_odds = verdict == "pass" and bool(graded) and not plan.policy.nightly
    return CaseReport(
        name=case.name,
        verdict=verdict,
        quarantined=progress.planned.quarantined,
        reason=reason,
        line=case.line,
        dataset=case.dataset.name if case.dataset else None,
        min_pass_rate=case.min_pass_rate,
        trials=progress.counts.graded,
        passed=passed,
        errors=progress.outcomes["error"],
        replayed=int(progress.replay is not None),
        divergence=progress.divergence,
        needs_secret=verdict == "error" and bool(progress.missing_secret),
        flaky=verdict == "pass" and any(record.outcome == "fail" for record in records),
        tags=list(case.settings.tags),
        pass_rate=rate_of(graded) if graded else None,
        layers={layer: rate_of([counts]) for layer, counts in layer_counts(records).items()},
        pass_k=pass_k(graded),
        failures=_failures(records, "fail"),
        ungraded=_failures(records, "error"),
        notes=list(progress.notes),
        example=progress.example,
        reproduce=_reproduce(plan, case.name),
        usage=total_usage([record.usage for record in records]),
        records=records,
        outline=plan.outlines[progress.planned.index],
        fingerprints=progress.fingerprints,
        gate=None if progress.planned.skipped else _gate(progress, has_odds),
        control=progress.control,
    )


def _gate(progress: CaseProgress, has_odds: bool) -> GateRecord:
    gate = progress.planned.gate
    beside = gate if isinstance(gate, BaselineGate) else None
    known = beside.known_failures if beside else None
    return GateRecord(
        rule=gate.rule,
        min_trials=gate.min_trials,
        max_trials=gate.max_trials,
        cases=gate.cases,
        baseline=beside.baseline if beside else None,
        known_failures=None if known is None else dict(known),
        catches_halving=round(chance_to_catch_halving(gate), 4) if has_odds else None,
    )


def _failures(records: Iterable[TrialRecord], outcome: Outcome) -> list[FailureSummary]:
    groups: dict[tuple[str, int | None], list[CheckRecord]] = defaultdict(list)
    for record in records:
        for check in record.checks:
            if check.outcome == outcome:
                groups[check.fingerprint or check.message, check.line].append(check)
    return [
        FailureSummary(
            **checks[0].model_dump(exclude={"outcome", "message", "judged"}),
            message=Counter(check.message for check in checks).most_common(1)[0][0],
            trials=len(checks),
        )
        for checks in groups.values()
    ]


def _notes(plan: Plan) -> Iterable[str]:
    if plan.options.model_script:
        yield f"The model was scripted, by {plan.options.model_script.name}, so nothing was spent."
    given = (json.dumps(planned.case.settings.inputs) for planned in plan.selected)
    if any('"TODO ' in inputs for inputs in given):
        yield "An input is still the TODO that `crewgate init` wrote. Give it a real value."
    yield from left_out(plan)
    yield from replaced_graders(plan)
    yield from plan.notes


def _reproduce(plan: Plan, name: str) -> str:
    words = ["crewgate", "run"]
    if (suite := plan.suite_path) != "crewgate.yaml":
        words += ["--config", suite]
    if plan.tier_name != "smoke":
        words += ["--tier", plan.tier_name]
    if script := plan.options.model_script:
        words += ["--model-script", os.path.relpath(script)]
    return shlex.join([*words, "--case", name])
