"""From tallies to the report."""

import os
import shlex
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import evaluator
from evaluator.checks.base import Layer, Outcome
from evaluator.gate import pass_k, suite_interval
from evaluator.report.model import (
    CaseReport,
    CheckRecord,
    DatasetReport,
    Failure,
    Rate,
    Report,
    RunVerdict,
    TrialRecord,
    UsageTotals,
)
from evaluator.run.plan import Plan
from evaluator.run.tally import Tally
from evaluator.suite import Dataset
from evaluator.text import count
from evaluator.trace import Usage


def totals(usage: Usage) -> UsageTotals:
    cost = None if usage.cost_usd is None else round(usage.cost_usd, 8)
    return UsageTotals(live_calls=usage.calls, tokens=usage.tokens, cost_usd=cost)


def summarise(plan: Plan, tallies: Sequence[Tally], *, problem: str | None, **facts: Any) -> Report:
    cases = [_case(plan, tally) for tally in tallies]
    datasets = list(_gate_datasets(tallies, cases))
    graded = [(case.passed, case.trials) for case in cases if case.trials]
    layers: dict[Layer, list[tuple[int, int]]] = defaultdict(list)
    for tally in tallies:
        for layer, counts in _layer_counts(tally.records).items():
            layers[layer].append(counts)
    return Report(
        crewgate=evaluator.__version__,
        suite=_suite_path(plan),
        tier=plan.tier_name,
        verdict=_verdict(cases, problem),
        complete=not problem,
        problem=problem,
        commit=plan.commit,
        pass_rate=_rate(graded) if graded else None,
        layers={layer: _rate(counts) for layer, counts in layers.items()},
        pass_k=pass_k(graded),
        notes=list(_notes(plan)),
        datasets=datasets,
        cases=cases,
        **facts,
    )


def _verdict(cases: Sequence[CaseReport], problem: str | None) -> RunVerdict:
    if any(case.blocking for case in cases):
        return "fail"
    return "error" if problem or any(case.verdict == "error" for case in cases) else "pass"


def _case(plan: Plan, tally: Tally) -> CaseReport:
    case, (verdict, reason) = tally.planned.case, tally.verdict()
    records = sorted(tally.records, key=lambda record: record.number)
    passed = tally.outcomes["pass"]
    graded = [(passed, tally.graded)] if tally.graded else []
    costs = [record.usage.cost_usd for record in records]
    return CaseReport(
        name=case.name,
        verdict=verdict,
        reason=reason,
        blocking=verdict == "fail" or (verdict == "unsure" and plan.tier.unsure == "fail"),
        line=case.line,
        dataset=case.dataset.name if case.dataset else None,
        min_pass_rate=case.min_pass_rate,
        trials=tally.graded,
        passed=passed,
        errors=tally.outcomes["error"],
        flaky=verdict == "pass" and passed < tally.graded,
        pass_rate=_rate(graded) if graded else None,
        layers={layer: _rate([counts]) for layer, counts in _layer_counts(records).items()},
        pass_k=pass_k(graded),
        failures=_failures(records, "fail"),
        ungraded=_failures(records, "error"),
        notes=list(tally.notes),
        example=tally.example,
        reproduce=_reproduce(plan, case.name),
        usage=UsageTotals(
            live_calls=sum(record.usage.live_calls for record in records),
            tokens=sum(record.usage.tokens for record in records),
            cost_usd=None if None in costs else round(sum(cost or 0 for cost in costs), 8),
        ),
        records=records,
    )


def _rate(counts: Sequence[tuple[int, int]]) -> Rate:
    return Rate(**suite_interval(counts)._asdict())


def _layer_counts(records: Iterable[TrialRecord]) -> dict[Layer, tuple[int, int]]:
    """Of the graded trials in which a layer could be graded, those in which all of it held."""
    counts: dict[Layer, Counter[bool]] = defaultdict(Counter)
    for record in records:
        outcomes: dict[Layer, set[Outcome]] = defaultdict(set)
        for check in record.checks:
            if check.layer and record.outcome != "error":
                outcomes[check.layer].add(check.outcome)
        for layer, seen in outcomes.items():
            if "fail" in seen or "error" not in seen:
                counts[layer]["fail" not in seen] += 1
    return {layer: (held[True], held.total()) for layer, held in counts.items()}


def _failures(records: Iterable[TrialRecord], outcome: Outcome) -> list[Failure]:
    groups: dict[tuple[str, int | None], list[CheckRecord]] = defaultdict(list)
    for record in records:
        for check in record.checks:
            if check.outcome == outcome:
                groups[check.fingerprint or check.message, check.line].append(check)
    return [
        Failure(
            **checks[0].model_dump(exclude={"outcome", "message", "judged"}),
            message=Counter(check.message for check in checks).most_common(1)[0][0],
            trials=len(checks),
        )
        for checks in groups.values()
    ]


def _gate_datasets(tallies: Sequence[Tally], cases: list[CaseReport]) -> Iterable[DatasetReport]:
    """Where enough of a dataset's rows pass, excuse its failing rows in `cases`."""
    groups: dict[Dataset, list[int]] = defaultdict(list)
    for index, tally in enumerate(tallies):
        if (dataset := tally.planned.case.dataset) and not tally.planned.skipped:
            groups[dataset].append(index)
    for dataset, rows in groups.items():
        if dataset.min_rows_passing is None:
            continue
        failing = sum(cases[row].blocking for row in rows)
        enough = (len(rows) - failing) / len(rows) >= dataset.min_rows_passing
        for row in rows if enough else ():
            cases[row] = cases[row].model_copy(update={"blocking": tallies[row].critical})
        yield DatasetReport(
            name=dataset.name,
            verdict=_verdict([cases[row] for row in rows], None),
            rows=len(rows),
            passing=sum(cases[row].verdict == "pass" for row in rows),
            min_rows_passing=dataset.min_rows_passing,
            line=dataset.line,
        )


def _notes(plan: Plan) -> Iterable[str]:
    if plan.options.model_script:
        yield f"The model was scripted, by {plan.options.model_script.name}. No real model ran."
    left_out = {e.line for p in plan.selected for e in p.case.expect if e not in p.expect}
    if left_out:
        yield f"This tier leaves out {count(len(left_out), 'check')} of the cases that it ran."


def _suite_path(plan: Plan) -> str:
    return Path(os.path.relpath(plan.suite.path)).as_posix()


def _reproduce(plan: Plan, name: str) -> str:
    words = ["crewgate", "run"]
    if (suite := _suite_path(plan)) != "crewgate.yaml":
        words += ["--config", suite]
    if plan.tier_name != "smoke":
        words += ["--tier", plan.tier_name]
    if script := plan.options.model_script:
        words += ["--model-script", os.path.relpath(script)]
    return shlex.join([*words, "--case", name])
