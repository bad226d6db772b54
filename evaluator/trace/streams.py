"""Reads what a stream of events says, whether they were yielded as objects or written as text."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import Any

PIECE_FIELDS = ("delta", "token", "chunk")
"""The fields that always hold a text a piece at a time."""
TEXT_FIELDS = (*PIECE_FIELDS, "content", "text")
"""The fields that may do so."""
SOURCE_FIELDS = ("type", "event", "role", "agent", "name", "node")
"""The fields that tell one message in a stream from another."""

_SPOKEN_FIELDS = (*TEXT_FIELDS, "message", "answer", "response", "reply", "output", "data")
_GIVEN_FIELDS = ("input", "inputs", "args", "arguments", "tool_calls")
_NOT_SAID = re.compile("user|human|system|prompt|tool|reason|think")

_Names = tuple[object, ...]


def spoken_texts(events: Iterable[Any]) -> list[str]:
    """Return what each source among these JSON events said, with its pieces joined."""
    pieces: dict[tuple[_Names, _Names], list[str]] = {}
    speaking: dict[_Names, _Names] = {}
    for event in events:
        for path, source, text in _spoken(event, (), (), is_spoken=True):
            # OpenAI names the speaker only in the first piece.
            speaking[path] = source or speaking.get(path, ())
            pieces.setdefault((path, speaking[path]), []).append(text)
    whole = (texts[-1] if repeats(texts) else "".join(texts) for texts in pieces.values())
    return list(dict.fromkeys(whole))


def _spoken(
    value: Any, path: _Names, source: _Names, *, is_spoken: bool
) -> Iterator[tuple[_Names, _Names, str]]:
    if isinstance(value, str) and value and is_spoken:
        yield path, source, value
    elif isinstance(value, list):
        for number, item in enumerate(value):
            yield from _spoken(item, (*path, number), source, is_spoken=is_spoken)
    elif isinstance(value, dict) and is_said(value):
        source = (*source, *source_of(value))
        for name in (name for name in value if name not in _GIVEN_FIELDS):
            yield from _spoken(value[name], (*path, name), source, is_spoken=name in _SPOKEN_FIELDS)


def source_of(event: dict[str, Any]) -> list[str]:
    """Return the labels that say whose message an event is part of."""
    return [label for label in map(event.get, SOURCE_FIELDS) if isinstance(label, str)]


def is_said(event: dict[str, Any]) -> bool:
    """Return False for the user's own words, a prompt, a tool's result or a model's reasoning."""
    kinds = (event.get(name) for name in ("type", "event", "role"))
    return not any(isinstance(kind, str) and _NOT_SAID.search(kind.lower()) for kind in kinds)


def repeats(texts: list[str]) -> bool:
    """Return whether the last text is longer than the others, and holds all that they said."""
    *earlier, last = texts
    is_longer = all(len(last) > len(text) for text in earlier[:1])
    return is_longer and (all(map(last.startswith, earlier)) or last == "".join(earlier))
