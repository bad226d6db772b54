"""The `clean_tools` check, that no tool call went wrong."""

from collections.abc import Iterable

from pydantic import Field

from evaluator.checks.base import (
    AlwaysTrue,
    Check,
    Evidence,
    Grade,
    NameReference,
    advise_without_never,
    join_first_few,
)
from evaluator.schema import TextList
from evaluator.text import clip, count, listing, quote
from evaluator.trace import Span


class CleanToolsCheck(Check):
    """Checks that no tool call raised an exception, was rejected or was only claimed.

    A trial with no tool call passes. A call that failed counts even if a retry worked, and so does
    a stub that raises.
    """

    key = "clean_tools"
    default_layer = "spans"
    needs = ("tools",)
    reads_spans = True
    shorthand = "required"

    required: AlwaysTrue = True
    """Always true. It lets the check be written `clean_tools: true`."""
    allowed: TextList = Field((), alias="except")
    """Tools whose calls may go wrong, such as one that a stub makes fail on purpose."""

    def expectation(self, to: str) -> str:
        but = f", except those of {listing(map(quote, self.allowed))}," if self.allowed else ""
        return f"every tool call{but} {to} be clean"

    def why_not_under_never(self) -> str | None:
        return advise_without_never("clean_tools: true")

    def references(self) -> Iterable[NameReference]:
        return [(("tool",), name) for name in self.allowed]

    async def grade(self, evidence: Evidence) -> Grade:
        trace = evidence.trace
        excepted = {call.id for name in self.allowed for call in trace.find("tool", name)}
        calls = [call for call in trace.tool_calls if call.id not in excepted]
        if faults := join_first_few(filter(None, map(_describe_fault, calls))):
            # An outage can make a tool raise, but cannot make a model invent or garble a call.
            witnessed = any(call.status in ("rejected", "claimed") for call in calls)
            return Grade("fail", faults, witnessed)
        if running := [call for call in calls if call.status == "unfinished" and call.runs]:
            return Grade("error", f"A call of {quote(running[0].name)} had not finished.")
        return Grade("pass", f"None of {count(len(calls), 'call')} went wrong.")


def _describe_fault(call: Span) -> str | None:
    caller, tool = call.agent or "The crew", quote(call.name)
    why = clip(call.error or "no reason was given").rstrip(".")
    if call.status == "claimed":
        return f"{caller} claimed a call of {tool} in its text, which never ran."
    if call.status == "rejected":
        return f"{caller} asked for {tool}, and was rejected: {why}."
    if call.status == "failed" or (call.status == "stubbed" and call.error):
        return f"{caller} called {tool}, which failed: {why}."
    if call.runs > 1 and call.notes:  # The framework ran it again, and a note says why.
        return clip(call.notes[-1])
    return None
