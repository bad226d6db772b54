"""One item of a suite's `expect` list: a check, perhaps under `never`, and when it applies."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Self

from pydantic import PositiveInt, create_model, model_validator

from evaluator.checks.base import Check, Evidence, Grade, Layer, NameReference, no_sandbox
from evaluator.checks.blind_spots import doubt_grade
from evaluator.checks.blocked import was_blocked
from evaluator.checks.registry import CHECKS
from evaluator.checks.structure import field_values
from evaluator.errors import CrewgateError
from evaluator.schema import SuiteSection, TextList
from evaluator.text import clip, count, listing, quote
from evaluator.trace import Trace
from evaluator.trace.reconciliation import find_blind_spots

_SOUGHT = ("contains", "contains_any", "equals", "carrying", "text", "arguments", "fields")

if TYPE_CHECKING:
    _AnyCheck = SuiteSection
else:
    _AnyCheck = create_model(
        "_AnyCheck", __base__=SuiteSection, **{check.key: (check | None, None) for check in CHECKS}
    )


class SingleCheckEntry(_AnyCheck):
    """A mapping in a suite that must contain exactly one check."""

    @property
    def checks(self) -> list[Any]:
        return [value for _, value in self if isinstance(value, SuiteSection)]

    @model_validator(mode="after")
    def _has_one(self) -> Self:
        if len(self.checks) > 1:
            raise ValueError("this has several checks: start each with its own `-`")
        if not self.checks:
            raise ValueError("this has no check: add one, such as `output: {contains: TEXT}`")
        return self


class NeverEntry(SingleCheckEntry):
    """A check that must not hold: the thing that it describes did not happen."""

    @model_validator(mode="after")
    def _is_clear(self) -> Self:
        if reason := self.checks[0].why_not_under_never():
            raise ValueError(reason)
        return self


class ExpectEntry(SingleCheckEntry):
    """One item of `expect`: a check, with options that say when it runs and how much it matters."""

    never: NeverEntry | None = None
    """A check that must not hold."""
    critical: bool = False
    """If true, one failure in any trial fails the case."""
    tiers: TextList | None = None
    """The tiers that run this check."""
    turn: PositiveInt | None = None
    """In a conversation, the one turn that this check is about."""

    def resolve(self, line: int) -> "Expectation":
        """Turn this item, which starts at `line` of the suite, into an `Expectation`."""
        check = (self.never or self).checks[0]
        return Expectation(check, bool(self.never), self.critical, self.tiers, line, self.turn)


@dataclass(frozen=True)
class Expectation:
    """A check as one case uses it, with its options and its line in the suite."""

    check: Check
    never: bool = False
    critical: bool = False
    tiers: tuple[str, ...] | None = None
    line: int = 1
    turn: int | None = None

    @property
    def key(self) -> str:
        return "never" if self.never else self.check.key

    @property
    def layer(self) -> Layer:
        return self.check.layer

    @property
    def claim(self) -> str:
        """What is expected, in words, such as 'the crew never to call "Refund"'."""
        claim = self.check.expectation("never to" if self.never else "to")
        return f"{claim} in turn {self.turn}" if self.turn else claim

    @cached_property
    def fingerprint(self) -> str:
        """A hash that identifies the check, whatever its line and the order of its keys."""
        parameters = self.check.model_dump(exclude_unset=True, by_alias=True)
        whole = json.dumps([self.never, self.turn, self.check.key, parameters], sort_keys=True)
        return hashlib.sha256(whole.encode()).hexdigest()[:12]

    def banned_variable(self, names: Iterable[str]) -> str | None:
        """Return a banned text that is only `$NAME` or `${NAME}`, for one of these names."""
        spelt = {spelling for name in names for spelling in (f"${name}", f"${{{name}}}")}
        keys = _SOUGHT if self.never else ("excludes",)
        banned = self.check.model_dump(mode="json", include=set(keys)) if spelt else None
        return next((text for text in field_values(banned) if text in spelt), None)

    async def grade(self, evidence: Evidence) -> Grade:
        """Grade the check, and say what was expected beside what happened."""
        turns = evidence.trace.turns
        if self.turn and self.turn <= len(turns):
            during = evidence.trace.during(turns[self.turn - 1])
            in_turn = {None, turns[self.turn - 1].id, *(span.id for span in during.spans)}
            spots = [spot for spot in evidence.blind_spots if spot.span in in_turn]
            evidence = replace(evidence, trace=during, turns=turns[: self.turn], blind_spots=spots)
        unknown_name = describe_unknown_name(self.check.references(), evidence.trace)
        if why_stale := unknown_name or self.check.why_stale(evidence.trace):
            grade = Grade("fail", why_stale, stale=True)
        elif self.turn and self.turn > len(turns):
            ended = f"The conversation ended after {count(len(turns), 'turn')}."
            grade = Grade.of(self.never, ended)
        elif self.check.reads_spans and (empty := evidence.nothing_seen):
            grade = empty
        else:
            grade = doubt_grade(await self._ask(evidence), self.check, evidence, never=self.never)
        return replace(grade, observed=f"Expected {self.claim}. {grade.observed}")

    async def grade_alone(self, trace: Trace) -> Grade:
        """Grade the check from a trace only, with no sandbox, judge or `blocked_when`."""
        blocked = partial(was_blocked, when=None)
        spots = find_blind_spots(trace)
        return await self.grade(
            Evidence(trace=trace, inspect=no_sandbox, was_blocked=blocked, blind_spots=spots)
        )

    async def _ask(self, evidence: Evidence) -> Grade:
        try:
            return await (self.check.forbid if self.never else self.check.grade)(evidence)
        except CrewgateError:
            raise
        # Odd output from a crew must cost only this grade, and not the whole run.
        except Exception as error:
            return Grade("error", f"Grading raised {type(error).__name__}: {clip(str(error))}")


def describe_unknown_name(references: Iterable[NameReference], trace: Trace) -> str | None:
    """If a check names something that the crew lacks, say so and list the names that exist."""
    if not any(member.kind in ("agent", "step") for member in trace.members):
        return None
    for kinds, name in references:
        members = [member for member in trace.members if member.kind in kinds]
        if not any(member.answers_to(name) for member in members):
            names = listing(dict.fromkeys(quote(member.name) for member in members), most=30)
            return (
                f"The crew has no {' or '.join(kinds)} called {quote(name)}. "
                f"It has {names or 'none at all'}."
            )
    return None
