"""Reconstructs model and tool calls from the gateway's record, for code that uses no framework."""

import dataclasses
import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from evaluator.gateway import ModelExchange
from evaluator.gateway.replies import events
from evaluator.trace import Member, Span
from evaluator.trace.messages import (
    Message,
    mappings,
    merge_reply,
    read_messages,
    system_message,
    text_in,
    tool_call,
)
from evaluator.trial.own_tools import own_tool_span, paired

_SCHEMA_FIELDS = ("tools", "toolConfig", "response_format", "text", "generationConfig", "format")


def with_traffic(
    spans: Sequence[Span], exchanges: Mapping[int, ModelExchange], members: Sequence[Member]
) -> list[Span]:
    """Fill in model spans from their requests and replies, and add a span for each tool call.

    `exchanges` is keyed by the id of the model span. `members` has the tools that were watched.
    """
    if not any(span.kind == "function" for span in spans):
        return list(spans)
    unread = {s.id for s in spans if s.id in exchanges and s.input is None}
    asked = {n: request_messages(exchanges[n]) for n in sorted(unread) if exchanges[n].generates}
    numbers = itertools.count(max(span.id for span in spans) + 1)
    calls: list[Span] = []
    read: list[Span] = []
    for span in spans:
        if span.id not in asked:
            read.append(span)
            continue
        reply = reply_message(exchanges[span.id])
        output = reply if reply["tool_calls"] else reply["content"] or None
        read.append(dataclasses.replace(span, input=asked[span.id], output=output))
        results = _new_results(asked, span.id)
        for call in reply["tool_calls"]:
            result = _take_result(call, results)
            calls.append(
                own_tool_span(next(numbers), span, call["name"], call["arguments"], result)
            )
            read.append(calls[-1])
    # A function in which nothing was seen must leave an empty trace, on which `never` cannot pass.
    if all(span.kind in ("turn", "function") for span in read):
        return [span for span in read if span.kind == "turn"]
    return paired(read, calls, members)


def _new_results(asked: Mapping[int, list[Message]], number: int) -> list[Message]:
    """Return the tool results that first appear after this model call.

    Some providers give a tool call no id, so an earlier result of the same tool must not count.
    """
    known = [message for message in asked[number] if message["role"] == "tool"]
    found = []
    for messages in (messages for other, messages in asked.items() if other > number):
        results = [message for message in messages if message["role"] == "tool"]
        found += results[len(known) :] if results[: len(known)] == known else results
    return found


def _take_result(call: Mapping[str, Any], results: list[Message]) -> str | None:
    result = next((m for m in results if m["tool_call_id"] in (call["id"], call["name"])), None)
    if result:
        results.remove(result)
    return result["content"] if result else None


def request_body(exchange: ModelExchange) -> Mapping[str, Any]:
    """Parse a request's JSON. Any other body gives an empty mapping."""
    return next(iter(events(exchange.request)), {})


def request_messages(exchange: ModelExchange) -> list[Message]:
    body = request_body(exchange)
    system = body.get("instructions") or body.get("system") or body.get("systemInstruction")
    said = body.get("messages") or body.get("input") or body.get("contents") or body.get("prompt")
    return system_message(system) + read_messages(said)


def schema_descriptions(body: Mapping[str, Any]) -> list[str]:
    """Return the descriptions in a request's tools, and in any schema for its answer."""

    def described(part: Any) -> Iterator[str]:
        if isinstance(part, dict) and isinstance(part.get("description"), str):
            yield part["description"]
        for inner in part.values() if isinstance(part, dict) else mappings(part):
            yield from described(inner)

    return list(described({name: body.get(name) for name in _SCHEMA_FIELDS}))


class ProviderHistory:
    """The messages that a provider keeps, and adds to a request that names an earlier response."""

    def __init__(self) -> None:
        self._texts: dict[str, list[str]] = {}

    def added_to(self, exchange: ModelExchange, body: Mapping[str, Any]) -> list[str]:
        """Return the texts that the provider added to a request. Give it the requests in order."""
        if "input" not in body or not (exchange.generates and exchange.reply):
            return []
        kept = self._texts.get(
            str(body.get("conversation") or body.get("previous_response_id")), []
        )
        messages = [*read_messages(body["input"]), reply_message(exchange)]
        whole = [last.get("response", last) for last in events(exchange.reply.body)[-1:]]
        ids = [response.get("id") for response in mappings(whole)]
        for key in filter(None, (*ids, body.get("conversation"))):
            self._texts[str(key)] = kept + [each["content"] for each in messages if each["content"]]
        return kept


def reply_message(exchange: ModelExchange) -> Message:
    found = events(exchange.reply.body) if exchange.reply and exchange.usage else []
    # The Responses API ends a stream with the whole reply.
    whole = found[-1].get("response", found[-1]) if found else {}
    if isinstance(whole, Mapping) and (items := mappings(whole.get("output"))):
        return merge_reply(read_messages(items))
    text = ""
    calls: list[dict[str, Any]] = []
    pieces: dict[object, dict[str, str]] = {}
    for event in found:
        for message in read_messages(list(_whole_messages(event))):
            text, calls = text + message["content"], calls + message.get("tool_calls", [])
        for key, piece in _stream_deltas(event):
            joined = pieces.setdefault(key, {"id": "", "name": "", "arguments": "", "text": ""})
            for field, more in piece.items():
                joined[field] += more if isinstance(more, str) else ""
    text += "".join(piece["text"] for piece in pieces.values())
    calls += [tool_call(p["id"], p["name"], p["arguments"]) for p in pieces.values() if p["name"]]
    return {"role": "assistant", "content": text, "tool_calls": calls}


def _whole_messages(event: Mapping[str, Any]) -> Iterator[Any]:
    """Yield the complete messages in an event from OpenAI, Gemini, Bedrock, Ollama or Anthropic."""
    yield from (choice.get("message") for choice in mappings(event.get("choices"))[:1])
    yield from (choice.get("content") for choice in mappings(event.get("candidates"))[:1])
    yield from (output.get("message") for output in mappings([event.get("output")]))
    yield event if event.get("type") == "message" else event.get("message")


def _stream_deltas(event: Mapping[str, Any]) -> Iterator[tuple[object, dict[str, Any]]]:
    """Yield the fragments of text and of tool calls that OpenAI, Anthropic and Bedrock stream."""
    for delta in mappings([choice.get("delta") for choice in mappings(event.get("choices"))[:1]]):
        yield "text", {"text": text_in(delta.get("content"))}
        older = [{"function": call} for call in mappings([delta.get("function_call")])]
        for call in (*mappings(delta.get("tool_calls")), *older):
            function = next(iter(mappings([call.get("function")])), {})
            named = {"name": function.get("name"), "arguments": function.get("arguments")}
            yield str(call.get("index")), {"id": call.get("id"), **named}
    for block in mappings([event.get("content_block"), event.get("delta")]):
        named = {"name": block.get("name"), "arguments": block.get("partial_json")}
        yield str(event.get("index")), {"id": block.get("id"), "text": block.get("text"), **named}
    for block in mappings([event.get("contentBlockStart"), event.get("contentBlockDelta")]):
        for part in mappings([block.get("start"), block.get("delta")]):
            use = next(iter(mappings([part.get("toolUse")])), {})
            named = {"id": use.get("toolUseId"), "name": use.get("name")}
            given = {"arguments": use.get("input"), "text": part.get("text")}
            yield str(block.get("contentBlockIndex")), named | given
