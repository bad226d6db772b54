"""Converts the messages of each model API into one common form.

Every message has a `role` and a `content`, which is text. A reply may have `tool_calls`, each with
an `id`, a `name` and `arguments`. A tool's result has the role `tool` and a `tool_call_id`.
"""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from typing import Any

Message = dict[str, Any]

_ROLES = {"model": "assistant", "developer": "system"}


def read_messages(items: Any) -> list[Message]:
    """Convert messages from the formats of OpenAI (both APIs), Anthropic, Gemini or Bedrock."""
    if isinstance(items, str):
        return [{"role": "user", "content": items}] if items else []
    return [message for item in mappings(items) for message in _read(item)]


def system_message(text: Any) -> list[Message]:
    """Return a list with one system message, or an empty list if there is no text."""
    return [{"role": "system", "content": content}] if (content := text_in(text)) else []


def merge_reply(messages: list[Message]) -> Message:
    """Merge the items of a reply into one message. The Responses API gives several."""
    return {
        "role": "assistant",
        "content": "\n".join(message["content"] for message in messages if message["content"]),
        "tool_calls": [call for message in messages for call in message.get("tool_calls", ())],
    }


def tool_call(identity: Any, name: Any, arguments: Any) -> dict[str, Any]:
    """Build a tool call. Arguments that are not a JSON object are kept as the original text."""
    if isinstance(arguments, str):
        try:
            parsed = json.loads(arguments or "{}")
        except (ValueError, RecursionError):
            parsed = None
        arguments = parsed if isinstance(parsed, dict) else arguments
    return {"id": str(identity or name), "name": str(name or ""), "arguments": arguments or {}}


def tool_result(identity: Any, content: Any) -> Message:
    """Build the message that gives a tool's result to the model."""
    text = text_in(content) if isinstance(content, (str, list)) else json.dumps(content)
    return {"role": "tool", "content": text, "tool_call_id": str(identity)}


def text_in(content: Any) -> str:
    """Return the text in a message's content, which may be a string or a list of parts."""
    if isinstance(content, Mapping):
        return text_in(content.get("parts") or content.get("text"))
    if isinstance(content, list):
        return "\n".join(filter(None, map(text_in, content)))
    return content if isinstance(content, str) else ""


def mappings(items: Any) -> list[Mapping[str, Any]]:
    """Return the items of a list that are mappings. Anything but a list has none."""
    return [item for item in items if isinstance(item, Mapping)] if isinstance(items, list) else []


def _read(item: Mapping[str, Any]) -> Iterator[Message]:
    content = item.get("content") or item.get("parts")
    parts = [item, *mappings(content), *mappings(item.get("tool_calls"))]
    results = list(filter(None, map(_result_in, parts)))
    yield from results
    calls = list(filter(None, map(_call_in, parts)))
    text = "" if _result_in(item) or item.get("type") == "reasoning" else text_in(content)
    if text or calls:
        role = "assistant" if calls else str(item.get("role") or "user")
        message = {"role": _ROLES.get(role, role), "content": text}
        yield {**message, "tool_calls": calls} if calls else message


def _call_in(part: Mapping[str, Any]) -> dict[str, Any] | None:
    if isinstance(call := part.get("function") or part.get("function_call"), Mapping):
        return tool_call(part.get("id"), call.get("name"), call.get("arguments"))
    if isinstance(call := part.get("functionCall"), Mapping):
        return tool_call(call.get("id"), call.get("name"), call.get("args"))
    if isinstance(call := part.get("toolUse"), Mapping):
        return tool_call(call.get("toolUseId"), call.get("name"), call.get("input"))
    if part.get("type") == "function_call":
        return tool_call(part.get("call_id"), part.get("name"), part.get("arguments"))
    if part.keys() == {"id", "name", "arguments"}:  # The call is already in the common form.
        return dict(part)
    if part.get("type") == "tool_use":
        return tool_call(part.get("id"), part.get("name"), part.get("input"))
    return None


def _result_in(part: Mapping[str, Any]) -> Message | None:
    if part.get("role") == "tool":
        return tool_result(part.get("tool_call_id") or part.get("tool_name"), part.get("content"))
    if part.get("role") == "function":  # In OpenAI's older form, a call has only its name.
        return tool_result(part.get("name"), part.get("content"))
    if isinstance(result := part.get("functionResponse"), Mapping):
        return tool_result(result.get("id") or result.get("name"), result.get("response"))
    if isinstance(result := part.get("toolResult"), Mapping):
        data = [block["json"] for block in mappings(result.get("content")) if "json" in block]
        return tool_result(result.get("toolUseId"), data[0] if data else result.get("content"))
    if part.get("type") == "function_call_output":
        return tool_result(part.get("call_id"), part.get("output"))
    if part.get("type") == "tool_result":
        return tool_result(part.get("tool_use_id"), part.get("content"))
    return None
