"""Describes the failures and blind spots inside trials, which every view shows even on a pass."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from evaluator.report.model import CaseReport, TrialNotice, TrialRecord
from evaluator.text import count, listing, quote

NOTICES_TITLE = "Problems inside the trials"


def trial_notices(cases: Iterable[CaseReport], *, name_cases: bool = True) -> list[str]:
    """Return a sentence for each distinct notice, with where it arose, most frequent first."""
    trials_by_case: dict[TrialNotice, Counter[str]] = defaultdict(Counter)
    trials_run: dict[str, int] = {}
    for case in cases:
        trials_run[case.name] = len(case.records)
        for notice in (notice for record in case.records for notice in _unexplained(record)):
            trials_by_case[notice][case.name] += 1

    def describe(notice: TrialNotice, trials: Counter[str]) -> str:
        total = count(sum(trials_run[name] for name in trials), "trial")
        names = listing((quote(name, 60) for name in trials), most=3)
        where = f", in {names}" if name_cases else ""
        label = "Not observed: " if notice.kind == "blind_spot" else ""
        return f"{label}{notice.message} ({trials.total():,} of {total}{where})"

    by_frequency = sorted(trials_by_case.items(), key=lambda each: -each[1].total())
    return [describe(*each) for each in by_frequency]


def _unexplained(record: TrialRecord) -> Iterator[TrialNotice]:
    """Yield a trial's notices, except those that one of its checks has already reported."""
    findings = [check for check in record.checks if check.outcome != "pass"]
    tools_failed = any(c.check == "clean_tools" and c.outcome == "fail" for c in findings)
    for notice in record.notices:
        is_quoted = any(notice.message in check.message for check in findings)
        if not (is_quoted or (tools_failed and notice.kind == "tool")):
            yield notice
