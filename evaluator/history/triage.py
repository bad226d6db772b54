"""Labels each case that did not pass with a likely cause, and groups cases that fail alike."""

import re
from collections import defaultdict

from evaluator.report import wording
from evaluator.report.model import CaseReport, FailureSummary, Report, SharedCause, TriageLabel

_NAMES_AND_NUMBERS = re.compile(r'"[^"]*"|`[^`]*`|\d+')
_LONGEST_EVIDENCE = 300


def triaged(report: Report) -> Report:
    """Return the report with a triage label on each case, and with the shared causes listed."""
    cases = [case.model_copy(update={"triage": _label(case)}) for case in report.cases]
    report = report.model_copy(update={"cases": cases})
    groups: dict[tuple[TriageLabel, str], list[tuple[str, str]]] = defaultdict(list)
    for case in wording.cases_needing_attention(report):
        if case.triage and (failure := _main_failure(case)):
            seen = _observed(case, failure)
            # Stale tests are grouped by the missing name. Other failures ignore names and ids.
            alike = seen if failure.stale else f"{failure.check} {_NAMES_AND_NUMBERS.sub('', seen)}"
            groups[case.triage, alike].append((case.name, seen))
    causes = [
        SharedCause(
            triage=label,
            evidence=members[0][1][:_LONGEST_EVIDENCE],
            cases=[name for name, _ in members],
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
    if _judge_was_unstable(case):
        return "unstable judge"
    if case.verdict == "error" and (case.ungraded or not case.failures):
        return "infrastructure"
    if case.baseline and case.baseline.status in ("new failure", "worse"):
        return "regression"
    sometimes = case.passed or (case.baseline and case.baseline.passed)
    return "flaky crew" if sometimes else "failing crew"


def _judge_was_unstable(case: CaseReport) -> bool:
    """Whether a judge that contradicted itself decided most of the trials that did not pass."""
    wavered = [
        all(check.judged and check.judged.unstable for check in against)
        for trial in case.records
        if (
            against := [check for check in trial.checks if check.outcome == trial.outcome != "pass"]
        )
    ]
    return 2 * sum(wavered) > len(wavered)


def _main_failure(case: CaseReport) -> FailureSummary | None:
    """Pick the failure that best explains a case. A crash outranks the checks that it fails."""
    failures = case.ungraded if case.triage == "infrastructure" else case.failures or case.ungraded
    return max(failures, key=lambda f: (f.stale, f.trials, f.check == "crew"), default=None)


def _observed(case: CaseReport, failure: FailureSummary) -> str:
    """Return a failure's message without its "Expected" sentence, which differs between cases."""
    for check in case.outline.checks if case.outline else ():
        if check.fingerprint == failure.fingerprint:
            return failure.message.removeprefix(f"Expected {check.claim}. ")
    return failure.message
