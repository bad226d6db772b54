"""Converts a trace into the rows of the timeline that the HTML report shows."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from evaluator.checks.request_spans import summarise_request
from evaluator.report.html.pool import display_text
from evaluator.report.html.screenshots import readings_without_screenshots
from evaluator.report.model import digest
from evaluator.report.wording import precise_duration
from evaluator.text import clip, count
from evaluator.trace import Span, Trace
from evaluator.trace.names import name_key

_FIRST_ROWS, _LAST_ROWS = 150, 50
_LAST_MESSAGES = 30
_LABELS = {
    "turn": ("Message", "Answer"),
    "agent": ("Prompt", "Answer"),
    "handoff": ("Sent", "Reply"),
    "tool": ("Arguments", "Result"),
    "model": ("Request", "Reply"),
    "retrieval": ("Query", "Found"),
    "request": ("Request", "Reply"),
}

LabelledText = tuple[str, str]


@dataclass(frozen=True, kw_only=True)
class TimelineRow:
    """One line of a trial's timeline: a span, a gap of omitted spans, or the trial's ending."""

    kind: str
    name: str = ""
    status: str = "ok"
    depth: int = 0
    gist: str = ""
    fields: Sequence[LabelledText] = ()
    figures: str = ""
    bar: tuple[float, float] | None = None
    """The row's start and end, as fractions of the trial's duration."""
    action: str = ""
    """A hash of what was done. It ignores wording, which a real model changes in every trial."""
    words: str = ""
    """A hash of the text that was sent, and of what a tool returned."""


def timeline_rows(trace: Trace) -> list[TimelineRow]:
    """Return a row for each span and one for the ending. The middle of a long trial is left out."""
    spans = list(_nested(trace))
    if (hidden := len(spans) - _FIRST_ROWS - _LAST_ROWS) <= 1:
        return [*(_row(trace, *each) for each in spans), _ending(trace)]
    return [
        *(_row(trace, *each) for each in spans[:_FIRST_ROWS]),
        TimelineRow(kind="gap", name=f"{count(hidden, 'step')} left out", action=f"gap {hidden}"),
        *(_row(trace, *each) for each in spans[-_LAST_ROWS:]),
        _ending(trace),
    ]


def _nested(trace: Trace) -> Iterator[tuple[Span, int]]:
    """Yield each span after its parent, with its depth. Parallel work is not interleaved."""
    waiting = [(span, 0) for span in reversed(trace.children(None))]
    while waiting:
        span, depth = waiting.pop()
        yield span, depth
        waiting += [(child, depth + 1) for child in reversed(trace.children(span))]


def _row(trace: Trace, span: Span, depth: int) -> TimelineRow:
    exchange = span.kind in ("turn", "handoff", "tool", "retrieval")
    gist = span.error or (span.input if exchange else span.output)
    if span.kind == "request":
        gist = span.error or summarise_request(span)
    end = trace.seconds if span.end is None else span.end
    return TimelineRow(
        kind=span.kind,
        name=display_text(clip(f"to {span.name or '?'}" if span.kind == "handoff" else span.name)),
        status=span.status,
        depth=depth,
        gist=_gist(gist) if exchange or span.error or span.kind in ("model", "request") else "",
        fields=list(_fields(span)),
        figures=precise_duration(end - span.start),
        bar=(_share(span.start, trace), _share(end, trace)),
        action=_action(trace, span, depth),
        words=digest(span.input, None if _has_inner_work(trace, span) else span.output)
        if exchange
        else "",
    )


def _has_inner_work(trace: Trace, span: Span) -> bool:
    """Return whether other rows show what this one returned. A request's row has no reply body."""
    return any(child.kind != "request" for child in trace.children(span))


def _action(trace: Trace, span: Span, depth: int) -> str:
    name = "" if span.kind == "model" else name_key(span.name)
    # A failure also marks every enclosing span. Ignore those, so that two trials first differ at
    # the span where the failure began.
    status = "ok" if trace.children(span) and span.kind != "guardrail" else span.status
    arguments = span.input if span.kind == "tool" else None
    return digest(depth, span.kind, name, status, arguments)


def _fields(span: Span) -> Iterator[LabelledText]:
    given, returned = _LABELS.get(span.kind, ("Input", "Output"))
    if span.kind == "model" and isinstance(span.input, list):
        yield from _present((returned, _reply(span.output)), ("Error", span.error))
        yield from _messages(span.input)
    else:
        yield from _present((given, span.input), (returned, span.output), ("Error", span.error))
    usage = span.usage
    yield from _present(
        ("Asked for, before it was changed", span.requested),
        ("Structured result", span.result),
        ("Could hand to", ", ".join(span.offered)),
        ("Ran", f"{span.runs} times" if span.runs > 1 else None),
        ("Tokens", usage and f"{usage.input_tokens:,} in, {usage.output_tokens:,} out"),
        ("Notes", "\n".join(span.notes)),
    )


def _messages(messages: Sequence[Any]) -> Iterator[LabelledText]:
    if (hidden := len(messages) - _LAST_MESSAGES) > 0:
        yield "Sent", f"[… {count(hidden, 'earlier message')} left out …]"
    for message in messages[-_LAST_MESSAGES:]:
        match message:
            case {"role": str(role), **rest}:
                parts = filter(None, (rest.get("content"), _reply(rest.get("tool_calls"))))
                yield f"Sent as {display_text(clip(role, 20))}", "\n".join(map(display_text, parts))
            case _:
                yield "Sent", display_text(message)


def _reply(reply: Any) -> Any:
    """Write a model's tool calls as `name(arguments)`. Any other reply is returned as it is."""
    if not (isinstance(reply, list) and reply):
        return reply
    return "\n".join(map(_call, reply))


def _call(call: Any) -> str:
    match call:
        case {"function": {"name": name, "arguments": arguments}}:
            return f"{name}({arguments})"
    return display_text(call)


def _ending(trace: Trace) -> TimelineRow:
    finished, readings = trace.ending == "finished", readings_without_screenshots(trace)
    fields = _present(
        ("Answer", trace.output),
        ("Structured result", trace.result),
        ("Reason", trace.reason),
        ("Fault", trace.fault),
        ("Refusal", trace.refusal),
        ("Traceback", trace.raised and trace.raised.traceback),
        ("State", readings or None),
        ("Notes", "\n".join(trace.notes)),
        ("Failures inside it", "\n".join(notice.message for notice in trace.notices)),
        ("Not observed", "\n".join(spot.reason for spot in trace.blind_spots)),
        ("Printed", trace.log),
    )
    return TimelineRow(
        kind="end",
        status="ok" if finished else trace.ending,
        gist=_gist(trace.output if finished else trace.reason),
        fields=list(fields),
        action=trace.ending,
        words=digest(trace.output, trace.result, readings),
    )


def _present(*fields: tuple[str, object]) -> Iterator[LabelledText]:
    return ((label, display_text(value)) for label, value in fields if value not in (None, ""))


def _gist(value: object) -> str:
    if value is None:
        return ""
    text = _reply(value)
    return clip(
        display_text(text if isinstance(text, str) else json.dumps(text, ensure_ascii=False)), 140
    )


def _share(moment: float, trace: Trace) -> float:
    share = moment / trace.seconds if trace.seconds else 0
    return round(min(share, 1), 3) if share > 0 else 0
