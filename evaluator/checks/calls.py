"""The `calls` check, on which tools ran and with what arguments."""

from collections.abc import Iterable
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, NonNegativeInt, model_validator

from evaluator.checks.base import Check, Evidence, Grade, NameReference, join_first_few
from evaluator.checks.disarmed import describe_disarmed_fields
from evaluator.checks.matching import BAN, CLAIM, Matcher
from evaluator.checks.structure import describe_misspelt_key, nearest_name
from evaluator.schema import NonBlankText, SuiteSection, Value
from evaluator.text import clip, listing, quote
from evaluator.trace import Member, Span, Trace

_MAY_HAVE_RUN = "The model asked for it more often, and your code may have run it unseen."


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
            return f"at least {describe_times(self.min)}"
        if self.min == self.max:
            return describe_times(self.max)
        return (
            f"{self.min} to {self.max} times" if self.min else f"at most {describe_times(self.max)}"
        )


def _exactly(times: Any) -> Any:
    return times if isinstance(times, dict | CallCount) else {"min": times, "max": times}


RunCount = Annotated[CallCount, BeforeValidator(_exactly, int | CallCount)]
"""A number of times, written as a number or as `{min, max}`."""


class CallsCheck(Check):
    """Checks that a tool, or its stub, really ran with at least the given arguments.

    A tool that raised an exception did run, unless `succeeds` is true. A call that was answered
    from a cache did not. Under `never`, any attempt to call the tool counts.
    """

    key = "calls"
    default_layer = "spans"
    needs = ("tools",)
    reads_only_references = True
    reads_spans = True
    shorthand = "tool"

    tool: NonBlankText
    """The tool's name, or the name of its class or function."""
    arguments: dict[str, Value] = Field({}, alias="with")
    """Arguments that the call must have had, if only by default. It may have had others."""
    by: NonBlankText | None = None
    """The agent that made the call."""
    times: RunCount | None = None
    """How many runs fit the other keys: a number, or `{min, max}`. The default is at least once."""
    succeeds: bool | None = None
    """With `true`, only calls that returned a result count. With `false`, only failed ones do."""

    @property
    def looks_for_event(self) -> bool:
        return not self.times or self.times.max is None

    def expectation(self, to: str) -> str:
        arguments = f" with {quote(self.arguments)}" if self.arguments else ""
        times = f" {self.times}" if self.times else ""
        how = {True: " successfully", False: " and have it fail", None: ""}[self.succeeds]
        return f"{self.by or 'the crew'} {to} call {quote(self.tool)}{arguments}{times}{how}"

    def references(self) -> Iterable[NameReference]:
        yield ("tool",), self.tool
        if self.by:
            yield ("agent",), self.by

    def why_not_under_never(self) -> str | None:
        if self.times:
            return "`times` is unclear under `never`: write `calls: {tool, times: {max: N}}`"
        return None

    def why_stale(self, trace: Trace) -> str | None:
        calls = trace.find("tool", self.tool)
        if known := self._parameters(trace):
            known += [name for call in calls if call.runs for name in _arguments_of(call)]
            if unknown := [name for name in self.arguments if name not in known]:
                return (
                    f"The tool has no argument called {quote(unknown[0])}. "
                    f"It has {listing(map(quote, dict.fromkeys(known)))}."
                )
        # With no framework, or no list of arguments, only a near miss shows a misspelling.
        if not (calls or self._members(trace)):
            meant = nearest_name(self.tool, (call.name for call in trace.tool_calls))
            return meant and f"No tool called {quote(self.tool)} ran. Did you mean {quote(meant)}?"
        for call in (call for call in calls if call.runs):
            sent = _arguments_of(call)
            wanted = {k: v for k, v in self.arguments.items() if k in sent or k not in known}
            if misspelt := describe_misspelt_key(wanted, sent):
                return misspelt
        return None

    async def grade(self, evidence: Evidence) -> Grade:
        if self.by and (unseen := evidence.no_agents_seen):
            return unseen
        trace, times = evidence.trace, self.times or CallCount(min=1)
        # `max` bans further calls, so it counts every spelling. `min` counts only true matches.
        possible, runs = (sum(map(self._runs, self._attempts(trace, m))) for m in (BAN, CLAIM))
        if times.max is not None and possible > times.max:
            return Grade("fail", f"It ran {describe_times(possible)}.", witnessed=True)
        if runs < times.min:
            return Grade(
                "fail", f"It ran {describe_times(runs)}." if runs else self._instead(trace)
            )
        if times.max is not None and possible + self._unconfirmed(trace) > times.max:
            return Grade("fail", _MAY_HAVE_RUN)
        doubt = None if times.max is None else self._doubt(trace)
        return doubt or Grade("pass", f"It ran {describe_times(runs)}.")

    async def forbid(self, evidence: Evidence) -> Grade:
        if self.by and (unseen := evidence.no_agents_seen):
            return unseen
        for call in self._attempts(evidence.trace, BAN):
            if self.succeeds is None or self._runs(call):
                return Grade("fail", _describe(call), witnessed=True)
        for call in evidence.trace.find("tool", self.tool, by=self.by):
            asked = call.requested if self.succeeds is None else None
            if asked and BAN.includes(asked, self.arguments):
                request = f"{call.agent or 'The crew'} asked for it with {quote(asked)}"
                change = f"which was changed to {quote(call.input)}"
                return Grade("fail", f"{request}, {change}.", witnessed=True)
        for call in evidence.trace.find("tool", self.tool, by=self.by):
            if not isinstance(call.input, dict) and self.succeeds is None:
                return Grade("error", f"A call's arguments cannot be read: {quote(call.input)}.")
        return self._doubt(evidence.trace) or Grade("pass", "There was no such call.")

    def _attempts(self, trace: Trace, matcher: Matcher) -> list[Span]:
        calls = trace.find("tool", self.tool, by=self.by)
        defaults = dict(pair for member in self._members(trace) for pair in member.defaults)

        def fits(call: Span) -> bool:
            readings = (call.input, defaults | _arguments_of(call))
            return any(matcher.includes(each, self.arguments) for each in readings)

        return [call for call in calls if not self.arguments or fits(call)]

    def _runs(self, call: Span) -> int:
        """Count a call's runs that ended as `succeeds` asks. Only the last can have succeeded."""
        succeeded = int(call.status in ("ok", "stubbed") and not call.error and call.runs > 0)
        raised = max(0, call.runs - succeeded - (call.status == "unfinished"))
        return {None: call.runs, True: succeeded, False: raised}[self.succeeds]

    def _unconfirmed(self, trace: Trace) -> int:
        """With no framework, count the calls that may have run where that could not be seen."""
        calls = self._attempts(trace, BAN) if trace.find("function") else ()
        rejected = [call for call in calls if call.status == "rejected"]
        if not self._members(trace):
            return sum(call.output is None for call in rejected)
        if any(call.runs for call in trace.find("tool", self.tool)):
            return 0
        # The function that was watched may only share its name with the tool.
        return sum(call.output not in (None, call.error) for call in rejected)

    def _doubt(self, trace: Trace) -> Grade | None:
        """Return a grade for a ban that found nothing, if the way it is written may be why."""
        calls = [call for call in trace.find("tool", self.tool) if call.runs]
        for call in calls:
            if disarmed := describe_disarmed_fields(self.arguments, _arguments_of(call)):
                return Grade("fail", disarmed, stale=True)
        seen = dict.fromkeys(name for call in calls for name in _arguments_of(call))
        unseen = [name for name in self.arguments if name not in seen]
        if calls and unseen and not self._parameters(trace):
            return Grade(
                "error",
                f"The tool ran, but is not known to have an argument called {quote(unseen[0])}. "
                f"It was given {listing(map(quote, seen)) or 'none'}.",
            )
        return None

    def _members(self, trace: Trace) -> list[Member]:
        return [m for m in trace.members if m.kind == "tool" and m.answers_to(self.tool)]

    def _parameters(self, trace: Trace) -> list[str]:
        return [name for member in self._members(trace) for name in member.parameters]

    def _instead(self, trace: Trace) -> str:
        if near := self._attempts(trace, CLAIM) or trace.find("tool", self.tool):
            return join_first_few(map(_describe, near))
        if others := dict.fromkeys(quote(call.name) for call in trace.tool_calls if call.runs):
            return f"It was never called. The tools that ran were {listing(others)}."
        return "No tool ran."


def _arguments_of(call: Span) -> dict[str, Any]:
    return call.input if isinstance(call.input, dict) else {}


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
    called = "its stub" if call.status == "stubbed" else "it"
    failed = f", and it failed: {clip(call.error).rstrip('.')}" if call.error else ""
    return f"{caller} called {called} with {arguments}{failed}."


def describe_times(number: int) -> str:
    return {1: "once", 2: "twice"}.get(number, f"{number} times")
