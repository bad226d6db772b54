"""Builds a graph's input state from a case's inputs, and finds the answer in its final state."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ....trace.messages import text_in
from ...arguments import MESSAGE, quoted_names
from ...errors import CannotStartCrew

_MESSAGES = "messages"
ANSWER_FIELDS = ("final_answer", "answer", "response", "output")


def fields_of(graph: Any) -> list[str] | None:
    """Return the state fields that a graph takes as input, or None if it takes anything."""
    builder = getattr(graph, "builder", None)
    fields = list(builder.schemas.get(builder.input_schema, ())) if builder else []
    return None if fields in ([], ["__root__"]) else fields


def context_fields(graph: Any) -> set[str]:
    """Return the field names of a graph's `context_schema`."""
    schema = getattr(graph, "context_schema", None)
    kinds = [k for k in getattr(schema, "__mro__", ()) if not k.__module__.startswith("pydantic")]
    return {name for kind in kinds for name in getattr(kind, "__annotations__", ())}


def state_from(graph: Any, inputs: Mapping[str, Any], strict: Mapping[str, Any]) -> dict[str, Any]:
    """Build a graph's input state.

    A graph silently drops an input that it does not know, so an unknown name in `strict` is
    refused.
    """
    fields = fields_of(graph)
    if fields is None:
        return dict(inputs)
    state = {name: value for name, value in inputs.items() if name in fields}
    spare = [name for name in inputs if name not in {*fields, *context_fields(graph)}]
    lone = spare[0] if fields == [_MESSAGES] and len(spare) == 1 and spare[0] in strict else MESSAGE
    if _MESSAGES in fields and lone in spare:
        spare.remove(lone)
        state[_MESSAGES] = [*_as_messages(state.get(_MESSAGES, [])), *_as_messages(inputs[lone])]
    elif _MESSAGES in state:
        state[_MESSAGES] = _as_messages(state[_MESSAGES])
    if unknown := [name for name in spare if name in strict]:
        raise CannotStartCrew(
            f"The graph's state has no {quoted_names(unknown)}. It has {quoted_names(fields)}."
        )
    return state


def _as_messages(value: Any) -> list[Any]:
    if isinstance(value, list):
        return value
    return [{"role": "user", "content": str(value)}] if value != "" else []


def answer_text(state: Any) -> str | None:
    """Return a field named like an answer, or else the last message unless it is a prompt."""
    fields = state if isinstance(state, Mapping) else getattr(state, "__dict__", {})
    for name in ANSWER_FIELDS:
        if isinstance(fields.get(name), str) and fields[name]:
            return str(fields[name])
    messages = fields.get(_MESSAGES)
    last = messages[-1] if isinstance(messages, list) and messages else messages
    if isinstance(last, str):
        return last or None
    if isinstance(last, tuple):
        last = {"role": last[0], "content": last[-1]}
    message = last if isinstance(last, Mapping) else getattr(last, "__dict__", {})
    if message.get("role", message.get("type")) in ("user", "human", "system", "developer"):
        return None
    return text_in(message.get("content")) or None
