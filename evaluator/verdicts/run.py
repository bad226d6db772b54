"""Decides a whole run from its cases, whether one machine ran them or several."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from evaluator.checks.base import Layer
from evaluator.report.model import (
    CaseReport,
    DatasetReport,
    Report,
    RunVerdict,
)
from evaluator.report.totals import layer_counts, rate_of
from evaluator.stats import PassCount, pass_k
from evaluator.verdicts.quarantine import is_excused


def with_rates(report: Report) -> Report:
    """Add the run's pass rates, which use only the trials that each case runs whatever happens.

    How many more a case gets depends on how those went. If they were included, a crew that passes
    half the time would be reported as passing three times in four.
    """
    graded: list[PassCount] = []
    layers: dict[Layer, list[PassCount]] = defaultdict(list)
    for case in report.cases:
        first = report.rated_trials(case)
        if first:
            graded.append((sum(record.outcome == "pass" for record in first), len(first)))
        for layer, counts in layer_counts(first).items():
            layers[layer].append(counts)
    rates = {
        "pass_rate": rate_of(graded) if graded else None,
        "layers": {layer: rate_of(counts) for layer, counts in layers.items()},
        "pass_k": pass_k(graded),
    }
    return report.model_copy(update=rates)


def settled(report: Report) -> Report:
    """Decide which cases block, and with that each dataset's verdict and the run's."""
    fails = ("fail", "error", *["unsure"] * (report.policy.unsure == "fail"))
    cases = [
        case.model_copy(update={"blocking": case.verdict in fails and not is_excused(case, report)})
        for case in report.cases
    ]
    datasets = list(_gate_datasets(cases))
    dropped = report.baseline and report.baseline.dropped
    verdict = "fail" if dropped else _verdict(cases, report.problem)
    verdict = min(verdict, report.probe_verdict, key=("fail", "error", "pass").index)
    return report.model_copy(update={"cases": cases, "datasets": datasets, "verdict": verdict})


def _verdict(cases: Sequence[CaseReport], problem: str | None) -> RunVerdict:
    if any(case.fails_the_run for case in cases):
        return "fail"
    return "error" if problem or any(case.blocking for case in cases) else "pass"


def _gate_datasets(cases: list[CaseReport]) -> Iterable[DatasetReport]:
    """Decide each dataset. Where enough rows pass, its failing rows in `cases` stop blocking."""
    groups: dict[tuple[str, int, float], list[int]] = defaultdict(list)
    for index, case in enumerate(cases):
        minimum = case.outline.min_rows_passing if case.outline else None
        is_gated = case.verdict != "skipped" and not case.quarantined
        if case.dataset and minimum is not None and is_gated:
            groups[case.dataset, case.line, minimum].append(index)
    for (name, line, minimum), rows in groups.items():
        # Known failures use up the allowance, or each pull request would get a fresh one.
        failing = sum(cases[row].verdict in ("fail", "known", "unsure") for row in rows)
        enough = (len(rows) - failing) / len(rows) >= minimum
        for row in rows:
            blocks = cases[row].critical if enough else cases[row].verdict in ("fail", "unsure")
            cases[row] = cases[row].model_copy(
                update={"blocking": blocks or cases[row].verdict == "error"}
            )
        yield DatasetReport(
            name=name,
            verdict=_verdict([cases[row] for row in rows], None),
            rows=len(rows),
            rows_passing=sum(cases[row].verdict == "pass" for row in rows),
            min_rows_passing=minimum,
            line=line,
        )
