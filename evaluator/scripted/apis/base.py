"""What each provider's API must supply for the scripted model to speak it."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from evaluator.scripted.reply import ModelReply

Json = dict[str, Any]


class ChatApi(ABC):
    """Translates one provider's requests for the scripted model, and the model's replies back."""

    stream_type = "text/event-stream"

    @abstractmethod
    def read(self, body: Json) -> Json:
        """Return the request as OpenAI's chat API would have it."""

    @abstractmethod
    def whole(self, reply: ModelReply) -> Json:
        """Return the body of a reply that is not streamed."""

    @abstractmethod
    def events(self, reply: ModelReply) -> Iterator[Json]:
        """Yield the events of a streamed reply."""

    def is_streamed(self, path: str, body: Json) -> bool:
        return bool(body.get("stream"))

    def frame(self, events: Iterable[Json]) -> bytes:
        """Join events into a stream's body. By default they are server-sent events."""
        return "".join(
            (f"event: {event['type']}\n" if "type" in event else "")
            + f"data: {json.dumps(event)}\n\n"
            for event in events
        ).encode()


def chat_request(
    messages: list[Json],
    tools: Iterable[Mapping[str, Any]] = (),
    *,
    forced_tool: str | None = None,
    schema: Any = None,
    wants_json: bool = False,
) -> Json:
    """Build a request in OpenAI's chat format. Each tool has `name` and `parameters`."""
    request: Json = {"messages": messages, "tools": [{"function": tool} for tool in tools]}
    if forced_tool:
        request["tool_choice"] = {"function": {"name": forced_tool}}
    if schema:
        request["response_format"] = {"json_schema": {"schema": schema}}
    elif wants_json:
        request["response_format"] = {"type": "json_object"}
    return request


def field(value: Any, *path: str) -> Any:
    """Follow a path of keys through nested objects, or return None where it ends early."""
    for key in path:
        value = value.get(key) if isinstance(value, Mapping) else None
    return value
