"""Read a chat request, to find out who is asking and what kind of reply they expect."""

import json
import re
import unicodedata
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from typing import Any

from evaluator.trace.names import name_key

JUDGE, USER = "crewgate judge", "crewgate user"

_TEXT_ACTION = re.compile(r"^Action Input: \{.*\}\nObservation:", re.MULTILINE)
_OUTPUT_TOOLS = ("structured_output", "json_tool_call")
"""What CrewAI and LiteLLM offer to a model that cannot take both tools and a schema."""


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
        return dict(asked or self.tools.get(self.output_tool or "", {}).get("parameters") or {})

    @property
    def wants_json(self) -> bool:
        """Whether the reply must be a JSON object, of any shape."""
        return (self.body.get("response_format") or {}).get("type") == "json_object"

    @cached_property
    def tools(self) -> dict[str, dict[str, Any]]:
        """The tools that the model may call natively, by name."""
        offers = (offer.get("function", {}) for offer in self.body.get("tools") or ())
        return {offer["name"]: offer for offer in offers if "name" in offer}

    @property
    def forced_tool(self) -> str | None:
        """The tool that the model must call, which is how Instructor asks for structured output."""
        choice = self.body.get("tool_choice")
        name = choice.get("function", {}).get("name") if isinstance(choice, dict) else None
        return name if name in self.tools else None

    @property
    def output_tool(self) -> str | None:
        """The tool whose arguments stand for a structured answer, if the request offers one."""
        return self.forced_tool or next((n for n in _OUTPUT_TOOLS if n in self.tools), None)

    @property
    def called_tools(self) -> set[str]:
        """The names of the tools that earlier replies have called natively."""
        return {name for message in self.messages for name in _tools_called(message)}

    @property
    def turn(self) -> int:
        """The number of replies so far. For the judge, each grading of the same evidence is one."""
        if self.part == JUDGE and (grading := re.search(r"This is grading (\d+)", self.prompt)):
            return int(grading[1]) - 1
        recent = takewhile(lambda message: not self._starts_over(message), self.messages[::-1])
        said = [_content(message) for message in recent if message.get("role") == "assistant"]
        # Gemini, Anthropic and Bedrock take a run of replies as one message.
        replies = sum(len(_TEXT_ACTION.findall(text)) or 1 for text in said)
        return replies - sum(map(_repeats_as_observation, said, said[1:]))

    def _starts_over(self, message: dict[str, Any]) -> bool:
        """Whether the messages before this one were resent, or belong to a previous agent."""
        opening = name_key(self.prompt.partition("You are ")[2][:200])
        receivers = (name.partition("transfer_to_")[2] for name in _tools_called(message))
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
        """Return the name under which the request offers a tool that a script names."""
        fallback = re.sub(r"\W+", "_", tool.strip().lower())
        in_ascii = re.sub(r"\W", "", unicodedata.normalize("NFKD", tool), flags=re.ASCII)
        keys = (name_key(tool), name_key(in_ascii))  # CrewAI offers tools under ASCII names.
        return next(
            (name for key in keys for name in self.tools if name_key(name) == key), fallback
        )


def _content(message: dict[str, Any]) -> str:
    content = message.get("content") or ""
    if isinstance(content, list):
        return "\n".join(str(part.get("text", "")) for part in content)
    return str(content)


def _repeats_as_observation(later: str, earlier: str) -> bool:
    """Whether `earlier` is a tool's result, which CrewAI 0.114 to 0.126 also sends as a reply."""
    return later.rstrip().endswith(f"Observation: {earlier}".rstrip())


def _tools_called(message: dict[str, Any]) -> list[str]:
    return [call.get("function", call)["name"] for call in message.get("tool_calls") or ()]
