"""Gives a Python check a trace that notices when it is asked for something that could never be.

A check that bans a call by a wrong name, or a status by a wrong word, would otherwise always pass.
"""

from __future__ import annotations

import difflib
import functools
from dataclasses import fields, replace
from typing import Any, get_args

from ..trace import Ending, Kind, Span, Status, Trace
from ..trace.names import name_key
from ..trace.record import is_named
from .watched_values import watch_keys, watch_text

_NEARLY_THE_SAME = 0.85
_CHOICES = {"status": get_args(Status), "kind": get_args(Kind), "ending": get_args(Ending)}


class TraceWatcher:
    """Holds a copy of a trace, and keeps a note of the slips made in reading it."""

    def __init__(self, trace: Trace) -> None:
        self._plain = trace
        self._span_names = {name_key(span.name) for span in trace.spans}
        self._slips: list[str] = []
        self._compared: dict[str, set[str]] = {field: set() for field in _CHOICES}
        """The words that each field with a fixed set of values has been compared with."""
        self._stub_was_not_ok = False
        self.trace = self._watched_trace()

    @property
    def slip(self) -> str | None:
        """A sentence about the first slip, if there has been one."""
        for field, words in self._compared.items():
            if words and words.isdisjoint(_CHOICES[field]):
                choices = ", ".join(_CHOICES[field])
                return f'`{field}` is never "{min(words)}". It is one of: {choices}.'
        if self._stub_was_not_ok and "stubbed" not in self._compared["status"]:
            return 'A call to a stub has the status "stubbed", and not "ok". Test its `runs`.'
        return next(iter(self._slips), None)

    def _watched_trace(self) -> Trace:
        plain, slips = self._plain, self._slips

        class WatchedSpan(Span):
            __hash__ = Span.__hash__

            def __eq__(self, other: object) -> bool:
                if isinstance(other, str):
                    slips.append(f'A span never equals the text "{other}". Use `trace.find`.')
                return super().__eq__(other)

        class WatchedTrace(Trace):
            def find(
                self, kind: Kind, name: str | None = None, *, by: str | None = None
            ) -> list[Span]:
                named = ((_kind_named_by(kind), name), ("agent", by))
                slips.extend(filter(None, (_describe_unknown(plain, *each) for each in named)))
                return super().find(kind, name, by=by)

        spans = tuple(WatchedSpan(**self._span_fields(span)) for span in plain.spans)
        return replace(WatchedTrace(**self._fields_of(plain)), spans=spans)

    def _fields_of(self, record: Span | Trace) -> dict[str, Any]:
        given = {field.name: getattr(record, field.name) for field in fields(record)}
        return given | {name: self._word(name, given[name]) for name in _CHOICES if name in given}

    def _span_fields(self, span: Span) -> dict[str, Any]:
        given = self._fields_of(span) | {"name": self._name(_kind_named_by(span.kind), span.name)}
        if span.agent:
            given["agent"] = self._name("agent", span.agent, only_this_kind=True)
        if span.kind == "tool":
            note = functools.partial(self._note_argument, span)
            given["input"] = watch_keys(span.input, note)
        return given

    def _name(self, kind: Kind, name: str, *, only_this_kind: bool = False) -> str:
        """A name equals each of its spellings, as it does in every other check.

        A check may compare every span's `name` with a tool's, but `agent` only with an agent's.
        """

        def is_spelling(other: str) -> bool:
            if is_named(self._plain, kind, name, other):
                return True
            if name_key(other) in self._span_names:
                return False
            is_shortened = kind in ("agent", "tool") and name_key(other) in name_key(name)
            if other and is_shortened and not any(m.answers_to(other) for m in self._plain.members):
                self._slips.append(f'The crew has no {kind} "{other}". Did you mean "{name}"?')
            elif other and only_this_kind:
                self._slips.extend(filter(None, [_describe_unknown(self._plain, kind, other)]))
            return False

        return watch_text(name, is_spelling)

    def _word(self, field: str, word: str) -> str:
        def note(other: str) -> bool:
            self._compared[field].add(other)
            self._stub_was_not_ok |= (word, other) == ("stubbed", "ok")
            return False

        return watch_text(word, note)

    def _note_argument(self, call: Span, key: str) -> None:
        """A check may ask every call for an argument, so it is enough that one tool has it."""
        tools = [member for member in self._plain.members if member.kind == "tool"]
        own = [name for tool in tools if tool.answers_to(call.name) for name in tool.parameters]
        if own and not any(key in tool.parameters for tool in tools):
            has = ", ".join(dict.fromkeys(own))
            self._slips.append(f'No tool has an argument "{key}". {call.name} has {has}.')


def _kind_named_by(kind: Kind) -> Kind:
    """A handoff has the name of the agent that receives it."""
    return "agent" if kind == "handoff" else kind


def _describe_unknown(trace: Trace, kind: str, name: str | None) -> str | None:
    """Say if a name is none of the crew's. Only a near miss shows that a task's name is wrong."""
    members = [member for member in trace.members if member.kind == kind]
    ran = [span.name for span in trace.spans if span.kind == kind]
    known = {name_key(n): n for n in (*ran, *(n for m in members for n in (m.name, *m.aliases)))}
    if name is None or name_key(name) in known:
        return None
    unknown = f'The crew has no {kind} "{name}".'
    near = difflib.get_close_matches(name_key(name), known, n=1, cutoff=_NEARLY_THE_SAME)
    if near and (members or kind == "task"):
        return f'{unknown} Did you mean "{known[near[0]]}"?'
    # A flow may build an agent or a tool only in a branch that this trial did not take.
    are_all_known = kind == "step" or (kind != "guardrail" and not trace.find("flow"))
    if members and are_all_known and not trace.find("function"):
        return f"{unknown} It has {', '.join(dict.fromkeys(member.name for member in members))}."
    return None
