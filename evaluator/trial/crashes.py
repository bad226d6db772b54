"""Finds the crews that crashed in a trial whose entry point still returned normally."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from evaluator.text import clip
from evaluator.trace import Notice, Span, Trace
from evaluator.trace.values import loosely_includes

_CALLERS = ("turn", "function", "step", "tool")
"""The kinds of span in which the user's own code runs, and can start an agent or a task."""


@dataclass(frozen=True)
class CaughtCrash:
    """A crew, flow, task or agent whose exception was caught by the code that started it."""

    span: Span
    was_rerun: bool
    """True if the same work was started again later, and then succeeded."""

    def __str__(self) -> str:
        span = self.span
        what = f"The {span.kind}" + ("" if span.name == span.kind else f" {span.name}")
        why = clip(span.error or "no reason was given", 300).rstrip(".")
        then = "succeeded when it was run again" if self.was_rerun else "its caller carried on"
        return f"{what} crashed, and {then}: {why}."


def caught_crashes(trace: Trace) -> list[CaughtCrash]:
    """List the crashes that did not end the trial. One that caused another is not listed again."""
    if trace.ending != "finished":
        return []
    return [CaughtCrash(span, _was_rerun(trace, span)) for span in _crashed_in(trace, None)]


def _crashed_in(trace: Trace, parent: Span | None) -> Iterator[Span]:
    for span in trace.children(parent):
        if span.status == "failed" and _is_a_run(span, parent):
            # A tripwire stops a run by raising, and the caller is meant to catch that.
            inside = trace.descendants(span)
            if not any(s.kind == "guardrail" and s.final and s.status == "failed" for s in inside):
                yield span
        elif span.kind != "guardrail":
            yield from _crashed_in(trace, span)


def _is_a_run(span: Span, parent: Span | None) -> bool:
    """A handoff's failure is left out, because the sender is told and `clean_handoffs` sees it."""
    if span.kind in ("agent", "task"):
        if parent and parent.kind == "agent":  # A graph's node, which caught what it had started.
            return parent.status == "ok" and parent.name != span.name
        if parent and parent.kind == "flow":  # A graph goes on only if a handler took the error.
            return parent.status == "ok"
        return parent is None or parent.kind in _CALLERS
    # Some versions of CrewAI themselves catch a step's exception, and end the flow early.
    return span.kind in ("crew", "flow", "step") and not (parent and parent.kind == "handoff")


def _was_rerun(trace: Trace, crashed: Span) -> bool:
    """A fallback crew, or the same crew on the next item of a batch, is not the same work."""
    tasks = _tasks(trace, crashed)
    if crashed.kind == crashed.name == "crew" and not tasks:
        return False  # With no name and no task, it cannot be told from any other crew.
    return any(
        later.id > crashed.id
        and later.status == "ok"
        and later.also_sent == crashed.also_sent
        and _has_same_input(trace, crashed, later)
        and _tasks(trace, later)[: len(tasks)] == tasks
        for later in trace.find(crashed.kind, crashed.name)
    )


def _has_same_input(trace: Trace, crashed: Span, later: Span) -> bool:
    if crashed.kind == "step":  # A step has no input but its flow's.
        first, second = trace.parent_of(crashed), trace.parent_of(later)
        return not (first and second) or first.input == second.input
    if crashed.kind == "flow":
        # An item that comes from a closure or a global shows only in the work that the flow starts.
        work = _first_work(trace, crashed)
        return crashed.input == later.input and work in (None, _first_work(trace, later))
    if crashed.kind == "crew" and not trace.children(crashed) and isinstance(crashed.input, dict):
        # It crashed in a `before_kickoff` callback, which adds inputs when it succeeds.
        return loosely_includes(later.input or {}, crashed.input)
    return crashed.input in (None, later.input)


def _first_work(trace: Trace, flow: Span) -> tuple[str, object] | None:
    """Describe a flow's first task or tool call, if no model can have chosen what it is about."""
    work = (span for span in trace.descendants(flow) if span.kind in ("task", "tool", "model"))
    first = min(work, key=lambda span: span.id, default=None)
    return (first.name, first.input) if first and first.kind != "model" else None


def _tasks(trace: Trace, run: Span) -> list[tuple[str, object]]:
    """A task's name is not enough, since code may write each item into the task's description."""
    return [(span.name, span.input) for span in trace.children(run) if span.kind == "task"]


def with_crash_notices(trace: Trace) -> Trace:
    """Add a notice for each caught crash, so that the report shows it even if the trial passes."""
    crashes = caught_crashes(trace)
    notices = (Notice(kind="crash", message=str(crash), span=crash.span.id) for crash in crashes)
    return replace(trace, notices=(*trace.notices, *notices))
