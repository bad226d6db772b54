"""Describes a case for the report, so that runs can be compared without their suites."""

from collections.abc import Iterator

from evaluator.checks.expectation import Expectation
from evaluator.plan.fingerprints import code_fingerprint, earlier_fingerprints, inputs_fingerprint
from evaluator.plan.tiers import check_runs, trial_range, why_skipped
from evaluator.report.model import CaseOutline, CheckOutline, QuarantineOutline
from evaluator.suite import Case, Suite
from evaluator.text import clip
from evaluator.verdicts.baseline_gate import FULL_TRIALS
from evaluator.worker.hosts import HostMode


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
        lenient_settings=list(_lenient_settings(suite, case)),
        hosts=_hosts(suite),
        probed_in=[name for name, tier in suite.settings.tiers.items() if tier.probes],
        max_trials={
            name: trial_range(case, tier, FULL_TRIALS)[1]
            for name, tier in suite.settings.tiers.items()
        },
    )


def _hosts(suite: Suite) -> dict[str, HostMode]:
    settings = suite.settings
    return (
        settings.hosts
        if settings.network
        else {**settings.hosts, "*": settings.hosts.get("*", "block")}
    )


def _lenient_settings(suite: Suite, case: Case) -> Iterator[str]:
    settings, own = suite.settings, case.settings.allow_crashes
    if settings.allow_crashes if own is None else own:
        yield "allow_crashes: true"
    if settings.allow_known_failures:
        yield "allow_known_failures: true"
    yield from (f"allow_blind_spots: {cause}" for cause in settings.allow_blind_spots)
    yield from (f"volatile: {clip(pattern)}" for pattern in settings.volatile)
    yield from (f"replaces: {clip(glob)}" for glob in case.settings.replaces)
    if settings.sandbox.ignore_pins:
        yield "sandbox.ignore_pins: true"
    for key in ("released_before", "written_for_crewai"):
        if value := getattr(settings.sandbox, key):
            yield f"sandbox.{key}: {value}"
    for name, tier in settings.tiers.items():
        if tier.rule == "quick":
            yield f"tiers.{name}.rule: quick"
        if probes := tier.probes:
            yield from (f"tiers.{name}.probes.skip: {clip(glob)}" for glob in probes.skip)
            if probes.only:
                yield f"tiers.{name}.probes.only: {clip(', '.join(probes.only))}"


def _tiers_running(suite: Suite, case: Case, expectation: Expectation) -> list[str]:
    return sorted(
        name
        for name, tier in suite.settings.tiers.items()
        if check_runs(expectation, name, tier) and not why_skipped(case, True, name, ())
    )
