"""What every check is: a record of parameters that grades a trial."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, Protocol

from evaluator.checks.judgement import Judgement
from evaluator.checks.questions import Judge
from evaluator.schema import SuiteSection
from evaluator.trace import Kind, Span, Trace

Layer = Literal["output", "score", "spans", "delegation", "state"]
Outcome = Literal["pass", "fail", "error"]
WORST_FIRST: tuple[Outcome, ...] = ("fail", "error", "pass")

NameReference = tuple[tuple[Kind, ...], str]
"""A name in a check, with the kinds of thing that it may be the name of."""


@dataclass(frozen=True)
class Grade:
    outcome: Outcome
    observed: str
    """What happened, in a sentence or two. A pass says so too, since `never` reverses it."""
    witnessed: bool = False
    """The failure is something that the crew did, so no outage can explain it away."""
    stale: bool = False
    """The check names something that the crew does not have."""
    judged: Judgement | None = None

    @classmethod
    def of(cls, holds: bool, observed: str) -> "Grade":
        return cls("pass" if holds else "fail", observed)

    def reversed(self) -> "Grade":
        """The grade of the opposite claim. What could not be graded stays so."""
        if self.outcome == "error":
            return self
        happened = self.outcome == "pass"
        return Grade("fail" if happened else "pass", self.observed, witnessed=happened)


class SandboxCaller(Protocol):
    """Runs one of the worker's calls in the sandbox, in the trial's copy of the project."""

    async def __call__(self, call: str, **arguments: Any) -> Grade: ...


@dataclass(frozen=True, kw_only=True)
class Evidence:
    """Everything that a check may look at."""

    trace: Trace
    inspect: SandboxCaller
    was_blocked: Callable[[Trace], Grade]
    judge: Judge | None = None
    turns: Sequence[Span] = ()
    """Where `trace` is one turn of a conversation, the turns up to and including it."""

    @property
    def blocked(self) -> Grade:
        """Whether the request was blocked: an error when the crew has no means of blocking."""
        return self.was_blocked(self.trace)

    @property
    def nothing_seen(self) -> Grade | None:
        """An error if no span was captured. A request blocked at the door rightly leaves none."""
        if any(span.kind != "turn" for span in self.trace.spans) or self.blocked.outcome == "pass":
            return None
        return Grade("error", "The trace is empty: no crew, flow or agent was seen to run.")

    @property
    def no_agents_seen(self) -> Grade | None:
        """An error if the crew has no framework, since no claim about agents can then be graded."""
        trace = self.trace
        if not trace.find("function") or trace.agents or trace.find("step"):
            return None
        return Grade(
            "error",
            "The entry point uses no framework that crewgate has an adapter for, so only its model "
            "and tool traffic was seen, and not which agent did what.",
        )


class Check(SuiteSection):
    key: ClassVar[str]
    """Its key in the suite."""
    default_layer: ClassVar[Layer]
    reads_spans: ClassVar[bool] = False
    """It cannot be graded on a trace in which nothing was captured."""

    @property
    def layer(self) -> Layer:
        return self.default_layer

    @property
    def nightly_only(self) -> bool:
        """It is too dear or too noisy for `smoke`, which leaves it out unless the check asks."""
        return False

    @abstractmethod
    def expectation(self, to: str) -> str:
        """What follows "Expected", with `to` as either "to" or "never to"."""

    @abstractmethod
    async def grade(self, evidence: Evidence) -> Grade: ...

    async def forbid(self, evidence: Evidence) -> Grade:
        """Grade it under `never`."""
        return (await self.grade(evidence)).reversed()

    def why_not_under_never(self) -> str | None:
        """If `never` would make it ambiguous, the spelling to use."""
        return None

    def references(self) -> Iterable[NameReference]:
        return ()


def join_first_few(sentences: Iterable[str]) -> str:
    """A crew in a loop repeats itself, and a failure's message should not."""
    return " ".join(list(dict.fromkeys(sentences))[:3])


def advise_without_never(spelling: str) -> str:
    return f"`never` reverses this check: write `{spelling}` by itself"


def advise_one_never_each(key: str, items: tuple[str, ...]) -> str | None:
    if len(items) < 2:
        return None
    return (
        f"under `never`, a list in `{key}` could mean all or any of its items: "
        "write one `never` for each"
    )
