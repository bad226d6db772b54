"""Amazon Bedrock's Converse API."""

from collections.abc import Iterable, Iterator

from evaluator import eventstream
from evaluator.scripted.apis.base import ChatApi, Json, chat_request, field
from evaluator.scripted.reply import MODEL_NAME, ModelReply, json_object
from evaluator.trace.messages import mappings, read_messages, system_message


class BedrockConverse(ChatApi):
    """Speaks Bedrock's `/converse` and `/converse-stream`."""

    stream_type = eventstream.CONTENT_TYPE

    def read(self, body: Json) -> Json:
        specs = mappings([t.get("toolSpec") for t in mappings(field(body, "toolConfig", "tools"))])
        schema = field(body, "outputConfig", "textFormat", "structure", "jsonSchema", "schema")
        return chat_request(
            system_message(body.get("system")) + read_messages(body.get("messages")),
            ({**spec, "parameters": field(spec, "inputSchema", "json")} for spec in specs),
            forced_tool=field(body, "toolConfig", "toolChoice", "tool", "name"),
            schema=json_object(schema or ""),
        )

    def whole(self, reply: ModelReply) -> Json:
        content: list[Json] = [{"text": reply.text}] if reply.text or not reply.calls else []
        content += [
            {"toolUse": {"toolUseId": call.id, "name": call.name, "input": call.parsed_arguments}}
            for call in reply.calls
        ]
        message = {"role": "assistant", "content": content}
        return {"output": {"message": message}, **_stop_reason(reply), **_metadata(reply)}

    def events(self, reply: ModelReply) -> Iterator[Json]:
        blocks: list[tuple[Json, Json]] = [({}, {"text": reply.text})] if reply.text else []
        blocks += [
            ({"toolUseId": call.id, "name": call.name}, {"toolUse": {"input": call.arguments}})
            for call in reply.calls
        ]
        yield {"messageStart": {"role": "assistant"}}
        for index, (tool, delta) in enumerate(blocks):
            at = {"contentBlockIndex": index}
            if tool:
                yield {"contentBlockStart": {"start": {"toolUse": tool}, **at}}
            yield {"contentBlockDelta": {"delta": delta, **at}}
            yield {"contentBlockStop": at}
        yield {"messageStop": _stop_reason(reply)}
        yield {"metadata": _metadata(reply)}

    def is_streamed(self, path: str, body: Json) -> bool:
        return path.endswith("-stream")

    def frame(self, events: Iterable[Json]) -> bytes:
        return eventstream.encode_events(events)


def _stop_reason(reply: ModelReply) -> Json:
    return {"stopReason": "tool_use" if reply.calls else "end_turn"}


def _metadata(reply: ModelReply) -> Json:
    usage = {
        "inputTokens": reply.input_tokens,
        "outputTokens": reply.output_tokens,
        "totalTokens": reply.total_tokens,
    }
    # Bedrock's own replies name no model. Its clients ignore the field, and the gateway reads it.
    return {"usage": usage, "metrics": {"latencyMs": 0}, "model": MODEL_NAME}
