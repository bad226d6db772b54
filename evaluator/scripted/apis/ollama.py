"""Ollama's own API."""

import json
import re
from collections.abc import Iterable, Iterator

from evaluator.scripted.apis.base import ChatApi, Json, chat_request
from evaluator.scripted.reply import MODEL_NAME, ModelReply
from evaluator.trace.messages import mappings, read_messages, system_message

_SPEAKER = re.compile(r"^### (System|User|Assistant):\n?", re.MULTILINE)


class OllamaChat(ChatApi):
    """Speaks Ollama's `/api/chat`."""

    stream_type = "application/x-ndjson"

    def read(self, body: Json) -> Json:
        wanted = body.get("format")
        return chat_request(
            self._messages(body),
            mappings([tool.get("function") for tool in mappings(body.get("tools"))]),
            schema=wanted if isinstance(wanted, dict) else None,
            wants_json=wanted == "json",
        )

    def whole(self, reply: ModelReply) -> Json:
        return self._content(reply) | {
            "model": MODEL_NAME,
            "created_at": "1970-01-01T00:00:00Z",
            "done": True,
            "done_reason": "stop",
            "prompt_eval_count": reply.input_tokens,
            "eval_count": reply.output_tokens,
        }

    def events(self, reply: ModelReply) -> Iterator[Json]:
        yield self._content(reply) | {"model": MODEL_NAME, "done": False}
        yield self.whole(reply) | self._content(ModelReply(text=""))

    def is_streamed(self, path: str, body: Json) -> bool:
        return bool(body.get("stream", True))

    def frame(self, events: Iterable[Json]) -> bytes:
        return "".join(json.dumps(event) + "\n" for event in events).encode()

    def _messages(self, body: Json) -> list[Json]:
        return read_messages(body.get("messages"))

    def _content(self, reply: ModelReply) -> Json:
        calls = [
            {"id": call.id, "function": {"name": call.name, "arguments": call.parsed_arguments}}
            for call in reply.calls
        ]
        message: Json = {"role": "assistant", "content": reply.text or ""}
        return {"message": message | ({"tool_calls": calls} if calls else {})}


class OllamaGenerate(OllamaChat):
    """Speaks Ollama's `/api/generate`, to which LiteLLM sends a conversation as one text."""

    def _messages(self, body: Json) -> list[Json]:
        opening, *rest = _SPEAKER.split(str(body.get("prompt", "")))
        turns = zip(["User", *rest[::2]], [opening, *rest[1::2]], strict=True)
        return system_message(body.get("system")) + [
            {"role": role.lower(), "content": text.strip()} for role, text in turns if text.strip()
        ]

    def _content(self, reply: ModelReply) -> Json:
        return {"response": reply.text or ""}
