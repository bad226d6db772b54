"""OpenAI's Responses API."""

from collections.abc import Iterator

from evaluator.scripted.apis.base import ChatApi, Json, chat_request, field
from evaluator.scripted.reply import MODEL_NAME, ModelReply
from evaluator.trace.messages import mappings, read_messages, system_message


class OpenAIResponses(ChatApi):
    """Speaks OpenAI's `/responses`."""

    def read(self, body: Json) -> Json:
        messages = system_message(body.get("instructions"))
        for message in read_messages(body.get("input")):
            # This API lists one reply as several items: its text, and each of its calls.
            if "tool_calls" in message and messages and messages[-1]["role"] == "assistant":
                messages[-1].setdefault("tool_calls", []).extend(message["tool_calls"])
            else:
                messages.append(message)
        return chat_request(
            messages,
            mappings(body.get("tools")),
            forced_tool=field(body, "tool_choice", "name"),
            schema=field(body, "text", "format", "schema"),
            wants_json=field(body, "text", "format", "type") == "json_object",
        )

    def whole(self, reply: ModelReply) -> Json:
        text: Json = {"type": "output_text", "text": reply.text, "annotations": [], "logprobs": []}
        said = {"id": f"msg_{reply.total_tokens}", "role": "assistant", "content": [text]}
        items: list[Json] = [said | {"type": "message"}] if reply.text or not reply.calls else []
        items += [
            {"type": "function_call", "id": call.id, "call_id": call.id}
            | {"name": call.name, "arguments": call.arguments}
            for call in reply.calls
        ]
        return {
            "id": reply.id,
            "object": "response",
            "created_at": 0,
            "model": MODEL_NAME,
            "status": "completed",
            "output": [item | {"status": "completed"} for item in items],
            "parallel_tool_calls": True,
            "tool_choice": "auto",
            "tools": [],
            "usage": {
                "input_tokens": reply.input_tokens,
                "input_tokens_details": {"cached_tokens": 0},
                "output_tokens": reply.output_tokens,
                "output_tokens_details": {"reasoning_tokens": 0},
                "total_tokens": reply.total_tokens,
            },
        }

    def events(self, reply: ModelReply) -> Iterator[Json]:
        for number, (kind, fields) in enumerate(_events(self.whole(reply))):
            yield {"type": f"response.{kind}", "sequence_number": number, **fields}


def _events(whole: Json) -> Iterator[tuple[str, Json]]:
    yield "created", {"response": whole | {"status": "in_progress", "output": [], "usage": None}}
    for index, item in enumerate(whole["output"]):
        at = {"output_index": index, "item_id": item["id"]}
        if item["type"] == "message":
            part, within = item["content"][0], at | {"content_index": 0}
            yield "output_item.added", at | {"item": item | {"content": []}}
            yield "content_part.added", within | {"part": part | {"text": ""}}
            yield "output_text.delta", within | {"delta": part["text"], "logprobs": []}
            yield "output_text.done", within | {"text": part["text"], "logprobs": []}
            yield "content_part.done", within | {"part": part}
        else:
            yield "output_item.added", at | {"item": item | {"arguments": ""}}
            yield "function_call_arguments.delta", at | {"delta": item["arguments"]}
            yield "function_call_arguments.done", at | {"arguments": item["arguments"]}
        yield "output_item.done", at | {"item": item}
    yield "completed", {"response": whole}
