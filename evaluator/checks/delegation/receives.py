"""The check on what an agent was told."""

from collections.abc import Iterable, Iterator

from pydantic import Field

from evaluator.checks.base import Grade, NameReference, advise_one_never_each
from evaluator.checks.delegation.agents import DelegationCheck, describe_route
from evaluator.checks.facts import mentions
from evaluator.schema import NonBlankText, TextList
from evaluator.text import listing, quote
from evaluator.trace import Trace


class ReceivesCheck(DelegationCheck):
    """That agent's model input held the text, by any route: handoff, task context, another crew.

    A tool's result counts. The agent's own earlier replies do not, so a guess is not receipt.
    """

    key = "receives"

    agent: NonBlankText
    """The agent's role."""
    text: TextList = Field(min_length=1)
    """Text that it must have been given, in any letter case. All of a list."""

    def expectation(self, to: str) -> str:
        return f"{self.agent} {to} receive {listing(map(quote, self.text))}"

    def references(self) -> Iterable[NameReference]:
        return [(("agent",), self.agent)]

    def why_not_under_never(self) -> str | None:
        return advise_one_never_each("text", self.text)

    def _grade(self, trace: Trace) -> Grade:
        runs = trace.find("agent", self.agent)
        if not runs:
            return Grade("fail", f"It never ran. {describe_route(trace)}")
        given = [run.input for run in runs] + list(self._given(trace))
        if missing := [fact for fact in self.text if not mentions(given, fact)]:
            prompt = quote(runs[0].input, 300)
            return Grade("fail", f"It never saw {listing(map(quote, missing))}. It got {prompt}.")
        return Grade("pass", "Its model's input held that text.")

    def _given(self, trace: Trace) -> Iterator[object]:
        for call in trace.find("model", by=self.agent):
            for message in call.input if isinstance(call.input, list) else ():
                if isinstance(message, dict) and message.get("role") != "assistant":
                    yield message
        # With text actions, a result comes back inside the agent's own message.
        for kind in ("tool", "handoff"):
            yield [span.output for span in trace.find(kind, by=self.agent) if span.runs]
