"""Puts together the answer of an entry point that yields it in chunks."""

import re
from typing import Any

from .jsonable import to_jsonable

_Event = dict[str, Any]

_PIECES = ("delta", "token", "chunk")
"""The fields that always hold a text a piece at a time."""
_TEXTS = (*_PIECES, "content", "text")
_WORDS = (*_TEXTS, "message", "answer", "response", "reply", "output")
"""The fields in which an event says something to its reader."""
_SOURCES = ("type", "event", "role", "agent", "name", "node")
"""The fields that tell one message in a stream from another."""
_LABELS = ("type", "event", "role", "status", "finish_reason", "id", "done", "usage")
_NOT_SAID = re.compile("user|human|system|tool|reason|think")

_streams: list[list[Any]] = []
"""The chunks of each generator that has been read since `take_yielded_texts` was last called."""


def new_stream() -> list[Any]:
    """Return a list for a generator's chunks, which is kept even if the generator raises."""
    _streams.append([])
    return _streams[-1]


def take_yielded_texts() -> list[str]:
    """Return what each source in those generators said, with its pieces joined, and forget them."""
    pieces: dict[str, list[str]] = {}
    for number, chunks in enumerate(_streams):
        for event in filter(_is_said, _as_events([_payload(to_jsonable(c)) for c in chunks])):
            for name in (name for name in _texts(event) if name in _WORDS):
                pieces.setdefault(repr((number, name, _source(event))), []).append(event[name])
    _streams.clear()
    return [texts[-1] if _repeats(texts) else "".join(texts) for texts in pieces.values()]


def joined(chunks: list[Any]) -> Any:
    """Return the text that the chunks spell out, or else the last chunk that says something.

    Events that follow it with no text, such as `{"type": "done"}`, add their fields to that.
    """
    if all(isinstance(chunk, str) for chunk in chunks):
        return "".join(chunks) or None
    if all(isinstance(chunk, bytes) for chunk in chunks):
        return b"".join(chunks).decode(errors="replace")
    if not isinstance(chunks[-1], dict):
        return chunks[-1]
    events = _as_events(chunks)
    saying = [number for number, event in enumerate(events) if _fields(event)] or [len(events) - 1]
    end = next((number for number in reversed(saying) if _texts(events[number])), saying[-1])
    pieces = {name: _pieces(events[: end + 1], name) for name in _texts(events[end])}
    texts = {name: "".join(found) for name, found in pieces.items() if found}
    closing = events[end if texts else saying[-1] :]
    return {name: value for event in closing for name, value in event.items()} | texts


def _payload(chunk: Any) -> Any:
    """Take the message out of LangGraph's `(message, metadata)` or `(mode, payload)`."""
    match chunk:
        case [str(), payload] | [dict() as payload, dict()]:
            return _payload(payload)
    return chunk


def _as_events(chunks: list[Any]) -> list[_Event]:
    texts = (each.decode(errors="replace") if isinstance(each, bytes) else each for each in chunks)
    return [{"chunk": c} if isinstance(c, str) else c for c in texts if isinstance(c, dict | str)]


def _fields(event: _Event) -> list[str]:
    # In a graph's stream, `agent` is a node's name, and holds what that node wrote.
    labels = {*_LABELS, *(name for name in _SOURCES if isinstance(event.get(name), str))}
    return [name for name, value in event.items() if name not in labels and not _is_blank(value)]


def _is_blank(value: Any) -> bool:
    return value is None or (isinstance(value, str) and not value)


def _texts(event: _Event) -> list[str]:
    return [name for name in _fields(event) if isinstance(event[name], str)]


def _pieces(events: list[_Event], name: str) -> list[str]:
    """Return the pieces of the text that ends in the last event, or none if it is whole."""
    having = [event for event in events if isinstance(event.get(name), str)]
    if name in _PIECES:
        return [event[name] for event in having if _is_said(event)]
    texts = [event[name] for event in having if _source(event) == _source(events[-1])]
    has_outer_space = any(text != text.strip(" ") for text in texts)
    is_cut = name in _TEXTS and not all(text.endswith((".", "!", "?")) for text in texts[:-1])
    return texts if (has_outer_space or is_cut) and not _repeats(texts) else []


def _source(event: _Event) -> list[str | None]:
    return [value if isinstance(value, str) else None for value in map(event.get, _SOURCES)]


def _is_said(event: _Event) -> bool:
    """The user's own words, a tool's result and a model's reasoning are no part of the answer."""
    kinds = (event.get(name) for name in ("type", "event", "role"))
    return not any(isinstance(kind, str) and _NOT_SAID.search(kind.lower()) for kind in kinds)


def _repeats(texts: list[str]) -> bool:
    """Return whether the last text is longer than the others, and holds all that they said."""
    *earlier, last = texts
    is_longer = all(len(last) > len(text) for text in earlier[:1])
    return is_longer and (all(map(last.startswith, earlier)) or last == "".join(earlier))
