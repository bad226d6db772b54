"""The `receives` check, on what an agent was told."""

from collections.abc import Iterable, Iterator

from pydantic import Field

from evaluator.checks.base import Evidence, Grade, NameReference, advise_one_never_each
from evaluator.checks.delegation.agents import DelegationCheck, describe_route
from evaluator.checks.facts import mentions
from evaluator.checks.matching import BAN, CLAIM, Matcher
from evaluator.schema import NonBlankText, TextList
from evaluator.text import listing, quote
from evaluator.trace import Trace


class ReceivesCheck(DelegationCheck):
    """Checks that an agent's model was given some text, whether by a handoff, a task's context or
    another crew.

    A tool's result counts. The agent's own earlier replies do not, so a lucky guess does not pass.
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
        return advise_one_never_each("text", self.text)

    async def forbid(self, evidence: Evidence) -> Grade:
        return evidence.no_agents_seen or self._grade(evidence.trace, BAN).reversed()

    def _grade(self, trace: Trace, matcher: Matcher = CLAIM) -> Grade:
        runs = trace.find("agent", self.agent)
        if not runs:
            return Grade("fail", f"It never ran. {describe_route(trace)}")
        given = [run.input for run in runs] + list(self._given(trace))
        if missing := [fact for fact in self.text if not mentions(given, fact, matcher)]:
            prompt = quote(runs[0].input, 300)
            return Grade("fail", f"It never saw {listing(map(quote, missing))}. It got {prompt}.")
        return Grade("pass", "Its model's input held that text.")

    def _given(self, trace: Trace) -> Iterator[object]:
        for call in trace.find("model", by=self.agent):
            for message in call.input if isinstance(call.input, list) else ():
                if isinstance(message, dict) and message.get("role") != "assistant":
                    yield message
        # When a model calls tools by writing text, the result is appended to its own message.
        for kind in ("tool", "handoff"):
            yield [span.output for span in trace.find(kind, by=self.agent) if span.runs]
