"""Anthropic's Messages API, at Anthropic itself, at Vertex AI and at Bedrock."""

from collections.abc import Iterable, Iterator

from evaluator import eventstream
from evaluator.scripted.apis.base import ChatApi, Json, chat_request, field
from evaluator.scripted.reply import MODEL_NAME, ModelReply
from evaluator.trace.messages import mappings, read_messages, system_message


class AnthropicMessages(ChatApi):
    """Speaks Anthropic's `/v1/messages`."""

    def read(self, body: Json) -> Json:
        output = body.get("output_format") or field(body, "output_config", "format")
        return chat_request(
            system_message(body.get("system")) + read_messages(body.get("messages")),
            ({**t, "parameters": t.get("input_schema")} for t in mappings(body.get("tools"))),
            forced_tool=field(body, "tool_choice", "name"),
            schema=field(output, "schema"),
        )

    def whole(self, reply: ModelReply) -> Json:
        text = [{"type": "text", "text": reply.text}] if reply.text or not reply.calls else []
        calls = [
            {"type": "tool_use", "id": call.id, "name": call.name, "input": call.parsed_arguments}
            for call in reply.calls
        ]
        return {
            "id": "msg_scripted",
            "type": "message",
            "role": "assistant",
            "model": MODEL_NAME,
            "content": [*text, *calls],
            "stop_reason": "tool_use" if calls else "end_turn",
            "stop_sequence": None,
            "usage": {"input_tokens": reply.input_tokens, "output_tokens": reply.output_tokens},
        }

    def events(self, reply: ModelReply) -> Iterator[Json]:
        whole = self.whole(reply)
        arguments = (call.arguments for call in reply.calls)
        yield {"type": "message_start", "message": whole | {"content": [], "stop_reason": None}}
        for index, block in enumerate(whole["content"]):
            empty: Json
            if block["type"] == "text":
                empty, delta = {"text": ""}, {"type": "text_delta", "text": block["text"]}
            else:
                empty = {"input": {}}
                delta = {"type": "input_json_delta", "partial_json": next(arguments)}
            yield {"type": "content_block_start", "index": index, "content_block": block | empty}
            yield {"type": "content_block_delta", "index": index, "delta": delta}
            yield {"type": "content_block_stop", "index": index}
        ending = {"stop_reason": whole["stop_reason"], "stop_sequence": None}
        yield {"type": "message_delta", "delta": ending, "usage": whole["usage"]}
        yield {"type": "message_stop"}


class BedrockInvoke(AnthropicMessages):
    """Speaks Bedrock's InvokeModel for Claude, which wraps a stream's events in AWS's format."""

    stream_type = eventstream.CONTENT_TYPE

    def is_streamed(self, path: str, body: Json) -> bool:
        return path.endswith("-stream")

    def frame(self, events: Iterable[Json]) -> bytes:
        return eventstream.encode_events({"chunk": event} for event in events)
