"""Reads the tool calls that a model's reply asks for, whether natively or as text."""

from __future__ import annotations

import ast
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

ANSWER_TOOLS = ("structured_output", "create_reasoning_plan")
"""Tools that CrewAI makes up to get a structured answer or a plan. They are not the crew's."""

_ACTION = re.compile(
    r"Action\s*\d*\s*:[\s*`]*(?P<name>[^\n]+?)[\s*`]*Action\s*\d*\s*Input\s*\d*\s*:[\s*]*"
    r"(?P<arguments>.*?)(?=\n[\s*]*(?:Observation|Thought|Action|Final Answer)\b|\Z)",
    re.DOTALL,
)
_INVENTED_RESULT = re.compile(r"(Observation|Final Answer)[\s*]*:")


@dataclass(frozen=True)
class RequestedToolCall:
    """A tool call that a model's reply asks for."""

    name: str
    arguments: Any
    claimed: bool = False
    """True when the same reply continues as if the call had already been made."""


def native_requests(reply: Any) -> Iterator[RequestedToolCall]:
    """Yield the native tool calls in a reply from OpenAI, Anthropic, Gemini or Bedrock."""
    for call in reply if isinstance(reply, list) else ():
        if not isinstance(call, dict):
            continue
        call = call.get("function") or call.get("function_call") or call.get("toolUse") or call
        given = (call[key] for key in ("arguments", "input", "args") if key in call)
        arguments: Any = next(given, {})
        if call.get("name") not in (None, *ANSWER_TOOLS):
            yield RequestedToolCall(call["name"], parse_arguments(arguments))


def text_requests(reply: str) -> Iterator[RequestedToolCall]:
    """Yield the calls that a reply writes out as `Action:` and `Action Input:`."""
    for action in _ACTION.finditer(reply):
        claimed = bool(_INVENTED_RESULT.search(reply, action.end()))
        yield RequestedToolCall(action["name"], parse_arguments(action["arguments"]), claimed)


def parse_arguments(arguments: Any) -> Any:
    """Parse a call's arguments into a mapping, or return them as they are if that fails."""
    if not isinstance(arguments, str):
        return arguments
    text = arguments.strip().strip("`").removeprefix("json").strip()
    for parse in (lambda text: json.JSONDecoder().raw_decode(text)[0], ast.literal_eval):
        try:
            parsed = parse(text)
        except (ValueError, SyntaxError, TypeError, RecursionError):
            continue
        # CrewAI 1.0 announces arguments as a JSON string inside JSON.
        return parse_arguments(parsed) if isinstance(parsed, (str, dict)) else arguments
    return arguments
