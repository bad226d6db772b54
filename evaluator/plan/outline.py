"""Describes a case for the report, so that runs can be compared without their suites."""

from evaluator.checks.expectation import Expectation
from evaluator.plan.fingerprints import code_fingerprint, earlier_fingerprints, inputs_fingerprint
from evaluator.plan.tiers import check_runs, why_skipped
from evaluator.report.model import CaseOutline, CheckOutline, QuarantineOutline
from evaluator.suite import Case, Suite
from evaluator.text import clip


def outline_of(suite: Suite, case: Case) -> CaseOutline:
    """Return the fingerprints, minimums and claims of a case and of its checks."""
    checks = [
        CheckOutline(
            check=expectation.key,
            claim=clip(expectation.claim),
            fingerprint=expectation.fingerprint,
            code_fingerprint=code_fingerprint(suite, expectation),
            critical=expectation.critical,
            tiers=_tiers_running(suite, case, expectation),
        )
        for expectation in case.expect
    ]
    quarantine = None
    if given := case.settings.quarantine:
        quarantine = QuarantineOutline(until=given.until.isoformat(), reason=clip(given.reason))
    return CaseOutline(
        inputs_fingerprint=inputs_fingerprint(suite, case),
        earlier_fingerprints=earlier_fingerprints(suite, case),
        checks=checks,
        min_pass_rate=case.min_pass_rate,
        min_rows_passing=case.dataset.min_rows_passing if case.dataset else None,
        quarantine=quarantine,
    )


def _tiers_running(suite: Suite, case: Case, expectation: Expectation) -> list[str]:
    return sorted(
        name
        for name, tier in suite.settings.tiers.items()
        if check_runs(expectation, name, tier) and not why_skipped(case, True, name, ())
    )
