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

_SPOKEN_FIELDS = (*TEXT_FIELDS, "message", "answer", "response", "reply", "output", "data", "error")
_GIVEN_FIELDS = ("input", "inputs", "args", "arguments", "tool_call", "tool_calls", "tool_result")
_NOT_SAID = re.compile(
    r"^(?:user|human|system)(?:$|_?(?:message|input|query|question|prompt))"
    r"|^(?:on_)?prompt|promptvalue|tool|function|reason|think"
)
_LONGEST_TOKEN = 4
"""A longer text that comes twice running is one message sent again, and not two pieces of one."""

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
    readings = (text for (path, _), texts in pieces.items() for text in _readings(path, texts))
    return list(dict.fromkeys(readings))


def _readings(path: _Names, texts: list[str]) -> list[str]:
    """Return the texts joined, and also each by itself if they may be whole messages."""
    name = path[-1] if path else "chunk"
    if name == "token" and len(path) > 1 and len(texts) == 1:
        return []  # It is a credential, as in `{"auth": {"token": …}}`.
    if repeats(texts):
        return texts[-1:]
    are_pieces = name in PIECE_FIELDS or look_like_pieces(texts)
    return ["".join(texts)] if are_pieces else [*texts, "".join(texts)]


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
    kinds = map(event.get, ("type", "event", "role", "chunk_type"))
    is_other = any(isinstance(kind, str) and _NOT_SAID.search(kind.lower()) for kind in kinds)
    return not is_other and event.get("source") != "user"


def has_outer_space(texts: list[str]) -> bool:
    """Return whether any of the texts was cut off beside white space, as only a piece would be."""
    return any(text != text.strip() for text in texts)


def look_like_pieces(texts: list[str]) -> bool:
    """Return whether the texts are parts of one, and not phrases or sentences of their own."""
    are_whole = any(" " in text for text in texts[:-1]) or all(
        text.endswith((".", "!", "?")) for text in texts[:-1]
    )
    are_slices = len(texts) > 2 and len(set(map(len, texts[:-1]))) == 1
    return has_outer_space(texts) or are_slices or not are_whole


def repeats(texts: list[str]) -> bool:
    """Return whether the last text holds all that the others said."""
    *earlier, last = texts
    is_longer = all(len(last) > min(len(text), _LONGEST_TOKEN) for text in earlier[:1])
    return is_longer and (all(map(last.startswith, earlier)) or last == "".join(earlier))
