"""The `calls` check, on which tools ran and with what arguments."""

from collections.abc import Iterable
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, NonNegativeInt, model_validator

from evaluator.checks.base import Check, Evidence, Grade, NameReference, join_first_few
from evaluator.schema import NonBlankText, SuiteSection, Value
from evaluator.text import clip, listing, quote
from evaluator.trace import Span, Trace
from evaluator.trace.values import loosely_includes


class CallCount(SuiteSection):
    """The range for the number of times that a tool may run."""

    min: NonNegativeInt = 0
    max: NonNegativeInt | None = None

    @model_validator(mode="after")
    def _can_hold_and_fail(self) -> Self:
        if self.max is None and not self.min:
            raise ValueError("give a number, or a `min` above 0, or a `max`")
        if self.max is not None and self.min > self.max:
            raise ValueError("`min` is above `max`")
        return self

    def __str__(self) -> str:
        if self.max is None:
            return f"at least {_times(self.min)}"
        if self.min == self.max:
            return _times(self.max)
        return f"{self.min} to {self.max} times" if self.min else f"at most {_times(self.max)}"


def _exactly(times: Any) -> Any:
    return times if isinstance(times, dict | CallCount) else {"min": times, "max": times}


class CallsCheck(Check):
    """Checks that a tool, or its stub, really ran with at least the given arguments.

    A tool that raised an exception did run. A call that was answered from a cache did not. Under
    `never`, any attempt to call the tool counts.
    """

    key = "calls"
    default_layer = "spans"
    needs = ("tools",)
    reads_spans = True
    shorthand = "tool"

    tool: NonBlankText
    """The tool's name, or the name of its class or function."""
    arguments: dict[str, Value] = Field({}, alias="with")
    """Arguments that the call must have had. It may have had others."""
    by: NonBlankText | None = None
    """The agent that made the call."""
    times: Annotated[CallCount, BeforeValidator(_exactly, int | CallCount)] | None = None
    """How many times the tool ran: a number, or `{min, max}`. The default is at least once."""

    @property
    def looks_for_event(self) -> bool:
        return not self.times or self.times.max is None

    def expectation(self, to: str) -> str:
        arguments = f" with {quote(self.arguments)}" if self.arguments else ""
        times = f" {self.times}" if self.times else ""
        return f"{self.by or 'the crew'} {to} call {quote(self.tool)}{arguments}{times}"

    def references(self) -> Iterable[NameReference]:
        yield ("tool",), self.tool
        if self.by:
            yield ("agent",), self.by

    def why_not_under_never(self) -> str | None:
        if self.times:
            return "`times` is unclear under `never`: write `calls: {tool, times: {max: N}}`"
        return None

    async def grade(self, evidence: Evidence) -> Grade:
        if self.by and (unseen := evidence.no_agents_seen):
            return unseen
        attempts = self._attempts(evidence.trace)
        runs = sum(call.runs for call in attempts)
        times = self.times or CallCount(min=1)
        too_many = times.max is not None and runs > times.max
        if runs >= times.min and not too_many:
            return Grade("pass", f"It ran {_times(runs)}.")
        if runs:
            return Grade("fail", f"It ran {_times(runs)}.", witnessed=too_many)
        return Grade("fail", self._instead(evidence.trace, attempts))

    async def forbid(self, evidence: Evidence) -> Grade:
        if self.by and (unseen := evidence.no_agents_seen):
            return unseen
        if attempts := self._attempts(evidence.trace):
            return Grade("fail", _describe(attempts[0]), witnessed=True)
        for call in evidence.trace.find("tool", self.tool, by=self.by):
            if not isinstance(call.input, dict):
                return Grade("error", f"A call's arguments cannot be read: {quote(call.input)}.")
        return Grade("pass", "There was no such call.")

    def _attempts(self, trace: Trace) -> list[Span]:
        calls = trace.find("tool", self.tool, by=self.by)
        return [
            call
            for call in calls
            if not self.arguments or loosely_includes(call.input, self.arguments)
        ]

    def _instead(self, trace: Trace, attempts: list[Span]) -> str:
        if near := attempts or trace.find("tool", self.tool):
            return join_first_few(map(_describe, near))
        if others := dict.fromkeys(quote(call.name) for call in trace.tool_calls if call.runs):
            return f"It was never called. The tools that ran were {listing(others)}."
        return "No tool ran."


def _describe(call: Span) -> str:
    caller, arguments = call.agent or "The crew", quote(call.input)
    match call.status:
        case "claimed":
            return f"{caller} claimed a call with {arguments} in its text, which never ran."
        case "rejected":
            why = clip(call.error or "").rstrip(".")
            return f"{caller} asked for it with {arguments}, and was rejected: {why}."
        case "cached":
            return f"{caller} asked for it with {arguments}, and got a cached result."
        case "stubbed":
            return f"{caller} called its stub with {arguments}."
    return f"{caller} called it with {arguments}."


def _times(number: int) -> str:
    return {1: "once", 2: "twice"}.get(number, f"{number} times")
