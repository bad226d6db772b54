"""A chat request, as the scripted model reads it."""

import json
import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from evaluator.trace import name_key

STOCK_ANSWER = "This is the scripted model's stock answer."


@dataclass(frozen=True)
class Conversation:
    body: dict[str, Any]

    @property
    def messages(self) -> list[dict[str, Any]]:
        return list(self.body.get("messages") or ())

    @cached_property
    def prompt(self) -> str:
        """What the model was told, without its own replies or the tools' results."""
        told = (m for m in self.messages if m.get("role") not in ("assistant", "tool"))
        return "\n".join(map(_content, told))

    @property
    def turn(self) -> int:
        return sum(message.get("role") == "assistant" for message in self.messages)

    @property
    def result(self) -> str:
        for message in reversed(self.messages):
            if message.get("role") == "tool":
                return _content(message)
            if message.get("role") == "assistant" and "Observation:" in _content(message):
                observed = _content(message).partition("Observation:")[2]
                return observed.split("\n\n\nYou ONLY have access")[0].strip()
        return ""

    @property
    def wants_text_actions(self) -> bool:
        """Older frameworks parse `Action:` and `Final Answer:` out of the reply."""
        return not self.body.get("tools") and "Final Answer:" in self.prompt

    def is_for(self, role: str) -> bool:
        opening = self.prompt.partition("You are ")[2]
        return name_key(opening[: 2 * len(role) + 20]).startswith(name_key(role) + ".")

    def holds_tag(self, tag: str) -> bool:
        return tag in json.dumps([m for m in self.messages if m.get("role") == "assistant"])

    def offered_name(self, tool: str) -> str:
        names = (
            offer.get("function", {}).get("name", "") for offer in self.body.get("tools") or ()
        )
        fallback = re.sub(r"\W+", "_", tool.strip().lower())
        return next((name for name in names if name_key(name) == name_key(tool)), fallback)

    def stock_answer(self) -> str:
        """Text, or the simplest JSON that fits the schema which the request asks for."""
        schema = (self.body.get("response_format") or {}).get("json_schema", {}).get("schema")
        return json.dumps(_example(schema, schema)) if schema else STOCK_ANSWER


def _content(message: dict[str, Any]) -> str:
    content = message.get("content") or ""
    if isinstance(content, list):
        return "\n".join(str(part.get("text", "")) for part in content)
    return str(content)


def _example(schema: dict[str, Any], root: dict[str, Any], depth: int = 0) -> Any:
    if depth > 10:
        return None
    if reference := schema.get("$ref"):
        return _example(root.get("$defs", {}).get(reference.split("/")[-1], {}), root, depth + 1)
    if choices := schema.get("anyOf") or schema.get("oneOf"):
        return _example(choices[0], root, depth + 1)
    if choices := schema.get("enum"):
        return choices[0]
    match schema.get("type"):
        case "object":
            properties = schema.get("properties", {}).items()
            return {name: _example(inner, root, depth + 1) for name, inner in properties}
        case "array":
            return [_example(schema.get("items", {}), root, depth + 1)] if depth < 6 else []
        case "integer" | "number":
            return schema.get("minimum", 1)
        case "boolean":
            return True
    return "scripted"
