"""Lists the edits that make a suite easier to pass than it was on the default branch."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from evaluator.history.records import SuiteRecord
from evaluator.report.model import CaseOutline, Report
from evaluator.report.wording import percent
from evaluator.text import count, listing, quote
from evaluator.worker.hosts import HostMode, HostPattern, HostRules

_STRICTEST_FIRST = ("block", "record", "live")


def weakenings(before: SuiteRecord, report: Report) -> Iterator[str]:
    """Yield one sentence for each kind of weakening, naming the cases that it affects."""
    after = {case.name: case.outline for case in report.cases if case.outline}
    touched = defaultdict(list)
    for name, old in before.cases.items() if after else ():
        for change in _changes(old, after[name]) if name in after else ["Removed"]:
            touched[change].append(name)
    for change, names in touched.items():
        cases = listing((quote(name, 60) for name in names), most=5)
        yield f"{change}: {count(len(names), 'case')}, {cases}."


def _changes(old: CaseOutline, new: CaseOutline) -> Iterator[str]:
    if old.inputs_fingerprint not in (new.inputs_fingerprint, *new.earlier_fingerprints):
        yield "Inputs, files or stubs changed"
    if new.min_pass_rate < old.min_pass_rate:
        yield f"Minimum lowered from {percent(old.min_pass_rate)} to {percent(new.min_pass_rate)}"
    rows = [1 if each.min_rows_passing is None else each.min_rows_passing for each in (old, new)]
    if rows[1] < rows[0]:
        yield f"Share of rows that must pass lowered from {percent(rows[0])} to {percent(rows[1])}"
    if new.quarantine and not old.quarantine:
        yield f"Quarantined until {new.quarantine.until} ({new.quarantine.reason})"
    elif new.quarantine and old.quarantine and new.quarantine.until > old.quarantine.until:
        yield f"Quarantine extended from {old.quarantine.until} to {new.quarantine.until}"
    if old.lenient_settings is not None:
        added = (each for each in new.lenient_settings or () if each not in old.lenient_settings)
        yield from (f"Setting added ({setting})" for setting in added)
    if old.hosts is not None and new.hosts is not None:
        yield from _loosened_hosts(old.hosts, new.hosts)
    for tier, most in new.max_trials.items():
        if most < old.max_trials.get(tier, 0):
            yield f"Most trials in {tier} lowered from {old.max_trials[tier]} to {most}"
    yield from (
        f"No longer probed in {tier}" for tier in old.probed_in if tier not in new.probed_in
    )
    yield from dict.fromkeys(_check_changes(old, new))


def _loosened_hosts(old: Mapping[str, HostMode], new: Mapping[str, HostMode]) -> Iterator[str]:
    """Compare the rule that applies to each host that either suite names."""
    if old == new:
        return
    rules = HostRules(old), HostRules(new)
    for pattern, text in {HostPattern.parse(text): text for text in (*old, *new)}.items():
        before, after = (each.rule_for(pattern.host, pattern.port or 0).mode for each in rules)
        if _STRICTEST_FIRST.index(after) > _STRICTEST_FIRST.index(before):
            yield f"Host {quote(text, 60)} loosened from {before} to {after}"


def _check_changes(old: CaseOutline, new: CaseOutline) -> Iterator[str]:
    known = {check.fingerprint for check in old.checks}
    added = [check for check in new.checks if check.fingerprint not in known]
    for check in old.checks:
        expected = f"Expected {check.claim}"
        same = [each for each in new.checks if each.fingerprint == check.fingerprint]
        if not same:
            if replacement := next((each for each in added if each.check == check.check), None):
                added.remove(replacement)
                yield f"Check changed ({expected}; now {replacement.claim})"
            else:
                yield f"Check removed ({expected})"
            continue
        if same[0].code_fingerprint != check.code_fingerprint:
            yield f"Check's function changed ({expected})"
        if check.critical and not any(each.critical for each in same):
            yield f"Check no longer critical ({expected})"
        if left := [tier for tier in check.tiers if not any(tier in each.tiers for each in same)]:
            yield f"Check no longer run in {listing(left)} ({expected})"
