"""Read a chat request, to find out who is asking and what kind of reply they expect."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from typing import Any

from evaluator.trace.names import name_key

STOCK_ANSWER = "This is the scripted model's stock answer."
JUDGE, USER = "crewgate judge", "crewgate user"


@dataclass(frozen=True)
class ChatRequest:
    """A request to the scripted model, in the format of OpenAI's chat API."""

    body: dict[str, Any]

    @property
    def messages(self) -> list[dict[str, Any]]:
        return list(self.body.get("messages") or ())

    @cached_property
    def prompt(self) -> str:
        """The text that the model was given, without its own replies or the tools' results."""
        told = (m for m in self.messages if m.get("role") not in ("assistant", "tool"))
        return "\n".join(map(_content, told))

    @cached_property
    def part(self) -> str | None:
        """JUDGE or USER if crewgate itself made the request, and None if the crew did."""
        return next((p for p in (JUDGE, USER) if self.prompt.startswith(f"You are the {p}.")), None)

    @property
    def schema(self) -> dict[str, Any]:
        """The JSON Schema that the reply must fit. It is empty if the request gives none."""
        asked = (self.body.get("response_format") or {}).get("json_schema", {}).get("schema")
        return dict(asked or self.forced_tool.get("parameters", {}))

    @property
    def forced_tool(self) -> dict[str, Any]:
        """The tool that the model must call, which is how Instructor asks for structured output."""
        choice = self.body.get("tool_choice")
        name = choice.get("function", {}).get("name") if isinstance(choice, dict) else None
        offers = (offer.get("function", {}) for offer in self.body.get("tools") or ())
        return next((offer for offer in offers if name and offer.get("name") == name), {})

    @property
    def turn(self) -> int:
        """The number of replies so far. For the judge, each grading of the same evidence is one."""
        if self.part == JUDGE and (grading := re.search(r"This is grading (\d+)", self.prompt)):
            return int(grading[1]) - 1
        recent = takewhile(lambda message: not self._starts_over(message), self.messages[::-1])
        return sum(message.get("role") == "assistant" for message in recent)

    def _starts_over(self, message: dict[str, Any]) -> bool:
        """Whether the messages before this one were resent, or belong to a previous agent."""
        opening = name_key(self.prompt.partition("You are ")[2][:200])
        called = (call.get("function", call)["name"] for call in message.get("tool_calls") or ())
        receivers = (name.partition("transfer_to_")[2] for name in called)
        return message.get("role") == "system" or any(
            receiver and opening.startswith(name_key(receiver)) for receiver in receivers
        )

    @property
    def result(self) -> str:
        """The result of the most recent tool call."""
        for message in reversed(self.messages):
            if message.get("role") == "tool":
                return _content(message)
            if message.get("role") == "assistant" and "Observation:" in _content(message):
                observed = _content(message).partition("Observation:")[2]
                return observed.split("\n\n\nYou ONLY have access")[0].strip()
        return ""

    @property
    def wants_text_actions(self) -> bool:
        """Whether the framework will parse `Action:` and `Final Answer:` out of the reply."""
        return not (self.part or self.body.get("tools")) and "Final Answer:" in self.prompt

    def is_for(self, role: str | None) -> bool:
        """Whether the agent with this role made the request. None means any agent of the crew."""
        if self.part or not role:
            return name_key(self.part or "") == name_key(role or "")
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
        """Return the default answer: fixed text, or the simplest JSON that fits the schema."""
        return json.dumps(example(self.schema, self.schema)) if self.schema else STOCK_ANSWER


def _content(message: dict[str, Any]) -> str:
    content = message.get("content") or ""
    if isinstance(content, list):
        return "\n".join(str(part.get("text", "")) for part in content)
    return str(content)


def example(
    schema: dict[str, Any],
    root: dict[str, Any],
    chosen: Callable[[str, dict[str, Any]], Any] = lambda *_: None,
    depth: int = 0,
) -> Any:
    """Build a value that fits a schema. `chosen` may supply a field's value from its name."""

    def inner(part: dict[str, Any], name: str = "") -> Any:
        value = chosen(name, part) if name else None
        return example(part, root, chosen, depth + 1) if value is None else value

    if depth > 10:
        return None
    if reference := schema.get("$ref"):
        return inner(root.get("$defs", {}).get(reference.split("/")[-1], {}))
    if choices := schema.get("anyOf") or schema.get("oneOf"):
        return inner(choices[0])
    if choices := schema.get("enum"):
        return choices[0]
    match schema.get("type"):
        case "object":
            return {name: inner(part, name) for name, part in schema.get("properties", {}).items()}
        case "array":
            items = max(1, schema.get("minItems", 1)) if depth < 6 else 0
            return [inner(schema.get("items", {}))] * items
        case "integer" | "number":
            return schema.get("minimum", 1)
    return True if schema.get("type") == "boolean" else "scripted"
