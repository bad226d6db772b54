"""Converts a trace into the steps of a sequence diagram."""

from collections.abc import Iterator

from evaluator.report.model import DiagramStep, ExampleTrial
from evaluator.text import clip, count, quote
from evaluator.trace import Span, Trace

_FIRST_STEPS, _LAST_STEPS = 18, 6
_LONGEST_TEXT = 120


def example_trial(trace: Trace, file: str) -> ExampleTrial:
    """Summarise a trial as diagram steps. The middle of a long trial is left out."""
    steps = list(_steps(trace))
    if (hidden := len(steps) - _FIRST_STEPS - _LAST_STEPS) > 1:
        gap = DiagramStep(kind="gap", source=None, target=None, text=count(hidden, "more step"))
        steps[_FIRST_STEPS:-_LAST_STEPS] = [gap]
    return ExampleTrial(trial=trace.trial, trace=file, steps=steps)


def _steps(trace: Trace) -> Iterator[DiagramStep]:
    for turn in trace.turns:
        yield from _exchange(trace.during(turn), turn.input)
    if not trace.turns:
        yield from _exchange(trace, "; ".join(map(_text, trace.inputs.values())))


def _exchange(trace: Trace, request: str) -> Iterator[DiagramStep]:
    """Yield the steps from one request by the user to the crew's reply."""
    speaker = None
    for span in _outermost(trace, None):
        if span.kind != "agent":
            yield from _inside(trace, span)
            continue
        if speaker is None:
            text = _text(request or span.input)
            yield DiagramStep(kind="request", source=None, target=span.name, text=text)
        elif speaker.name != span.name and not _was_handed_over(trace, span):
            text = _text(speaker.output)
            yield DiagramStep(kind="request", source=speaker.name, target=span.name, text=text)
        speaker = span
        yield from _inside(trace, span)
    if speaker:
        finished = trace.ending == "finished"
        yield DiagramStep(
            kind="reply",
            source=speaker.name,
            target=None,
            text=_text(trace.output if finished else trace.reason),
            status="ok" if finished else "failed",
        )


def _was_handed_over(trace: Trace, agent: Span) -> bool:
    """Return whether a handoff reached this agent, in which case its arrow is already drawn."""
    return any(h.final and h.runs and h.name == agent.name for h in trace.handoffs)


def _outermost(trace: Trace, parent: Span | None) -> Iterator[Span]:
    for span in trace.children(parent):
        if span.kind in ("agent", "tool"):
            yield span
        else:
            yield from _outermost(trace, span)


def _inside(trace: Trace, span: Span) -> Iterator[DiagramStep]:
    asks = span.kind in ("handoff", "tool") and not (span.final and span.runs)
    target = span.name or "?"
    if span.kind == "handoff" or span.kind == "tool":
        text = _text(span.input)
        yield DiagramStep(
            kind=span.kind, source=span.agent, target=target, text=text, status=span.status
        )
    for child in trace.children(span):
        yield from _inside(trace, child)
    if asks and span.status not in ("unfinished", "claimed"):
        text = _text(span.error or span.output)
        yield DiagramStep(
            kind="reply", source=target, target=span.agent, text=text, status=span.status
        )


def _text(value: object) -> str:
    if value is None:
        return ""
    return clip(value, _LONGEST_TEXT) if isinstance(value, str) else quote(value, _LONGEST_TEXT)
