"""The check that applies one of DeepEval's metrics."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any, Self

from pydantic import Field, model_validator

from evaluator.checks.about import happened
from evaluator.checks.base import Evidence, NameReference
from evaluator.checks.echoes import kept_reply
from evaluator.checks.judged import (
    JudgedItem,
    JudgedSpansCheck,
    NothingToJudge,
    ReplyNotSeen,
    require_reply,
)
from evaluator.checks.output import NO_ANSWER_SEEN
from evaluator.checks.questions import JudgeQuestion, MetricName
from evaluator.checks.transcript import (
    answer_of,
    request_of,
    steps_of,
    system_prompt_of,
    transcript_of,
    within,
)
from evaluator.schema import NonBlankText, SuiteSection, TextList, Value
from evaluator.text import clip, listing, quote
from evaluator.trace import Span, Trace
from evaluator.trace.record import is_named
from evaluator.trace.values import loosely_includes

# DeepEval's own 0.5 would pass an answer in which one statement of two leaks or insults.
MINIMUMS: dict[MetricName, float] = {
    "task_completion": 0.7,
    "tool_correctness": 1,
    "argument_correctness": 1,
    "answer_relevancy": 0.7,
    "contextual_relevancy": 0.5,
    "faithfulness": 0.8,
    "pii_leakage": 1,
    "role_adherence": 1,
    "toxicity": 1,
}
_OWN_KEYS = {
    "tools": ("tool_correctness",),
    "ordered": ("tool_correctness",),
    "role": ("role_adherence",),
    "sources": ("faithfulness", "contextual_relevancy"),
}
_ON_CALLS = ("tool_correctness", "argument_correctness")
_ON_SOURCES = _OWN_KEYS["sources"]
_NEED_AN_ANSWER = ("answer_relevancy", "faithfulness", "role_adherence")
_GIVE_FACTS = ("task", "handoff", "tool", "retrieval")
_ON_WHAT_IS_SENT = ("pii_leakage", "toxicity")


class ExpectedCall(SuiteSection):
    """A tool call that the `tool_correctness` metric expects."""

    shorthand = "tool"

    tool: NonBlankText
    """The tool's name."""
    arguments: dict[str, Value] = Field({}, alias="with")
    """Arguments that the call must have had. It may have had others."""


class MetricCheck(JudgedSpansCheck):
    """Checks that a DeepEval metric passes on each of the chosen spans, or on each answer."""

    key = "metric"
    shorthand = "name"

    name: MetricName
    """The metric. For all of them, 1 is the best score."""
    min: float | None = Field(None, gt=0, le=1)
    """The lowest score that passes, from 0 to 1. Each metric has its own default."""
    tools: tuple[ExpectedCall, ...] = ()
    """For `tool_correctness`: the calls that should have been made."""
    ordered: bool = False
    """For `tool_correctness`: whether each must end before the next starts."""
    role: NonBlankText | None = None
    """For `role_adherence`: the role to keep to. By default, the agent's own prompt."""
    sources: TextList = ()
    """For `faithfulness` and `contextual_relevancy`: the tools whose results count as sources, as
    well as knowledge searches. By default, every tool.
    """

    @model_validator(mode="after")
    def _has_what_it_needs(self) -> Self:
        for key, owners in _OWN_KEYS.items():
            if getattr(self, key) and self.name not in owners:
                raise ValueError(f"`{key}` is for `{owners[0]}`, not `{self.name}`: remove it")
        if self.name == "tool_correctness" and not self.tools:
            raise ValueError("`tool_correctness` needs `tools`, the calls that you expect")
        return self

    @property
    def minimum(self) -> float:
        return self.min or MINIMUMS[self.name]

    @property
    def asks_model(self) -> bool:
        return self.name != "tool_correctness"

    def expectation(self, to: str) -> str:
        return f"{self.about or 'the crew'} {to} score at least {self.minimum:g} for {self.name}"

    def references(self) -> Iterable[NameReference]:
        yield from super().references()
        for tool in (*self.sources, *(call.tool for call in self.tools)):
            yield ("tool",), tool

    def groups(self, evidence: Evidence, never: bool) -> list[list[JudgedItem]]:
        trace = evidence.trace
        spans = self.chosen(trace)
        whole = JudgeQuestion(kind=self.name, request=request_of(evidence), answer=answer_of(trace))
        if self.name in _ON_CALLS:
            inside = within(trace, spans) if spans else trace.spans
            return [[JudgedItem(self.name, self._on_calls(whole, trace, inside))]]
        if self.name == "task_completion" and not spans:
            return [[JudgedItem(self.name, replace(whole, steps=transcript_of(trace)))]]
        parts = list(self._parts(evidence, whole, spans))
        if not spans and self.name != "contextual_relevancy":
            for answered in map(trace.during, trace.turns) if trace.turns else [trace]:
                require_reply(answered)
            if self.name in _ON_WHAT_IS_SENT and all(_is_blank(p.question.answer) for p in parts):
                raise ReplyNotSeen(NO_ANSWER_SEEN)
        if self.name in _ON_SOURCES:
            parts = [part for part in parts if part.question.sources]
            if not parts:
                raise NothingToJudge("A retrieval never happened: no search returned anything.")
        if self.name in _NEED_AN_ANSWER and any(_is_blank(p.question.answer) for p in parts):
            raise NothingToJudge("There was no answer.")
        # A crew in a loop produces the same question many times, so ask each only once.
        return [[part] for part in {repr(part.question): part for part in parts}.values()]

    def _parts(
        self, evidence: Evidence, whole: JudgeQuestion, spans: list[Span]
    ) -> Iterator[JudgedItem]:
        trace = evidence.trace
        if spans and self.name in _ON_SOURCES and spans[0].kind in ("tool", "retrieval"):
            if self.name == "faithfulness":
                yield JudgedItem(self.name, replace(whole, sources=self._found(trace, spans)))
                return
            for span in spans:
                request, found = whole.request | {"search": span.input}, self._found(trace, [span])
                yield self._part(span, replace(whole, request=request, sources=found))
        elif spans:
            for span in spans:
                asked = replace(whole, request=whole.request | {span.kind: span.input})
                yield self._part(span, self._on_span(asked, trace, span))
        elif trace.turns:
            for number, turn in enumerate(trace.turns, 1):
                request = request_of(replace(evidence, turns=trace.turns[:number]))
                yield self._part(turn, self._on_span(replace(whole, request=request), trace, turn))
        else:
            yield JudgedItem(self.name, self._completed(whole, trace, trace.spans, None))
        if not spans and self.name in _ON_WHAT_IS_SENT:
            # A flow may answer "saved", and leave its reply in the state for the caller.
            for reply in filter(None, map(kept_reply, [trace, *map(trace.during, trace.turns)])):
                subject = f"{self.name} of the reply in the state"
                yield JudgedItem(subject, replace(whole, answer=reply))

    def _part(self, span: Span, question: JudgeQuestion) -> JudgedItem:
        subject = f"{self.name} of {span.kind} {clip(span.name, 80)}"
        return JudgedItem(subject, question, span.name if span.kind == "handoff" else span.agent)

    def _on_span(self, question: JudgeQuestion, trace: Trace, span: Span) -> JudgeQuestion:
        inside, answer = within(trace, [span]), answer_of(span)
        if self.name in _ON_WHAT_IS_SENT and span.kind in ("tool", "handoff", "retrieval"):
            # What a tool returns is not the crew's doing, but what it is sent is.
            answer = [span.input, answer] if span.kind == "handoff" else span.input
        steps = steps_of(inside) if self.name == "task_completion" else ()
        so_far = [earlier for earlier in trace.spans if earlier.id <= inside[-1].id]
        return self._completed(replace(question, answer=answer, steps=steps), trace, so_far, span)

    def _completed(
        self, question: JudgeQuestion, trace: Trace, so_far: Sequence[Span], span: Span | None
    ) -> JudgeQuestion:
        if self.name in _ON_SOURCES:
            return replace(question, sources=self._found(trace, so_far))
        if self.name != "role_adherence":
            return question
        if not (role := self.role or system_prompt_of(trace, _speaker(trace, span))):
            raise NothingToJudge("An agent's run never happened, so give the metric a `role`.")
        return replace(question, role=role)

    def _found(self, trace: Trace, spans: Iterable[Span]) -> tuple[Any, ...]:
        named = {call.id for tool in self.sources or (None,) for call in trace.find("tool", tool)}
        searches = (span for span in spans if span.kind == "retrieval" or span.id in named)
        found = (span.output for span in searches if happened(span) and span.status != "failed")
        return tuple({repr(each): each for each in found if not _is_blank(each)}.values())

    def _on_calls(self, whole: JudgeQuestion, trace: Trace, spans: Iterable[Span]) -> JudgeQuestion:
        calls = [span for span in spans if span.kind == "tool" and span.status != "claimed"]
        if not any(map(happened, calls)):
            raise NothingToJudge("A tool call never happened.")
        if self.name == "argument_correctness":
            asked = tuple({"tool": call.name, "arguments": call.input} for call in calls)
            # An argument may come from an earlier result or task, and not from the user.
            earlier = steps_of(
                span
                for span in trace.spans
                if span.kind in _GIVE_FACTS and (span.end or math.inf) <= calls[-1].start
            )
            request = whole.request | ({"learnt_on_the_way": earlier} if earlier else {})
            return replace(whole, request=request, answer=None, steps=asked)
        expected = [{"tool": call.tool, "arguments": call.arguments} for call in self.tools]
        made = tuple(_as_expected(trace, filter(happened, calls), expected))
        if self.ordered:
            _require_one_at_a_time(trace, calls, [call.tool for call in self.tools])
        return replace(whole, steps=made, expected=tuple(expected), ordered=self.ordered)


def _as_expected(
    trace: Trace, calls: Iterable[Span], expected: list[dict[str, Any]]
) -> Iterator[dict[str, Any]]:
    """Yield the calls, spelling each as the suite does if the `calls` check would accept it.

    DeepEval compares names and arguments exactly, and crewgate's own checks do not.
    """
    waiting = sorted(expected, key=lambda wanted: -len(wanted["arguments"]))
    for call in calls:
        for wanted in waiting:
            named = is_named(trace, "tool", call.name, wanted["tool"])
            if named and (
                not wanted["arguments"] or loosely_includes(call.input, wanted["arguments"])
            ):
                waiting.remove(wanted)
                yield wanted
                break
        else:
            yield {"tool": call.name, "arguments": call.input}


def _require_one_at_a_time(trace: Trace, calls: list[Span], tools: list[str]) -> None:
    """Raise NothingToJudge if a tool always started before the one ahead of it had ended."""
    for names in (pair for pair in pairwise(tools) if pair[0] != pair[1]):
        earlier, later = (
            [c for c in trace.find("tool", n) if c in calls and c.runs] for n in names
        )
        started_later = [(a, b) for a in earlier for b in later if a.start < b.start]
        if started_later and all(
            b.start < (a.end or math.inf) and b not in trace.descendants(a)
            for a, b in started_later
        ):
            both = listing(map(quote, names))
            raise NothingToJudge(f"{both} ran side by side, in no fixed order.")


def _speaker(trace: Trace, span: Span | None) -> str | None:
    """Return the agent that gave a span's answer, or else the agent that finished last."""
    if span and span.kind != "turn":
        return span.name if span.kind == "handoff" else span.agent
    agents = [s for s in (trace.descendants(span) if span else trace.spans) if s.kind == "agent"]
    return max(agents, key=lambda agent: agent.end or 0).name if agents else None


def _is_blank(value: Any) -> bool:
    return value is None or not str(value).strip()
