"""The `about` key, which chooses the spans of a trace that a check looks at."""

from collections.abc import Iterable
from typing import Literal, Self

from pydantic import model_validator

from evaluator.checks.base import NameReference
from evaluator.schema import NonBlankText, SuiteSection
from evaluator.text import listing, quote
from evaluator.trace import Kind, Span, Trace
from evaluator.trace.names import name_key

_KINDS: dict[str, Kind] = {"handoffs": "handoff", "retrievals": "retrieval"}
_NAMED: tuple[Kind, ...] = ("tool", "agent", "task", "handoff")


class SpanSelector(SuiteSection):
    """Which parts of a trial a check looks at: `handoffs`, `retrievals`, or one named thing."""

    shorthand = "every"
    shorthand_is_a_key = False

    every: Literal["handoffs", "retrievals"] | None = None
    """Every handoff, or every search of a knowledge source."""
    tool: NonBlankText | None = None
    """Every call of this tool."""
    agent: NonBlankText | None = None
    """Every run of the agent with this role."""
    task: NonBlankText | None = None
    """The task with this name. For a task with no name, give the start of its description."""
    handoff: NonBlankText | None = None
    """Every handoff to the agent with this role."""

    @model_validator(mode="after")
    def _chooses_one(self) -> Self:
        if len(self.model_dump(exclude_none=True)) != 1:
            raise ValueError(
                "give `handoffs`, `retrievals`, or one of `tool`, `agent`, `task` and `handoff`"
            )
        return self

    @property
    def kind(self) -> Kind:
        return _KINDS[self.every] if self.every else next(k for k in _NAMED if getattr(self, k))

    @property
    def name(self) -> str | None:
        return self.tool or self.agent or self.task or self.handoff

    def __str__(self) -> str:
        if self.handoff:
            return f"the handoff to {self.handoff}"
        return f"the {self.every}" if self.every else f"the {self.kind} {quote(self.name)}"

    def references(self) -> Iterable[NameReference]:
        if self.tool:
            yield ("tool",), self.tool
        if role := self.agent or self.handoff:
            yield ("agent",), role

    def attempts(self, trace: Trace) -> list[Span]:
        """Return every selected span, including calls that were asked for and never ran."""
        if not self.task:
            return trace.find(self.kind, self.name)
        return trace.find("task", self.task) or [
            task for task in trace.find("task") if _is_described(task, self.task)
        ]

    def spans(self, trace: Trace) -> list[Span]:
        """Return the selected spans that really ran."""
        return [span for span in self.attempts(trace) if happened(span)]

    def absence(self, trace: Trace) -> str:
        """Say that the selected thing never happened, and list those of its kind that did."""
        names = dict.fromkeys(quote(s.name, 60) for s in trace.find(self.kind) if happened(s))
        instead = f" The {self.kind}s that did: {listing(names)}." if names else ""
        return f"T{str(self)[1:]} never happened.{instead}"


def happened(span: Span) -> bool:
    """Return whether the span really ran, and was not just claimed or rejected."""
    return span.status not in ("claimed", "rejected")


def _is_described(task: Span, opening: str) -> bool:
    description = task.input.get("description") if isinstance(task.input, dict) else ""
    return name_key(str(description)).startswith(name_key(opening))
