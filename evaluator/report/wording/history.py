"""Describes how a run compares with earlier runs."""

from collections.abc import Callable, Iterator, Sequence

from evaluator.report.model import CaseReport, DailyTotals, PassRateDrop, Report, ValueChange
from evaluator.report.wording.numbers import percent, precise_dollars
from evaluator.report.wording.results import cases_needing_attention
from evaluator.text import count, listing, quote

_BARS = "▁▂▃▄▅▆▇█"
_NARROWEST = 0.25
"""The smallest range that a sparkline spans, so that noise does not look like a large drop."""
_NOTED = ("fixed", "recovered", "new case", "changed case")
_NOTED_AS = {"recovered": "Passing again, though nothing shows that this change is why"}


def case_changes(case: CaseReport) -> str:
    """Say how the crew differs from the baseline, for a case that regressed."""
    return _what_changed(case.baseline.changes) if case.baseline else ""


def suite_drop_warning(report: Report) -> str:
    """Warn that the suite's overall pass rate fell, or return "" if it did not."""
    baseline = report.baseline
    if not (baseline and baseline.dropped and baseline.paired):
        return ""
    fell = "Taken together, the cases pass less often than on the baseline:"
    return f"{fell} {_fall(baseline.paired)} {_what_changed(baseline.changes)}".strip()


def baseline_notes(report: Report) -> Iterator[str]:
    """Yield the cases that are fixed, new or changed, then which runs the baseline holds."""
    if not (baseline := report.baseline):
        return
    for status in _NOTED:
        if names := [c.name for c in report.cases if c.baseline and c.baseline.status == status]:
            yield f"{_NOTED_AS.get(status, status.capitalize())}: {_names(names)}."
    if baseline.base_dropped_too and baseline.paired:
        yield (
            f"Taken together, the cases pass less often than usual: {_fall(baseline.paired)} The "
            "base commit did no better just now, so the model or a service has probably changed."
        )
    if not baseline.runs:
        yield "No earlier result is comparable, so the run was judged on its minimums alone."
        return
    latest = f", up to `{baseline.commit[:7]}`" if baseline.commit else ""
    shifts = [
        _shift("costs", baseline.cost_usd, precise_dollars),
        _shift("takes", baseline.seconds, lambda seconds: f"{seconds:,.1f} s"),
    ]
    trial = f" A trial {listing(filter(None, shifts))}." if any(shifts) else ""
    yield f"The baseline is {count(baseline.runs, 'run')}{latest}.{trial}"


def suite_weakenings(report: Report) -> list[str]:
    """Return one sentence for each way in which the suite asks less than on the default branch."""
    return report.baseline.weakened if report.baseline else []


def drift_warnings(report: Report) -> Iterator[str]:
    """Yield a warning for the suite, and for each case, whose pass rate fell in the last week."""
    if not report.drift:
        return
    if report.drift.suite:
        yield f"Drift: the last week is worse than the weeks before, {_fall(report.drift.suite)}"
    for name, shift in report.drift.cases.items():
        yield f"Drift: {quote(name, 60)} fell in the last week, {_from_to(shift)}."


def trend(days: Sequence[DailyTotals]) -> str:
    """Describe the default branch's daily pass rate, with a sparkline."""
    if len(days) < 2:
        return ""
    rates = [day.pass_rate for day in days]
    low = max(0, min(min(rates), max(rates) - _NARROWEST))
    steps = (len(_BARS) - 1) / max(max(rates) - low, _NARROWEST)
    bars = "".join(_BARS[round((rate - low) * steps)] for rate in rates)
    span = f"{percent(rates[0])} on {days[0].date} to {percent(rates[-1])} on {days[-1].date}"
    return f"Default branch by day: `{bars}` {span}."


def shared_causes(report: Report) -> Iterator[str]:
    """Yield a sentence for each group of cases that show the same symptom."""
    in_trouble = {case.name for case in cases_needing_attention(report)}
    for cause in report.causes:
        cases = f"{count(len(cause.cases), 'case')}, {cause.triage}"
        which = f" Seen in {_names(cause.cases)}." if set(cause.cases) != in_trouble else ""
        yield f"One cause ({cases}): {cause.evidence}{which}"


def _what_changed(changes: Sequence[str] | None) -> str:
    if changes is None:
        return ""
    if not changes:
        return "No prompt, tool, task, model or framework version differs from the baseline."
    return f"Changed since the baseline: {listing(changes, most=8)}."


def _fall(decline: PassRateDrop) -> str:
    chance = "p < 0.0001" if decline.p_value < 0.0001 else f"p = {decline.p_value:.4f}"
    return f"{_from_to(decline)} ({chance}). Largest falls: {_names(decline.cases, 3)}."


def _from_to(shift: ValueChange) -> str:
    return f"from {percent(shift.before)} to {percent(shift.after)}"


def _shift(verb: str, shift: ValueChange | None, show: Callable[[float], str]) -> str:
    if not (shift and shift.before):
        return ""
    return f"{verb} {show(shift.after)} ({round(100 * (shift.after / shift.before - 1)):+}%)"


def _names(names: Sequence[str], most: int = 5) -> str:
    return listing((quote(name, 60) for name in names), most=most)
