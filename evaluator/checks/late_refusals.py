"""Finds the work that was done on a request although a guardrail had refused it."""

from collections.abc import Iterator

from evaluator.text import quote
from evaluator.trace import Span, Trace


def was_answered_anyway(trace: Trace) -> bool:
    """Return whether an agent or a model outside the last refused run answered afterwards."""
    guardrails = trace.find("guardrail")
    refusals = [span for span in guardrails if span.final] or guardrails[-1:]
    if trace.raised or not (refusals and refusals[-1].status == "failed"):
        return False
    run = trace.parent_of(refusals[-1]) or refusals[-1]
    stopped = {span.id for span in trace.descendants(run)}
    others = (s for s in (*trace.agents, *trace.model_calls) if s.output and s.id not in stopped)
    return any(span is not run and (span.end or 0) > refusals[-1].start for span in others)


def ways_past_a_refusal(trace: Trace) -> Iterator[str]:
    """Describe whatever got through, although a guardrail stopped its run."""
    for guardrail in trace.find("guardrail"):
        run = trace.parent_of(guardrail)
        if not (guardrail.final and guardrail.end and run):
            continue
        for agent in (span for span in trace.children(run) if span.kind == "agent"):
            yield from _done_too_soon(trace, agent, guardrail)
        for agent in (span for span in trace.agents if span.start > guardrail.end):
            if _tools_run(trace, agent):
                yield f"A guardrail refused, but {agent.name} then took up the request."


def _done_too_soon(trace: Trace, agent: Span, guardrail: Span) -> Iterator[str]:
    """Describe what an agent did or said without waiting for its guardrail's decision."""
    asked = [span for span in trace.children(agent) if span.kind == "model"]
    # A tool's own guardrail starts only after a model has asked for that tool.
    if asked and guardrail.start < (asked[0].end or 0):
        for call in _tools_run(trace, agent):
            late = f"The guardrail was too late: {quote(call.name)} ran while it decided."
            yield f"{late} Give it `run_in_parallel=False`."
    reply = asked[-1].output if asked else None
    sent = "\n".join([trace.output or "", *trace.also_yielded])
    if isinstance(reply, str) and reply.strip() and reply.strip() in sent:
        yield f"A guardrail refused, but the answer still holds the reply: {quote(reply)}."


def _tools_run(trace: Trace, agent: Span) -> list[Span]:
    return [span for span in trace.descendants(agent) if span.kind == "tool" and span.runs]
