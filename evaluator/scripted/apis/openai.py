"""OpenAI's chat API, which Azure and most other hosts also speak."""

from collections.abc import Iterable, Iterator

from evaluator.scripted.apis.base import ChatApi, Json
from evaluator.scripted.reply import MODEL_NAME, ModelReply

_ENVELOPE = {"id": "chatcmpl-scripted", "created": 0, "model": MODEL_NAME}


class OpenAIChat(ChatApi):
    """Speaks OpenAI's `/chat/completions`."""

    def read(self, body: Json) -> Json:
        return body

    def whole(self, reply: ModelReply) -> Json:
        choice = {"index": 0, "message": reply.message, "finish_reason": _finish_reason(reply)}
        return _ENVELOPE | {
            "object": "chat.completion",
            "choices": [choice],
            "usage": _usage(reply),
            "service_tier": "auto",  # LiteLLM's client for Groq requires it.
        }

    def events(self, reply: ModelReply) -> Iterator[Json]:
        chunk: Json = _ENVELOPE | {"object": "chat.completion.chunk"}
        for delta, finish in ((reply.message, None), ({}, _finish_reason(reply))):
            yield chunk | {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}
        yield chunk | {"choices": [], "usage": _usage(reply)}

    def frame(self, events: Iterable[Json]) -> bytes:
        return super().frame(events) + b"data: [DONE]\n\n"


def _finish_reason(reply: ModelReply) -> str:
    return "tool_calls" if reply.calls else "stop"


def _usage(reply: ModelReply) -> Json:
    return {
        "prompt_tokens": reply.input_tokens,
        "completion_tokens": reply.output_tokens,
        "total_tokens": reply.total_tokens,
    }
