"""Measures which of the crew's agents, tools and handoffs a run exercised and checked."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

from evaluator.checks.base import Check
from evaluator.checks.delegation import DelegatesCheck, ReceivesCheck
from evaluator.checks.expectation import Expectation
from evaluator.checks.judged import JudgedSpansCheck
from evaluator.checks.output import OutputCheck
from evaluator.checks.result import ResultCheck
from evaluator.report.model import Coverage, CoverageItem, CoverageKind
from evaluator.trace import Span, Trace
from evaluator.trace.names import name_key

_PLACEHOLDER = re.compile(r"\{[\w-]+\}")

_Key = tuple[CoverageKind, str, str]


class CoverageMeter:
    """Accumulates a run's coverage from the trace and the checks of each trial."""

    def __init__(self) -> None:
        self._parts: dict[_Key, CoverageItem] = {}
        self._trials: Counter[_Key] = Counter()
        self._checked: set[_Key] = set()

    def add(self, trace: Trace, applied: Iterable[Expectation]) -> None:
        """Count a trial, given the checks that were applied to it."""
        templates = _role_templates(trace)
        for part in _possible(trace):
            self._register(_under_template(part, templates))
        ran = {
            span.id: self._register(_under_template(item, templates))
            for span in trace.spans
            if (item := _part_run_by(span))
        }
        self._trials.update(set(ran.values()))
        for expectation in applied:
            turn = expectation.turn
            scopes = map(trace.during, trace.turns[turn - 1 : turn]) if turn else [trace]
            spans = (span for scope in scopes for span in _checked_spans(expectation.check, scope))
            self._checked.update(ran[span.id] for span in spans if span.id in ran)

    def include(self, coverage: Coverage) -> None:
        """Add the coverage that another shard of the same run measured."""
        for part in coverage.parts:
            key = self._register(part)
            self._trials[key] += part.trials
            if part.checked:
                self._checked.add(key)

    @property
    def coverage(self) -> Coverage:
        return Coverage(
            parts=[
                part.model_copy(update={"trials": self._trials[k], "checked": k in self._checked})
                for k, part in sorted(self._parts.items())
            ]
        )

    def _register(self, part: CoverageItem) -> _Key:
        key = (part.kind, name_key(part.sender or ""), name_key(part.name))
        self._parts.setdefault(key, part)
        return key


def _role_templates(trace: Trace) -> dict[str, str]:
    """Map the name key of each role that was filled in from inputs to the role as written."""
    return {
        name_key(member.name): alias
        for member in trace.members
        for alias in member.aliases
        if member.kind == "agent" and _PLACEHOLDER.search(alias)
    }


def _under_template(part: CoverageItem, templates: Mapping[str, str]) -> CoverageItem:
    """Name agents as the source does, so that `{shop} Baker` is one agent for every shop."""
    if not templates or part.kind not in ("agent", "handoff"):
        return part
    name = templates.get(name_key(part.name), part.name)
    sender = templates.get(name_key(part.sender or ""), part.sender)
    return part.model_copy(update={"name": name, "sender": sender})


def _part_run_by(span: Span) -> CoverageItem | None:
    """Return the agent, tool or handoff that a span exercised.

    A call or handoff that was only requested, or was answered from a cache, exercises nothing.
    """
    if span.kind == "agent" or span.kind == "step":
        return CoverageItem(kind=span.kind, name=span.name)
    if span.kind == "tool" and span.runs:
        return CoverageItem(kind="tool", name=span.name)
    if span.kind == "handoff" and span.runs:
        return CoverageItem(kind="handoff", name=span.name, sender=span.agent)
    return None


def _possible(trace: Trace) -> Iterator[CoverageItem]:
    """Yield everything that the crew could have run, as far as this trace shows."""
    for member in trace.members:
        if member.kind == "agent" or member.kind == "tool" or member.kind == "step":
            yield CoverageItem(kind=member.kind, name=member.name)
    for handoff in trace.handoffs:
        for receiver in handoff.offered:
            yield CoverageItem(kind="handoff", name=receiver, sender=handoff.agent)


def _checked_spans(check: Check, trace: Trace) -> Iterator[Span]:
    """Yield the spans that a check examines.

    `clean_handoffs` yields none, because it also passes when there are no handoffs.
    """
    for kinds, name in check.references():
        for kind in kinds:
            yield from trace.find(kind, name)
    match check:
        case DelegatesCheck():
            yield from trace.find("handoff", check.to, by=check.sender)
        case ReceivesCheck():
            yield from trace.find("handoff", check.agent)
        case JudgedSpansCheck(about=about) if about:
            for span in about.spans(trace):
                yield from trace.children(span) if span.kind == "task" else [span]
        case OutputCheck() | ResultCheck():
            yield from sorted(trace.agents, key=lambda agent: agent.end or 0)[-1:]
