"""Puts together the answer of an entry point that yields it in chunks."""

from typing import Any

_TEXTS = ("delta", "token", "chunk", "content", "text")
"""The fields in which events may give a text a piece at a time."""
_LABELS = ("type", "event", "status", "finish_reason", "id", "role", "done", "usage")
_BLANK = ("", None)


def joined(chunks: list[Any]) -> Any:
    """Return the text that the chunks spell out, or else the last chunk that says something.

    A closing event that has only labels, such as `{"type": "done"}`, adds its fields to that.
    """
    if all(isinstance(chunk, str) for chunk in chunks):
        return "".join(chunks) or None
    if all(isinstance(chunk, bytes) for chunk in chunks):
        return b"".join(chunks).decode(errors="replace")
    last = chunks[-1]
    if not isinstance(last, dict):
        return last
    labels = {name: value for name, value in last.items() if name in _LABELS}
    said = {
        name: value for name, value in last.items() if name not in _LABELS and value not in _BLANK
    }
    if not said and len(chunks) > 1:
        answer = joined(chunks[:-1])
        return {**last, **(answer if isinstance(answer, dict) else {"text": answer}), **labels}
    name = next((name for name in _TEXTS if isinstance(said.get(name), str)), None)
    return {**last, name: _whole_text(chunks, name)} if name else last


def _whole_text(events: list[Any], name: str) -> str:
    """Join one field of the events that are like the last, unless each repeats the one before."""
    kinds = [(e.get("type"), e.get("event")) if isinstance(e, dict) else None for e in events]
    alike = (event for event, kind in zip(events, kinds, strict=True) if kind == kinds[-1])
    *earlier, last = [text for event in alike if isinstance(text := event.get(name), str)]
    is_whole = all(map(last.startswith, earlier)) or last == "".join(earlier)
    return last if is_whole else "".join([*earlier, last])
