"""Puts together the answer of an entry point that yields it in chunks."""

import contextlib
from collections.abc import Iterator
from typing import Any

_TEXTS = ("delta", "token", "chunk", "content", "text")
"""The fields in which events may give a text a piece at a time."""
_LABELS = ("type", "event", "status", "finish_reason", "id", "role", "done", "usage")


@contextlib.contextmanager
def collected() -> Iterator[list[Any]]:
    """Give a list for a stream's chunks, which `said_before` finds again if the stream raises."""
    chunks: list[Any] = []
    try:
        yield chunks
    except Exception as error:
        vars(error).setdefault("_crewgate_chunks", chunks)
        raise


def said_before(error: BaseException) -> Any:
    """Return what a stream had already sent to its reader when it raised this, or None."""
    return joined(vars(error).get("_crewgate_chunks", []))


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
    events = [{"text": c} if isinstance(c, str) else c for c in chunks if isinstance(c, dict | str)]
    saying = [number for number, event in enumerate(events) if _fields(event)] or [len(events) - 1]
    end = next((number for number in reversed(saying) if _texts(events[number])), saying[-1])
    if name := next((n for n in _texts(events[end]) if n in _TEXTS or _is_cut(events, n)), None):
        text = {name: _whole_text(events[: end + 1], name)}
    else:
        end, text = saying[-1], {}
    return {name: value for event in events[end:] for name, value in event.items()} | text


def _fields(event: dict[str, Any]) -> list[str]:
    return [name for name, value in event.items() if name not in _LABELS and not _is_blank(value)]


def _is_blank(value: Any) -> bool:
    return value is None or (isinstance(value, str) and not value)


def _texts(event: dict[str, Any]) -> list[str]:
    return [name for name in _fields(event) if isinstance(event[name], str)]


def _is_cut(events: list[dict[str, Any]], name: str) -> bool:
    """Return whether a field's texts are pieces of one, which shows in the spaces at their ends."""
    texts = [event[name] for event in events if name in _texts(event)]
    return sum(text != text.strip(" ") for text in texts) > 1


def _whole_text(events: list[dict[str, Any]], name: str) -> str:
    """Join one field of the events that are like the last, unless that one repeats the others."""
    kinds = [(event.get("type"), event.get("event")) for event in events]
    alike = (event for event, kind in zip(events, kinds, strict=True) if kind == kinds[-1])
    *earlier, last = [text for event in alike if isinstance(text := event.get(name), str)]
    is_whole = all(map(last.startswith, earlier)) or last == "".join(earlier)
    return last if is_whole else "".join([*earlier, last])
