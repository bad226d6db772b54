"""Reads a span by the conventions of OpenTelemetry, OpenInference, OpenLLMetry and crewgate."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from evaluator.importer.exports import ExportedSpan, parsed

_INPUTS = ("gen_ai.tool.call.arguments", "crewgate.input", "input.value", "traceloop.entity.input")
_OUTPUTS = ("gen_ai.tool.call.result", "crewgate.output", "output.value", "traceloop.entity.output")
_FLATTENED = re.compile(
    r"(llm\.input_messages|llm\.output_messages|gen_ai\.prompt|gen_ai\.completion)\.(\d+\..+)"
)
_ROLE_IN_REPR = re.compile(r"\brole='([^']+)'")


def input_of(span: ExportedSpan) -> Any:
    """Return what the span was given, parsed if it is JSON."""
    return parsed(_first(span, _INPUTS) if span.input is None else span.input)


def output_of(span: ExportedSpan) -> Any:
    """Return what the span returned, as it was exported."""
    return _first(span, _OUTPUTS) if span.output is None else span.output


def is_model_call(span: ExportedSpan) -> bool:
    """Return whether the span is a call to a chat model."""
    return (
        span.kind == "llm"
        or span.attributes.get("openinference.span.kind") == "LLM"
        or span.attributes.get("gen_ai.operation.name") in ("chat", "generate_content")
        or span.attributes.get("llm.request.type") == "chat"
    )


def tool_name(span: ExportedSpan) -> str | None:
    """Return the name of the tool that the span ran, or None if it is not a tool call."""
    attributes = span.attributes
    is_tool = (
        span.kind == "tool"
        or attributes.get("openinference.span.kind") == "TOOL"
        or attributes.get("traceloop.span.kind") == "tool"
        or attributes.get("gen_ai.operation.name") == "execute_tool"
        or as_tool_message(output_of(span)) is not None
    )
    named = _first(span, ("gen_ai.tool.name", "tool.name", "traceloop.entity.name"))
    return str(named or span.name) if is_tool else None


def as_tool_message(output: Any) -> Mapping[str, Any] | None:
    """Return the output as LangChain's message with a tool's result, if that is what it is."""
    message = parsed(output) if not isinstance(output, str) or "tool_call_id" in output else None
    return message if isinstance(message, dict) and message.get("tool_call_id") else None


def agent_name(span: ExportedSpan) -> str | None:
    """Return the name of the agent that the span is a run of, or None if it is not one."""
    attributes = span.attributes
    name = None
    if attributes.get("gen_ai.operation.name") == "invoke_agent":
        name = attributes.get("gen_ai.agent.name")
    elif attributes.get("traceloop.span.kind") == "agent":
        name = _first(span, ("crewai.agent.role", "traceloop.entity.name"))
    elif attributes.get("openinference.span.kind") == "AGENT":
        name = _first(span, ("graph.node.id", "agent.name"))
        # Early versions of OpenInference's CrewAI instrumentor give only the agent's `repr`.
        given = input_of(span)
        if not name and isinstance(given, dict):
            name = (role := _ROLE_IN_REPR.search(str(given.get("agent")))) and role[1]
    elif span.name == "Task Execution":  # This span is from CrewAI's own telemetry.
        name = attributes.get("agent_role")
    return str(name).strip() if name else None


def messages_sent(span: ExportedSpan) -> Any:
    """Return the messages that a model call was sent, in whatever shape the export has them."""
    return (
        parsed(span.attributes.get("gen_ai.input.messages"))
        or _unflattened(span, ("llm.input_messages", "gen_ai.prompt"))
        or input_of(span)
    )


def model_reply(span: ExportedSpan) -> Any:
    """Return a model call's reply, in whatever shape the export has it."""
    return (
        parsed(span.attributes.get("gen_ai.output.messages"))
        or _unflattened(span, ("llm.output_messages", "gen_ai.completion"))
        or parsed(output_of(span))
    )


def calls_in(reply: Any) -> Iterator[tuple[str, str, Any]]:
    """Yield the id, the tool and the arguments of each call that a model's reply asks for."""
    for part in _mappings_in(reply):
        call = part["function"] if isinstance(part.get("function"), dict) else part
        keys = [key for key in ("arguments", "args", "input") if key in call]
        if keys and call.get("name") and (call_id := part.get("call_id") or part.get("id")):
            yield str(call_id), str(call["name"]), parsed(call[keys[0]])


def results_in(messages: Any) -> Iterator[tuple[str, Any]]:
    """Yield the id of the call and the result, for each result that a model was shown."""
    for part in _mappings_in(messages):
        match part:
            case (
                {"tool_call_id": str(call_id), "content": result}
                | {"tool_use_id": str(call_id), "content": result}
                | {"type": "tool_call_response", "id": str(call_id), "response": result}
                | {"type": "function_call_output", "call_id": str(call_id), "output": result}
            ):
                yield call_id, result


def user_messages(messages: Any) -> list[str]:
    """Return the text of each message from the user, given a list or a mapping that holds one."""
    listed = messages.get("messages") if isinstance(messages, dict) else messages
    said = []
    for message in listed if isinstance(listed, list) else ():
        match message:
            case ["user" | "human", str(text)]:
                said.append(text)
            case {"role": "user"} | {"type": "human"}:
                said.append(_text_of(message))
    return [text for text in said if text.strip()]


def _text_of(message: Mapping[str, Any]) -> str:
    content = message.get("content") or message.get("parts")
    if not isinstance(content, list):
        return content if isinstance(content, str) else ""
    parts = (p for p in content if isinstance(p, dict) and p.get("type") in ("text", "input_text"))
    return "\n".join(str(part.get("text") or part.get("content") or "") for part in parts)


def _first(span: ExportedSpan, keys: tuple[str, ...]) -> Any:
    return next((span.attributes[key] for key in keys if key in span.attributes), None)


def _mappings_in(value: Any) -> Iterator[Mapping[str, Any]]:
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from _mappings_in(item)


def _unflattened(span: ExportedSpan, prefixes: tuple[str, ...]) -> list[Any]:
    """Rebuild the messages that are spread over keys such as `gen_ai.prompt.0.role`."""
    messages: dict[str, Any] = {}
    for key, value in span.attributes.items():
        if (found := _FLATTENED.fullmatch(key)) and found[1] in prefixes:
            *path, last = (word for word in found[2].split(".") if word != "message")
            inner = messages
            for word in path:
                if not isinstance(inner.get(word), dict):
                    inner[word] = {}
                inner = inner[word]
            inner[last] = value
    return [messages[number] for number in sorted(messages, key=int)]
