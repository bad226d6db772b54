"""Edits a model's reply, whichever provider's API it came from and whether or not it streamed.

Every provider keeps a reply's text, and a tool call's name and arguments, under one of a few JSON
keys. This module knows nothing else about their formats.
"""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from evaluator.gateway.messages import ProviderReply
from evaluator.project.frameworks import TEXT_PROTOCOL_MARKERS

Arguments = dict[str, Any]

_TEXT = {"content", "text", "delta", "response"}
_ARGUMENTS = {"arguments", "args", "input", "partial_json"}
_PLACES = ("type", "index", "output_index")
_BEFORE_ANSWER = re.compile(
    f"(?s).*({'|'.join(re.escape(each.answer) for each in TEXT_PROTOCOL_MARKERS)})"
)
_BEFORE_ARGUMENTS = re.compile(  # Matches any spacing between the words.
    "|".join(
        r"\s*".join(map(re.escape, "".join(p.arguments.split()))) + "[^{]*"
        for p in TEXT_PROTOCOL_MARKERS
    )
)
_EVENT = re.compile(rb"(data: ?)?(\{.*)", re.DOTALL)


def with_answer(reply: ProviderReply, change: Callable[[str], str]) -> ProviderReply:
    """Return the reply with `change` applied to its final answer, leaving any reasoning as is."""

    def answer(value: Any) -> Any:
        if not (isinstance(value, str) and value):
            return value
        start = found.end() if (found := _BEFORE_ANSWER.match(value)) else 0
        return f"{value[:start]} {change(value[start:].strip())}".lstrip()

    return _edited(reply, _TEXT, answer)


def with_arguments(reply: ProviderReply, change: Callable[[Arguments], Arguments]) -> ProviderReply:
    """Return the reply with `change` applied to the arguments of each native or text tool call."""

    def arguments(value: Any) -> Any:
        if not isinstance(value, str):
            return change(value)
        action = None if value.lstrip().startswith("{") else _BEFORE_ARGUMENTS.search(value)
        start = action.end() if action else len(value) - len(value.lstrip())
        try:
            given, end = json.JSONDecoder().raw_decode(value, start)
        except (ValueError, RecursionError):
            return value
        if not isinstance(given, dict) or (changed := change(given)) == given:
            return value
        return value[:start] + json.dumps(changed) + value[end:]

    return _edited(reply, _TEXT | _ARGUMENTS, arguments)


def with_tool_name(reply: ProviderReply, change: Callable[[str], str]) -> ProviderReply:
    """Return the reply with `change` applied to the name of each tool that it calls natively."""
    return _edited(reply, {"name"}, change)


def with_text(reply: ProviderReply, change: Callable[[str], str]) -> ProviderReply:
    """Return the reply with `change` applied to all of its text."""
    return _edited(reply, _TEXT, change)


def differs(one: ProviderReply, other: ProviderReply) -> bool:
    """Whether two replies differ in content, ignoring JSON layout and how a stream is split."""
    keys = _TEXT | _ARGUMENTS | {"name"}
    return _edited(one, keys, lambda v: v).body != _edited(other, keys, lambda v: v).body


def _edited(reply: ProviderReply, keys: set[str], change: Callable[[Any], Any]) -> ProviderReply:
    """Apply `change` to each value that is stored under one of the keys.

    A stream splits a text among its events. The first event gets the whole edited text, and the
    others get an empty string.
    """
    lines = _lines(reply.body)
    pieces: dict[str, list[tuple[dict[str, Any], str]]] = defaultdict(list)
    for _, event in lines:
        for part in event if isinstance(event, list) else [event]:
            for path, holder, key in _find(part, keys, ""):
                if isinstance(holder[key], str):
                    pieces[path].append((holder, key))
                else:
                    holder[key] = change(holder[key])
    for (first, key), *rest in pieces.values():
        first[key] = change(first[key] + "".join(holder[key] for holder, _ in rest))
        for holder, _ in rest:
            holder[key] = ""
    written = (raw if event is None else raw + json.dumps(event).encode() for raw, event in lines)
    return replace(reply, body=b"\n".join(written))


def _lines(body: bytes) -> list[tuple[bytes, Any]]:
    """Split a body into lines, each as the bytes before its JSON and that JSON (or None)."""
    if (whole := _parsed(body)) is not None:
        return [(b"", whole)]
    lines = []
    for line in body.split(b"\n"):
        found = _EVENT.fullmatch(line)
        event = _parsed(found[2]) if found else None
        lines.append((found[1] or b"", event) if found and event is not None else (line, None))
    return lines


def _parsed(text: bytes) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def _find(value: Any, keys: set[str], path: str) -> Iterator[tuple[str, dict[str, Any], str]]:
    """Yield the path, parent and key of each match. Pieces of one streamed text share a path."""
    if isinstance(value, list):
        for position, item in enumerate(value):
            yield from _find(item, keys, f"{path}/{position}")
    elif isinstance(value, dict):
        # Only the first piece of a streamed call has a `type`, so nested types are ignored.
        path += str([value.get(name) for name in _PLACES if not path or name != "type"])
        for key, item in value.items():
            if key in _ARGUMENTS and isinstance(item, dict):
                yield from [(path, value, key)] if key in keys else ()
            elif key in keys and isinstance(item, str):
                yield f"{path}/{key}", value, key
            else:
                yield from _find(item, keys, f"{path}/{key}")
