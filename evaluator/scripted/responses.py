"""Translate between OpenAI's Responses API and its chat API."""

import json
from collections.abc import Iterator
from typing import Any

from evaluator.trace.messages import read_messages, system_message


def as_chat(body: dict[str, Any]) -> dict[str, Any]:
    messages = system_message(body.get("instructions"))
    for message in read_messages(body.get("input")):
        # One reply is several items here: its text, and each of its calls.
        if "tool_calls" in message and messages and messages[-1]["role"] == "assistant":
            messages[-1].setdefault("tool_calls", []).extend(message["tool_calls"])
        else:
            messages.append(message)
    return {
        "messages": messages,
        "tools": [{"function": tool} for tool in body.get("tools") or ()],
        "response_format": {"json_schema": (body.get("text") or {}).get("format") or {}},
    }


def response(model: str, message: dict[str, Any], usage: dict[str, int]) -> dict[str, Any]:
    text = {"type": "output_text", "text": message["content"], "annotations": [], "logprobs": []}
    said = [{"type": "message", "role": "assistant", "content": [text]}]
    calls = [
        {"type": "function_call", "call_id": call["id"], **call["function"]}
        for call in message.get("tool_calls", ())
    ]
    items = (said if message["content"] or not calls else []) + calls
    return {
        "id": "resp_scripted",
        "object": "response",
        "created_at": 0,
        "model": model,
        "status": "completed",
        "output": [
            {"id": item.get("call_id", f"msg_{usage['total_tokens']}"), "status": "completed"}
            | item
            for item in items
        ],
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "usage": {
            "input_tokens": usage["prompt_tokens"],
            "input_tokens_details": {"cached_tokens": 0},
            "output_tokens": usage["completion_tokens"],
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": usage["total_tokens"],
        },
    }


def streamed(whole: dict[str, Any]) -> str:
    return "".join(
        f"event: response.{kind}\n"
        f"data: {json.dumps({'type': f'response.{kind}', 'sequence_number': number, **fields})}\n\n"
        for number, (kind, fields) in enumerate(_events(whole))
    )


def _events(whole: dict[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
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
