"""The base class of all checks, the evidence that they are given and the grade they return."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal, Protocol

from pydantic import AfterValidator

from evaluator.checks.judgement import Judgement
from evaluator.checks.questions import Judge
from evaluator.schema import SuiteSection
from evaluator.trace import Aspect, BlindSpot, Kind, Span, Trace

Layer = Literal["output", "score", "spans", "delegation", "state"]
Outcome = Literal["pass", "fail", "error"]
WORST_FIRST: tuple[Outcome, ...] = ("fail", "error", "pass")

NameReference = tuple[tuple[Kind, ...], str]
"""A name that a check mentions, with the kinds of thing (tool, agent, step) it may refer to."""


def _is_true(required: bool) -> bool:
    if not required:
        raise ValueError("`false` would check nothing: write `true`, or remove the check")
    return required


AlwaysTrue = Annotated[bool, AfterValidator(_is_true)]
"""The value of a check that has nothing to set, as in `clean_tools: true`."""


@dataclass(frozen=True)
class Grade:
    """The result of one check on one trial."""

    outcome: Outcome
    observed: str
    """What happened, in a sentence or two. A pass has this too, since `never` reverses it."""
    witnessed: bool = False
    """True if the crew was seen to do the failing thing, so that an outage cannot excuse it."""
    stale: bool = False
    """True if the check names something that the crew does not have."""
    judged: Judgement | None = None

    @classmethod
    def of(cls, holds: bool, observed: str) -> "Grade":
        """Return a pass if the claim holds, and otherwise a failure."""
        return cls("pass" if holds else "fail", observed)

    def reversed(self) -> "Grade":
        """Return the grade of the opposite claim. An ungraded or stale check stays so."""
        if self.outcome == "error" or self.stale:
            return self
        happened = self.outcome == "pass"
        return Grade("fail" if happened else "pass", self.observed, witnessed=happened)


class SandboxCaller(Protocol):
    """Runs one of the worker's functions in the sandbox, in the trial's copy of the project."""

    async def __call__(self, call: str, **arguments: Any) -> Grade: ...


async def no_sandbox(call: str, **arguments: Any) -> Grade:
    """Take the place of a `SandboxCaller` once the trial's sandbox has closed."""
    return Grade("error", "The trial's sandbox was gone before this check could run.")


@dataclass(frozen=True, kw_only=True)
class Evidence:
    """Everything that a check may look at or use when it grades one trial."""

    trace: Trace
    inspect: SandboxCaller
    was_blocked: Callable[[Trace], Grade]
    judge: Judge | None = None
    judge_named: Callable[[str], Judge | None] = lambda _: None
    """Returns the outside judge that a check names."""
    blind_spots: Sequence[BlindSpot] = ()
    """The parts of the trial that were out of sight, except those that the suite allows."""
    turns: Sequence[Span] = ()
    """When `trace` is one turn of a conversation, these are that turn and those before it."""

    @property
    def blocked(self) -> Grade:
        """Whether the request was blocked. This is an error if the crew cannot block one."""
        return self.was_blocked(self.trace)

    @property
    def nothing_seen(self) -> Grade | None:
        """An error if the trace has no spans, unless the request was blocked at the start."""
        seen = any(span.kind not in ("turn", "request") for span in self.trace.spans)
        if seen or self.blocked.outcome == "pass":
            return None
        return Grade("error", "The trace is empty: no crew, flow or agent was seen to run.")

    @property
    def no_agents_seen(self) -> Grade | None:
        """An error if the crew uses no known framework, because its agents are then not traced."""
        trace = self.trace
        if not trace.find("function") or trace.agents or trace.find("step"):
            return None
        return Grade(
            "error",
            "The entry point uses no framework that crewgate has an adapter for, so only its model "
            "and tool traffic was seen, and not which agent did what.",
        )


class Check(SuiteSection):
    """The base class of checks. A subclass's fields are the keys that a suite gives it."""

    key: ClassVar[str]
    """The key that names this check in a suite."""
    default_layer: ClassVar[Layer]
    reads_spans: ClassVar[bool] = False
    """True if the check cannot be graded on a trace in which nothing was captured."""
    needs: ClassVar[tuple[Aspect, ...]] = ("agents", "tools", "prompts", "usage", "outcome")
    """The evidence that the check depends on. It cannot be graded where that was out of sight.

    The default is all that the crew did, so a check that does not say is never wrongly passed.
    """
    reads_only_references: ClassVar[bool] = False
    """Whether it ignores every agent and tool but those in `references`, if it names any."""

    def needed_evidence(self) -> tuple[Aspect, ...]:
        """Return `needs`. A check whose needs depend on its parameters overrides this."""
        return self.needs

    @property
    def looks_for_event(self) -> bool:
        """Whether seeing one event is enough to pass, whatever else was out of sight."""
        return False

    @property
    def layer(self) -> Layer:
        """The family of checks that this one is reported under, and that tiers select by."""
        return self.default_layer

    @property
    def nightly_only(self) -> bool:
        """True if the check is so costly or noisy that `smoke` runs it only when told to."""
        return False

    @abstractmethod
    def expectation(self, to: str) -> str:
        """Return the words that follow "Expected" in a message. `to` is "to" or "never to"."""

    @abstractmethod
    async def grade(self, evidence: Evidence) -> Grade:
        """Grade the claim that this check makes about one trial."""

    async def forbid(self, evidence: Evidence) -> Grade:
        """Grade the opposite claim, for a check that is written under `never`."""
        return (await self.grade(evidence)).reversed()

    def why_not_under_never(self) -> str | None:
        """If the check would be ambiguous under `never`, say what to write in its place."""
        return None

    def references(self) -> Iterable[NameReference]:
        """Return the names of the tools, agents and steps that this check mentions."""
        return ()

    def why_stale(self, trace: Trace) -> str | None:
        """If the check does not fit this crew, and so tests nothing, say how to mend it."""
        return None


def join_first_few(sentences: Iterable[str]) -> str:
    """Join the first three distinct sentences, so that a crew in a loop gives a short message."""
    return " ".join(list(dict.fromkeys(sentences))[:3])


def advise_without_never(spelling: str) -> str:
    """Return the advice for a check that must not be written under `never`."""
    return f"`never` reverses this check: write `{spelling}` by itself"


def advise_one_never_each(key: str, items: tuple[str, ...]) -> str | None:
    """Return the advice for a list under `never`, or None if it has at most one item."""
    if len(items) < 2:
        return None
    return (
        f"under `never`, a list in `{key}` could mean all or any of its items: "
        "write one `never` for each"
    )
