"""Describe how a request differs from the recorded one, in words that a reviewer can use."""

import difflib
import json
import re
from collections.abc import Callable, Iterator
from itertools import islice, zip_longest
from typing import Any, NamedTuple

from evaluator.text import clip

# The names that the providers' APIs use for the same fields.
_MESSAGES = ("messages", "input", "contents")
_SYSTEM = ("system", "instructions", "systemInstruction")
_TOOL_RESULT = re.compile(
    r'"role": "tool"|tool_result|function_call_output|functionResponse|toolResult'
)
_MAX_DIFF_LINES = 10


class RequestDifference(NamedTuple):
    """What changed between a recorded model request and the one that was just sent."""

    what: str
    """A phrase that can follow an agent's name and "'s", such as "system prompt changed"."""
    diff: str = ""


def request_parts(request: Any) -> dict[str, Any]:
    """Split a request into named parts, with those that best explain a change first."""
    if not isinstance(request, dict):
        return {"request": request}
    rest = dict(request)
    parts = {"model": rest.pop("model", None)}
    parts["system prompt"] = [rest.pop(key) for key in _SYSTEM if key in rest]
    listed: Any = next((rest.pop(key) for key in _MESSAGES if key in rest), [])
    messages = list(listed) if isinstance(listed, list) else [listed]
    while messages and isinstance(messages[0], dict) and _is_system(messages[0]):
        parts["system prompt"].append(messages.pop(0))
    tools = rest.pop("tools", None) or rest.pop("toolConfig", None)
    return {**parts, "tools": tools, "messages": messages, **rest}


def describe_difference(
    recorded: Any, sent: Any, is_same: Callable[[Any, Any], bool]
) -> RequestDifference:
    """Name the first part in which two requests differ, and show a short diff of it."""
    old, new = request_parts(recorded), request_parts(sent)
    for name in {**old, **new}:
        before, after = old.get(name), new.get(name)
        if is_same(before, after):
            continue
        if name == "messages":
            pairs = zip_longest(before or (), after or ())
            before, after = next((p for p in pairs if not is_same(*p)), (before, after))
            name = _kind_of(after or before)
        elif name not in ("model", "system prompt", "tools", "request"):
            name = f"parameter {name}"
        return RequestDifference(f"{name} changed", _diff(before, after))
    return RequestDifference("request changed")


def _is_system(message: dict[str, Any]) -> bool:
    return message.get("role") in ("system", "developer")


def _kind_of(message: Any) -> str:
    # With text actions, a tool's result is appended to the model's own message.
    own = isinstance(message, dict) and message.get("role") == "assistant"
    return "tool result" if own or _TOOL_RESULT.search(json.dumps(message)) else "prompt"


def _diff(before: Any, after: Any) -> str:
    changes = difflib.unified_diff(list(_lines(before)), list(_lines(after)), n=0, lineterm="")
    changed = (line for line in islice(changes, 2, None) if not line.startswith("@@"))
    return "\n".join(f"{line[0]} {clip(line[1:])}" for line in islice(changed, _MAX_DIFF_LINES))


def _lines(value: Any, key: str = "") -> Iterator[str]:
    """Yield one sentence per line, so that the diff of a long paragraph shows only the edit."""
    match value:
        case dict():
            for name, item in value.items():
                yield from _lines(item, "" if name in ("content", "text") else f"{name}: ")
        case list():
            for item in value:
                yield from _lines(item, key)
        case str():
            yield from (key + line for line in re.split(r"\n|(?<=[.!?])\s+", value) if line.strip())
        case _ if value is not None:
            yield key + json.dumps(value)
