"""A reply of the scripted model, before it is written in any provider's format."""

import json
from dataclasses import dataclass
from typing import Any

MODEL_NAME = "scripted"
"""The model named in every reply, so that no report can be mistaken for a real model's."""


@dataclass(frozen=True, kw_only=True)
class RequestedToolCall:
    """A tool call that the model asks for."""

    id: str
    name: str
    arguments: str
    """JSON text, or any other text if the script makes a malformed call."""

    @property
    def parsed_arguments(self) -> dict[str, Any]:
        """The arguments for an API that can only carry an object. Malformed ones are empty."""
        return json_object(self.arguments) or {}


@dataclass(frozen=True, kw_only=True)
class ModelReply:
    """The text and the tool calls with which the scripted model answers one request."""

    text: str | None
    calls: tuple[RequestedToolCall, ...] = ()
    input_tokens: int = 0
    id: str = ""
    """A digest of the request, for the API in which a later request can refer to this reply."""

    @property
    def message(self) -> dict[str, Any]:
        """The reply as a message of OpenAI's chat API."""
        calls = [
            {
                "index": index,
                "id": call.id,
                "type": "function",
                "function": {"name": call.name, "arguments": call.arguments},
            }
            for index, call in enumerate(self.calls)
        ]
        return {"role": "assistant", "content": self.text} | (
            {"tool_calls": calls} if calls else {}
        )

    @property
    def output_tokens(self) -> int:
        return estimate_tokens(self.message)

    @property
    def total_tokens(self) -> int:
        return self.input_tokens + self.output_tokens


def estimate_tokens(value: object) -> int:
    """Estimate the tokens in some JSON, at four characters each."""
    return len(json.dumps(value)) // 4


def json_object(text: str) -> dict[str, Any] | None:
    """Parse a JSON object, or return None if the text is anything else."""
    try:
        parsed = json.loads(text)
    except (ValueError, RecursionError):
        return None
    return parsed if isinstance(parsed, dict) else None
