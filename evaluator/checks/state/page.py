"""Grades what a browser showed, for a `state` check with `page`.

A trial that cannot be graded is replaced. So whatever the crew itself may have caused, such as a
missing element or a broken page, is a failure and never an error, or a crew that is often wrong
could pass. Where the suite is as likely a cause as the crew, that failure is marked as stale.
"""

from dataclasses import replace

from evaluator.checks.base import Grade
from evaluator.checks.state.readings import PageView, StateReading
from evaluator.checks.value_tests import ValueCheck
from evaluator.text import clip, printable, quote

NOT_THERE = (404, 410)
_LAST_LINES = 5


def describe_app_output(log: str) -> str:
    """Return a sentence with the last lines that an app printed."""
    lines = [clip(line, 200) for line in printable(log).splitlines() if line.strip()]
    if not lines:
        return "The app printed nothing."
    return f"The app last printed: {' | '.join(lines[-_LAST_LINES:])}"


def grade_page(
    check: ValueCheck, selector: str | None, reading: StateReading, *, never: bool
) -> Grade:
    """Apply the check's tests to the text that a person would have seen."""
    view, text = reading.page, reading.text
    if reading.code in NOT_THERE:
        remedy = "Unless the crew was to create that page, mend the address."
        observed = f"It answered {reading.code}. {remedy} {describe_app_output(reading.log)}"
        return Grade("fail", observed, stale=check.has_tests)
    if reading.broken or view is None or text is None:
        why = clip(reading.broken or "the reading is empty", 600).rstrip(".")
        observed = f"It could not be read: {why}. {describe_app_output(reading.log)}"
        cause = reading.likely_cause
        return Grade("fail" if cause else "error", observed, stale=cause == "suite")
    if view.shown != 1:
        is_the_claim = not (check.has_tests or view.shown)
        return Grade("fail", _describe_mismatch(selector, view), stale=not is_the_claim)
    if not check.has_tests:
        return Grade.of(bool(text), f"It shows {quote(text) if text else 'no text'}.")
    grade, if_all_is_seen = (check.test(each, never=never) for each in (text, view.all_text))
    if grade.outcome == "fail" and not grade.witnessed and if_all_is_seen.outcome == "pass":
        return replace(grade, observed=f"{grade.observed} {_describe_hidden(view)}", stale=True)
    if grade.outcome != "pass" or not (never or check.bans_text):
        return grade
    if if_all_is_seen.outcome != "pass":
        return Grade("fail", f"It was {quote(text, 300)}. {_describe_hidden(view)}", stale=True)
    if doubt := _why_absence_proves_nothing(text, view, is_anchored=check.seeks_text and not never):
        return Grade("fail", f"{doubt} {describe_app_output(reading.log)}", stale=True)
    return grade


def _describe_mismatch(selector: str | None, view: PageView) -> str:
    name = quote(selector)
    if view.shown:
        return f"{name} matches {view.shown} elements. Give a `selector` that matches one."
    found = f"{name} matches only hidden elements" if view.hidden else f"Nothing matches {name}"
    return f"{found}. Unless the crew was to make it appear, mend the `selector`."


def _describe_hidden(view: PageView) -> str:
    return (
        "With text that is faint, covered, cut off or only decoration, it is "
        f"{quote(view.all_text, 300)}. Make that text plain to see, or narrow the `selector`."
    )


def _why_absence_proves_nothing(text: str, view: PageView, *, is_anchored: bool) -> str | None:
    """Say why banned text may be missing from the reading whatever the crew did."""
    if not text:
        return "It shows no text, so it may not be filled in. Select a part that always has some."
    if view.unread:
        return f"Part of it could not be read: {view.unread.rstrip('.')}."
    if view.is_live and not is_anchored:
        return (
            "The page can still be sent more to show. Write the ban as `excludes`, beside a "
            "`contains` with text that appears only once it is filled in."
        )
    return None
