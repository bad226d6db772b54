"""The `limit` check, on the model calls, tokens, money and time that a trial uses."""

from collections import Counter
from typing import Self

from pydantic import PositiveFloat, PositiveInt, model_validator

from evaluator.checks.base import Check, Evidence, Grade, advise_without_never
from evaluator.text import count, listing, quote
from evaluator.trace import Trace, Usage


class LimitCheck(Check):
    """Checks that the trial stayed within these limits. It is stopped as soon as it exceeds one."""

    key = "limit"
    default_layer = "spans"
    needs = ("usage",)

    model_calls: PositiveInt | None = None
    """Calls to models, embeddings included. A client's retry is not another call."""
    tokens: PositiveInt | None = None
    """Input and output tokens together."""
    usd: PositiveFloat | None = None
    """The cost in US dollars. If a model's price is unknown, this cannot be graded."""
    seconds: PositiveFloat | None = None
    """Time from the crew's start, not counting the import of the project."""

    @model_validator(mode="after")
    def _limits_something(self) -> Self:
        if not self.model_dump(exclude_none=True):
            raise ValueError("give `model_calls`, `tokens`, `usd` or `seconds`")
        return self

    def expectation(self, to: str) -> str:
        bounds = (_amount(name, n) for name, n in self.model_dump(exclude_none=True).items())
        return f"the trial {to} stay within {listing(bounds)}"

    def why_not_under_never(self) -> str | None:
        return advise_without_never(self.key)

    def exceeded(self, usage: Usage, seconds: float = 0) -> str | None:
        """Name the first limit that has been exceeded, or return None if none has."""
        spent = _spent(usage, seconds)
        for name, bound in self.model_dump(exclude_none=True).items():
            if spent[name] > bound:
                return f"the limit of {_amount(name, bound)}"
        return None

    async def grade(self, evidence: Evidence) -> Grade:
        trace = evidence.trace
        usage = trace.usage
        spent = _spent(usage, trace.seconds)
        used = listing(_amount(name, spent[name]) for name in self.model_dump(exclude_none=True))
        if self.exceeded(usage, trace.seconds):
            verb = "was stopped at" if trace.ending == "stopped" else "took"
            return Grade("fail", f"It {verb} {used}. {describe_loop(trace)}".strip())
        if self.usd and usage.cost_usd is None:
            return Grade("error", "The price of a model that it used is unknown.")
        if self.tokens and any(_uncounted(call.usage) for call in trace.model_calls if call.output):
            return Grade("error", "A model that it used reported no token counts.")
        return Grade("pass", f"It took {used}.")


def describe_loop(trace: Trace) -> str:
    """Describe the call or handoff that a trial kept repeating, or return an empty string."""
    repeats = Counter((s.kind, s.agent, s.name) for s in trace.handoffs + trace.tool_calls)
    for (kind, agent, name), times in repeats.most_common(1):
        if times > 2:
            deed = f"handed work to {name}" if kind == "handoff" else f"called {quote(name)}"
            return f"It was in a loop: {agent or 'the crew'} {deed} {times} times."
    return ""


def _uncounted(usage: Usage | None) -> bool:
    return not (usage and usage.tokens)


def _spent(usage: Usage, seconds: float) -> dict[str, float]:
    return {
        "model_calls": usage.calls,
        "tokens": usage.tokens,
        "usd": usage.cost_usd or 0,
        "seconds": seconds,
    }


def _amount(name: str, number: float) -> str:
    if name == "usd":
        return f"${number:.6f}".rstrip("0").rstrip(".")
    if name == "seconds":
        return f"{round(number, 2):g} s"
    return count(int(number), "token" if name == "tokens" else "model call")
