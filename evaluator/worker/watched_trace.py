"""Gives a Python check a trace that notices when it is asked for something that could never be.

A check that bans a call by a wrong name, or a status by a wrong word, would otherwise always pass.
"""

from __future__ import annotations

import difflib
from dataclasses import fields, replace
from typing import Any, get_args

from ..trace import Ending, Kind, Span, Status, Trace
from ..trace.names import name_key

_NEARLY_THE_SAME = 0.85
_CHOICES = {"status": get_args(Status), "kind": get_args(Kind), "ending": get_args(Ending)}


class TraceWatcher:
    """Holds a copy of a trace, and keeps a note of the slips made in reading it."""

    def __init__(self, trace: Trace) -> None:
        self._slips: list[str] = []
        self._compared: dict[str, set[str]] = {field: set() for field in _CHOICES}
        """The words that each field with a fixed set of values has been compared with."""
        self.trace = self._watched(trace)

    @property
    def slip(self) -> str | None:
        """A sentence about the first slip, if there has been one."""
        for field, words in self._compared.items():
            if words and words.isdisjoint(_CHOICES[field]):
                choices = ", ".join(_CHOICES[field])
                return f'`{field}` is never "{min(words)}". It is one of: {choices}.'
        return next(iter(self._slips), None)

    def _watched(self, trace: Trace) -> Trace:
        slips, word_types = self._slips, {field: self._word_type(field) for field in _CHOICES}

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
                named = (("agent" if kind == "handoff" else kind, name), ("agent", by))
                slips.extend(filter(None, (_describe_unknown(trace, *each) for each in named)))
                return super().find(kind, name, by=by)

        def contents(record: Span | Trace) -> dict[str, Any]:
            given = {field.name: getattr(record, field.name) for field in fields(record)}
            return given | {
                name: word_types[name](given[name]) for name in _CHOICES if name in given
            }

        spans = tuple(WatchedSpan(**contents(span)) for span in trace.spans)
        return replace(WatchedTrace(**contents(trace)), spans=spans)

    def _word_type(self, field: str) -> type[str]:
        compared = self._compared[field]

        class WatchedWord(str):
            __hash__ = str.__hash__

            def __eq__(self, other: object) -> bool:
                if isinstance(other, str):
                    compared.add(str(other))
                return super().__eq__(other)

            def __ne__(self, other: object) -> bool:
                return not self == other

        return WatchedWord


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
    has_framework = any(member.kind in ("agent", "step") for member in trace.members)
    if members and has_framework and kind != "guardrail":
        return f"{unknown} It has {', '.join(dict.fromkeys(member.name for member in members))}."
    return None
