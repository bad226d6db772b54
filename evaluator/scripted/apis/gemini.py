"""Google's Gemini API, which Vertex AI also speaks."""

import json
from collections.abc import Iterator
from typing import Any

from pydantic.alias_generators import to_camel

from evaluator.scripted.apis.base import ChatApi, Json, chat_request, field
from evaluator.scripted.reply import MODEL_NAME, ModelReply, json_object
from evaluator.trace.messages import mappings, read_messages, system_message


class GeminiContent(ChatApi):
    """Speaks Gemini's `:generateContent`."""

    def read(self, body: Json) -> Json:
        body = _camel_cased(body)
        config = _camel_cased(body.get("generationConfig"))
        calling = _camel_cased(_camel_cased(body.get("toolConfig")).get("functionCallingConfig"))
        contents = [
            {**content, "parts": list(map(_camel_cased, mappings(content.get("parts"))))}
            for content in mappings(body.get("contents"))
        ]
        declared = (
            _camel_cased(declaration)
            for tool in mappings(body.get("tools"))
            for declaration in mappings(_camel_cased(tool).get("functionDeclarations"))
        )
        allowed = calling.get("allowedFunctionNames") or []
        messages = system_message(body.get("systemInstruction")) + read_messages(contents)
        return chat_request(
            list(map(_unwrapped, messages)),
            ({"parameters": tool.get("parametersJsonSchema"), **tool} for tool in declared),
            forced_tool=allowed[0] if calling.get("mode") == "ANY" and len(allowed) == 1 else None,
            schema=config.get("responseJsonSchema") or config.get("responseSchema"),
            wants_json=config.get("responseMimeType") == "application/json",
        )

    def whole(self, reply: ModelReply) -> Json:
        parts: list[Json] = [{"text": reply.text}] if reply.text or not reply.calls else []
        parts += [
            {"functionCall": {"id": call.id, "name": call.name, "args": call.parsed_arguments}}
            for call in reply.calls
        ]
        content = {"role": "model", "parts": parts}
        return {
            "candidates": [{"index": 0, "content": content, "finishReason": "STOP"}],
            "usageMetadata": {
                "promptTokenCount": reply.input_tokens,
                "candidatesTokenCount": reply.output_tokens,
                "totalTokenCount": reply.total_tokens,
            },
            "modelVersion": MODEL_NAME,
        }

    def events(self, reply: ModelReply) -> Iterator[Json]:
        yield self.whole(reply)

    def is_streamed(self, path: str, body: Json) -> bool:
        return path.endswith(":streamGenerateContent")


def _camel_cased(value: Any) -> Json:
    """Google accepts both spellings of a field's name, and its clients mix them."""
    return {to_camel(key): item for key, item in value.items()} if isinstance(value, dict) else {}


def _unwrapped(message: Json) -> Json:
    """A tool's result must be an object here, so clients wrap text as `{"result": ...}`."""
    wrapper = json_object(message["content"]) if message["role"] == "tool" else None
    text = field(wrapper, "result") or field(wrapper, "content") or field(wrapper, "output")
    if text is None or len(wrapper or ()) > 1:
        return message
    return message | {"content": text if isinstance(text, str) else json.dumps(text)}
