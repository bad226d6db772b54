"""What kind of trouble each case is in, and which cases share theirs."""

import re
from collections import defaultdict

from evaluator.report import wording
from evaluator.report.model import CaseReport, FailureSummary, Report, SharedCause, TriageLabel

_PARTICULARS = re.compile(r'"[^"]*"|`[^`]*`|\d+')
_QUOTED = 300


def triaged(report: Report) -> Report:
    cases = [case.model_copy(update={"triage": _label(case)}) for case in report.cases]
    report = report.model_copy(update={"cases": cases})
    groups: dict[tuple[TriageLabel, str], list[tuple[str, str]]] = defaultdict(list)
    for case in wording.cases_needing_attention(report):
        if case.triage and (failure := _chief_failure(case)):
            seen = _observed(case, failure)
            # The name that a stale test lacks is its cause. Elsewhere, names and ids differ by row.
            alike = seen if failure.stale else f"{failure.check} {_PARTICULARS.sub('', seen)}"
            groups[case.triage, alike].append((case.name, seen))
    causes = [
        SharedCause(
            triage=label, evidence=members[0][1][:_QUOTED], cases=[name for name, _ in members]
        )
        for (label, _), members in groups.items()
        if len(members) > 1
    ]
    return report.model_copy(update={"causes": sorted(causes, key=lambda c: -len(c.cases))})


def _label(case: CaseReport) -> TriageLabel | None:
    if case.verdict in ("pass", "skipped") and not case.flaky:
        return None
    if any(failure.stale for failure in case.failures):
        return "stale test"
    if _judge_wavered(case):
        return "unstable judge"
    if case.verdict == "error" and (case.ungraded or not case.failures):
        return "infrastructure"
    if case.baseline and case.baseline.status in ("new failure", "worse"):
        return "regression"
    sometimes = case.passed or (case.baseline and case.baseline.passed)
    return "flaky crew" if sometimes else "failing crew"


def _judge_wavered(case: CaseReport) -> bool:
    """Whether most of the trials that did not pass hang on a judge that contradicted itself."""
    wavered = [
        all(check.judged and check.judged.unstable for check in against)
        for trial in case.records
        if (
            against := [check for check in trial.checks if check.outcome == trial.outcome != "pass"]
        )
    ]
    return 2 * sum(wavered) > len(wavered)


def _chief_failure(case: CaseReport) -> FailureSummary | None:
    """A crash comes before the checks that fail because of it."""
    failures = case.ungraded if case.triage == "infrastructure" else case.failures or case.ungraded
    return max(failures, key=lambda f: (f.stale, f.trials, f.check == "crew"), default=None)


def _observed(case: CaseReport, failure: FailureSummary) -> str:
    """Its message, less what was expected, which differs from case to case."""
    for check in case.outline.checks if case.outline else ():
        if check.fingerprint == failure.fingerprint:
            return failure.message.removeprefix(f"Expected {check.claim}. ")
    return failure.message
