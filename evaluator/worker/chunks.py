"""Puts together the answer of an entry point that yields it in chunks."""

from typing import Any

from ..trace import streams
from ..trace.messages import text_in
from .jsonable import to_jsonable

_Event = dict[str, Any]

_LABELS = ("type", "event", "role", "status", "finish_reason", "id", "done", "usage")

_streams: list[list[Any]] = []
"""The chunks of each generator that has been read since `take_yielded_texts` was last called."""


def new_stream() -> list[Any]:
    """Return a list for a generator's chunks, which is kept even if the generator raises."""
    _streams.append([])
    return _streams[-1]


def take_yielded_texts() -> list[str]:
    """Return what each source in those generators said, with its pieces joined, and forget them."""
    texts = [text for chunks in _streams for text in streams.spoken_texts(_as_json(chunks))]
    _streams.clear()
    return texts


def joined(chunks: list[Any]) -> Any:
    """Return the text that the chunks spell out, or else the last chunk that says something.

    Events that follow it with no text, such as `{"type": "done"}`, add their fields to that.
    """
    if all(isinstance(chunk, str) for chunk in chunks):
        return "".join(chunks) or None
    if all(isinstance(chunk, bytes) for chunk in chunks):
        return b"".join(chunks).decode(errors="replace")
    if all(map(_is_from_a_graph, chunks)):
        return _last_message(chunks)
    if not isinstance(chunks[-1], dict):
        return chunks[-1]
    events = _as_events(chunks)
    saying = [number for number, event in enumerate(events) if _fields(event)] or [len(events) - 1]
    end = next((number for number in reversed(saying) if _texts(events[number])), saying[-1])
    pieces = {name: _pieces(events[: end + 1], name) for name in _texts(events[end])}
    texts = {name: "".join(found) for name, found in pieces.items() if found}
    closing = events[end if texts else saying[-1] :]
    return {name: value for event in closing for name, value in event.items()} | texts


def _is_from_a_graph(chunk: Any) -> bool:
    """Return whether this is a `(message, metadata)` of LangGraph's `stream_mode="messages"`."""
    match chunk:
        case (_, {"langgraph_step": _}):
            return True
    return False


def _last_message(chunks: list[Any]) -> str:
    """Join the pieces of the last message in the last step in which a model or a node spoke."""
    steps = [metadata["langgraph_step"] for _, metadata in chunks]
    messages = (to_jsonable(message) for message, _ in chunks)
    events = (each if isinstance(each, dict) else {"content": each} for each in messages)
    said = [
        (step, event.get("id"), text_in(event.get("content")))
        for step, event in zip(steps, events, strict=True)
        if streams.is_said(event)
    ]
    pieces = [(id_, text) for step, id_, text in said if text and step == said[-1][0]]
    return "".join(text for id_, text in pieces if id_ == pieces[-1][0])


def _as_json(chunks: list[Any]) -> list[_Event]:
    if all(isinstance(chunk, str) for chunk in chunks) or all(isinstance(c, bytes) for c in chunks):
        return _as_events([joined(chunks)])
    return _as_events([c if isinstance(c, bytes) else _payload(to_jsonable(c)) for c in chunks])


def _payload(chunk: Any) -> Any:
    """Take the message out of a pair, such as `(message, metadata)` or `(mode, payload)`."""
    match chunk:
        case [str(label), _] if not streams.is_said({"type": label}):
            return None
        case [str(), payload] | [dict() as payload, dict()]:
            return _payload(payload)
    return chunk


def _as_events(chunks: list[Any]) -> list[_Event]:
    texts = (each.decode(errors="replace") if isinstance(each, bytes) else each for each in chunks)
    return [{"chunk": c} if isinstance(c, str) else c for c in texts if isinstance(c, dict | str)]


def _fields(event: _Event) -> list[str]:
    # In a graph's stream, `agent` is a node's name, and holds what that node wrote.
    sources = (name for name in streams.SOURCE_FIELDS if isinstance(event.get(name), str))
    labels = {*_LABELS, *sources}
    return [name for name, value in event.items() if name not in labels and not _is_blank(value)]


def _is_blank(value: Any) -> bool:
    return value is None or (isinstance(value, str) and not value)


def _texts(event: _Event) -> list[str]:
    return [name for name in _fields(event) if isinstance(event[name], str)]


def _pieces(events: list[_Event], name: str) -> list[str]:
    """Return the pieces of the text that ends in the last event, or none if it is whole."""
    having = [event for event in events if isinstance(event.get(name), str)]
    if name in streams.PIECE_FIELDS:
        return [event[name] for event in having if streams.is_said(event)]
    source = streams.source_of(events[-1])
    texts = [event[name] for event in having if streams.source_of(event) == source]
    is_cut = streams.look_like_pieces if name in streams.TEXT_FIELDS else streams.has_outer_space
    return texts if is_cut(texts) and not streams.repeats(texts) else []
