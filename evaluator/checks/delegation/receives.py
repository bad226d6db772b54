"""The `receives` check, on what an agent was told."""

import math
from collections.abc import Iterable, Iterator

from pydantic import Field

from evaluator.checks.base import Evidence, Grade, NameReference, advise_one_never_each
from evaluator.checks.delegation.agents import DelegationCheck
from evaluator.checks.delegation.stops import describe_route
from evaluator.checks.disarmed import describe_disarmed_texts
from evaluator.checks.facts import mentions
from evaluator.checks.matching import BAN, CLAIM, Matcher
from evaluator.checks.patterns import why_text_is_disarmed
from evaluator.checks.structure import field_values
from evaluator.schema import NonBlankText, TextList
from evaluator.text import listing, quote
from evaluator.trace import Span, Trace
from evaluator.trace.record import is_named


class ReceivesCheck(DelegationCheck):
    """Checks that an agent's model was given some text, whether by a handoff, a task's context or
    another crew.

    A tool's result counts, if it was passed on to the model. The agent's own words do not, even
    when memory, a retry or a tool sends them back to its model, so a lucky guess does not pass.
    Under `never`, the descriptions in its tools and in the schema of its answer count too.
    """

    key = "receives"
    needs = ("agents", "prompts")

    agent: NonBlankText
    """The agent's role."""
    text: TextList = Field(min_length=1)
    """Text that the agent must have been given, in any letter case. A list needs every item."""

    @property
    def looks_for_event(self) -> bool:
        return True

    def expectation(self, to: str) -> str:
        return f"{self.agent} {to} receive {listing(map(quote, self.text))}"

    def references(self) -> Iterable[NameReference]:
        return [(("agent",), self.agent)]

    def why_not_under_never(self) -> str | None:
        return advise_one_never_each("text", self.text) or why_text_is_disarmed(self.text)

    async def forbid(self, evidence: Evidence) -> Grade:
        trace = evidence.trace
        if why := describe_disarmed_texts(self.text, lambda t: self._was_given(trace, t, BAN)):
            return Grade("fail", why, stale=True)
        return evidence.no_agents_seen or self._grade(trace, BAN).reversed()

    def _grade(self, trace: Trace, matcher: Matcher = CLAIM) -> Grade:
        runs = trace.find("agent", self.agent)
        if not runs:
            return Grade("fail", f"It never ran. {describe_route(trace)}")
        if missing := [fact for fact in self.text if not self._was_given(trace, fact, matcher)]:
            if matcher is CLAIM and mentions(runs[0].input, missing[0]):
                lost = quote(missing[0])
                return Grade("fail", f"It was given {lost}, but that was not sent to its model.")
            prompt = quote(runs[0].input, 300)
            return Grade("fail", f"It never saw {listing(map(quote, missing))}. It got {prompt}.")
        return Grade("pass", "Its model's input held that text.")

    def _was_given(self, trace: Trace, fact: str, matcher: Matcher) -> bool:
        if matcher is CLAIM and self._was_kept_from_model(trace, fact):
            return False
        # When a model calls tools by writing text, the result is appended to its own message.
        calls = trace.find("tool", by=self.agent) + trace.find("handoff", by=self.agent)
        results = [c.output for c in calls if c.runs and (matcher is BAN or not _echoes(c, fact))]
        if mentions(results, fact, matcher):
            return True
        prompted = [span for span, text in self._prompts(trace) if mentions(text, fact, matcher)]
        if matcher is BAN:
            others = [list(call.also_sent) for call in trace.find("model", by=self.agent)]
            return bool(prompted) or mentions(others, fact, BAN) or self._overheard(trace, fact)
        if not prompted:
            return False
        # Memory, a converter or a retry sends the agent's own words back to its model. So once the
        # agent has written the fact, a prompt counts only if the fact also has another source.
        own_calls = trace.find("model", by=self.agent)
        written = [call.id for call in own_calls if mentions(call.output, fact, BAN)]
        if not written or min(span.id for span in prompted) <= min(written):
            return True
        last = max(span.id for span in prompted)
        if self._is_only_in_own_answers(trace, fact):
            return False
        return mentions(list(self._other_sources(trace, fact, before=last)), fact, matcher)

    def _is_only_in_own_answers(self, trace: Trace, fact: str) -> bool:
        """Return whether its prompts held the fact only where they quoted its earlier answers."""
        runs = trace.find("agent", self.agent)
        for span, prompt in self._prompts(trace):
            text = "\n".join(field_values(prompt))
            for run in (run for run in runs if (run.end or math.inf) <= span.start and run.output):
                text = text.replace(str(run.output), "", 1)
            if mentions(text, fact):
                return False
        return True

    def _was_kept_from_model(self, trace: Trace, fact: str) -> bool:
        """Return whether the agent called a model, and no call held the fact in any spelling.

        A hook or a node's own code may drop what the agent was given, or what its tool returned.
        """
        # A tool's or a guardrail's own model is not the agent's.
        helpers = (*trace.find("tool", by=self.agent), *trace.find("guardrail"))
        theirs = {call.id for helper in helpers for call in trace.children(helper)}
        calls = trace.find("model", by=self.agent)
        own = (call for call in calls if not call.embeds and call.id not in theirs)
        sent = [call.input for call in own if call.status != "failed"]
        return bool(sent) and all(sent) and not mentions(sent, fact, BAN)

    def _overheard(self, trace: Trace, fact: str) -> bool:
        """Return whether the fact was in another agent's reply, in a history that they share."""
        for call in trace.find("model", by=self.agent):
            if mentions(call.input, fact, BAN):
                return True
            if mentions(call.output, fact, BAN):  # From here on, it may be the agent's own words.
                break
        return False

    def _prompts(self, trace: Trace) -> Iterator[tuple[Span, object]]:
        for run in trace.find("agent", self.agent):
            yield run, run.input
        for call in trace.find("model", by=self.agent):
            messages = call.input if isinstance(call.input, list) else ()
            yield (
                call,
                [m for m in messages if isinstance(m, dict) and m.get("role") != "assistant"],
            )

    def _other_sources(self, trace: Trace, fact: str, before: int) -> Iterator[object]:
        """Yield the text that came from the user, a task, a tool, knowledge or another agent."""
        for span in (span for span in trace.spans if span.id < before):
            is_own = is_named(trace, "agent", span.agent or "", self.agent)
            if span.kind in ("turn", "task") or (span.kind == "handoff" and not is_own):
                yield span.input
            elif span.kind == "tool" and is_own and _echoes(span, fact):
                continue
            elif span.kind in ("tool", "retrieval") or (span.kind == "agent" and not is_own):
                yield span.output


def _echoes(call: Span, fact: str) -> bool:
    """Return whether the fact was in a tool's own arguments, which its result often repeats."""
    return call.kind == "tool" and mentions(call.input, fact)
