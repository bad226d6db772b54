"""Puts together the answer of an entry point that yields it in chunks."""

from typing import Any

_Event = dict[str, Any]

_PIECES = ("delta", "token", "chunk")
"""The fields that always hold a text a piece at a time."""
_SOURCES = ("type", "event", "role", "agent", "name", "node")
"""The fields that tell one message in a stream from another."""
_LABELS = (*_SOURCES, "status", "finish_reason", "id", "done", "usage")
_NOT_THE_CREW = ("user", "human", "system", "tool")

_streams: list[list[Any]] = []
"""The chunks of each generator that this trial has read."""


def new_stream() -> list[Any]:
    """Return a list for a generator's chunks, which is kept even if the generator raises."""
    _streams.append([])
    return _streams[-1]


def yielded_texts() -> list[str]:
    """Return all the text that the trial's generators have yielded, with its pieces joined."""
    found: list[str] = []
    for events in map(_as_events, _streams):
        said = [event for event in events if event.get("role") not in _NOT_THE_CREW]
        for name in dict.fromkeys(name for event in said for name in _texts(event)):
            texts = [event[name] for event in said if isinstance(event.get(name), str)]
            found += ["".join(texts)] if name in _PIECES or _is_cut(texts) else texts
    return found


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


def _as_events(chunks: list[Any]) -> list[_Event]:
    texts = (each.decode(errors="replace") if isinstance(each, bytes) else each for each in chunks)
    return [{"chunk": c} if isinstance(c, str) else c for c in texts if isinstance(c, dict | str)]


def _fields(event: _Event) -> list[str]:
    return [name for name, value in event.items() if name not in _LABELS and not _is_blank(value)]


def _is_blank(value: Any) -> bool:
    return value is None or (isinstance(value, str) and not value)


def _texts(event: _Event) -> list[str]:
    return [name for name in _fields(event) if isinstance(event[name], str)]


def _pieces(events: list[_Event], name: str) -> list[str]:
    """Return the pieces of the text that ends in the last event, or none if it is whole."""
    having = [event for event in events if isinstance(event.get(name), str)]
    if name in _PIECES:
        return [event[name] for event in having]
    source = list(map(events[-1].get, _SOURCES))
    *earlier, last = [event[name] for event in having if list(map(event.get, _SOURCES)) == source]
    repeats_them = all(map(last.startswith, earlier)) or last == "".join(earlier)
    return [*earlier, last] if _is_cut([*earlier, last]) and not repeats_them else []


def _is_cut(texts: list[str]) -> bool:
    """In a field such as `content`, only a space at either end shows that a text is a piece."""
    return any(text != text.strip(" ") for text in texts)
