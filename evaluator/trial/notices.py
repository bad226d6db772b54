"""Finds the failures inside a trial that the report shows even when every check passes."""

from collections.abc import Iterator, Sequence

from evaluator.report.model import TrialNotice
from evaluator.text import clip, quote
from evaluator.trace import Notice, Span, Trace

_MOST_NOTICES = 10
_LONGEST_MESSAGE = 500


def failed_call_notices(spans: Sequence[Span]) -> Iterator[Notice]:
    """Yield a notice for each tool call or handoff that failed, was rejected or was only claimed.

    A stub that raises is the suite's own doing, and gets none.
    """
    for span in spans:
        why = f"{clip(span.error or 'no reason was given', 300).rstrip('.')}."
        if span.kind == "tool" and span.status == "failed":
            message = f"The tool {quote(span.name)} failed: {why}"
            yield Notice(kind="tool", message=message, span=span.id)
        elif span.kind == "tool" and span.status == "claimed":
            message = f"{span.agent or 'The crew'} claimed to call {quote(span.name)}, and did not."
            yield Notice(kind="tool", message=message, span=span.id)
        elif span.kind in ("tool", "handoff") and span.status == "rejected" and span.agent:
            what = "call to" if span.kind == "tool" else "handoff to"
            message = f"{span.agent}'s {what} {quote(span.name)} was rejected: {why}"
            yield Notice(kind="tool", message=message, span=span.id)
        elif span.kind == "handoff" and span.status == "failed":
            message = f"{span.name} crashed on work from {span.agent or 'the crew'}: {why}"
            yield Notice(kind="crash", message=message, span=span.id)


def report_notices(trace: Trace) -> list[TrialNotice]:
    """Return a trace's first few distinct notices and blind spots, as the report stores them."""
    failures = (
        TrialNotice(kind=notice.kind, message=clip(notice.message, _LONGEST_MESSAGE))
        for notice in trace.notices
    )
    # Unseen traffic matters only to a `requests` check, which says so itself.
    unseen = (
        TrialNotice(kind="blind_spot", message=clip(spot.reason, _LONGEST_MESSAGE))
        for spot in trace.blind_spots
        if spot.cause != "unseen_traffic"
    )
    return [*dict.fromkeys((*failures, *unseen))][:_MOST_NOTICES]
