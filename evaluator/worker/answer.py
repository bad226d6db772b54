"""Turns what an entry point returns (a value, coroutine or stream) into the trial's output."""

import asyncio
import contextlib
import dataclasses
import functools
import inspect
import io
import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from .chunks import joined, new_stream


@dataclass(frozen=True)
class EntryResult:
    """What the crew's entry point produced: its final text and its structured result."""

    output: str | None = None
    """The final text, or None when the entry point returns no text."""
    result: Any = None
    is_missing: bool = False
    """True when the entry point meant to return an answer, so that no other may stand in for it."""


@dataclass(frozen=True, kw_only=True)
class LoadedEntry:
    """An entry point that has been imported and given its inputs, and is ready to start."""

    start: Callable[[], EntryResult]
    members_known: bool = False
    """True when the entry point is a single crew or agent, so that all its agents and tools are
    known before it runs.
    """


def run_to_completion(value: Any) -> Any:
    """Await a coroutine, or read a stream or generator to its end, and return the final value."""
    if inspect.isawaitable(value) or inspect.isasyncgen(value) or _is_response(value):
        asyncio.set_event_loop(shared_loop())
        return shared_loop().run_until_complete(_run_async_to_completion(value))
    if inspect.isgenerator(value) or _is_stream(value):
        chunks = new_stream()
        chunks.extend(value)
        return _final_value(value, chunks)
    return value


@functools.cache
def shared_loop() -> asyncio.AbstractEventLoop:
    """Return the event loop that all the turns of a conversation share.

    Async clients and teams only work on the loop on which they were first used.
    """
    return asyncio.new_event_loop()


async def _run_async_to_completion(value: Any) -> Any:
    while inspect.isawaitable(value):
        value = await value
    if _is_response(value):
        return await _send(value)
    # An asynchronous stream has to be read on the event loop that created it.
    if inspect.isasyncgen(value) or _is_async_stream(value):
        chunks = new_stream()
        async for chunk in value:
            chunks.append(chunk)
        return _final_value(value, chunks)
    return run_to_completion(value)


def _is_response(value: Any) -> bool:
    """Return whether this is what a Starlette or FastAPI handler returns."""
    is_streamed = inspect.isasyncgen(getattr(value, "body_iterator", None))
    is_whole = isinstance(getattr(value, "body", None), bytes)
    return is_streamed or (is_whole and hasattr(value, "status_code"))


async def _send(response: Any) -> Any:
    """Return a response's body, and then run its background task, as a server does."""
    if hasattr(response, "body_iterator"):
        body = await _run_async_to_completion(response.body_iterator)
    else:
        body = response.body.decode(errors="replace")
        if getattr(response, "media_type", None) == "application/json":
            with contextlib.suppress(ValueError):  # A handler may label any text as JSON.
                body = json.loads(body)
    if background := getattr(response, "background", None):
        await background()
    return body


def _is_stream(value: Any) -> bool:
    kind = type(value)
    return hasattr(kind, "result") and (hasattr(kind, "__iter__") or hasattr(kind, "__aiter__"))


def _is_async_stream(value: Any) -> bool:
    """Return whether the stream has to be read with `async for`.

    CrewAI's stream class has both `__iter__` and `__aiter__`, but only one of them works, depending
    on how the crew was started. In the versions that stream (1.9.3 and 1.15 among those tested),
    the private `_async_iterator` says which:
    https://github.com/crewAIInc/crewAI/blob/1.9.3/lib/crewai/src/crewai/types/streaming.py
    """
    readable = getattr(value, "_async_iterator", True) is not None
    return _is_stream(value) and hasattr(value, "__aiter__") and readable


def _final_value(stream: Any, chunks: list[Any]) -> Any:
    return stream.result if _is_stream(stream) else joined(chunks)


def output_text(value: Any) -> str | None:
    """Return the text that `output` checks read for a returned value.

    A number, such as an exit status, is not an answer, and gives None.
    """
    data = _as_data(value)
    if isinstance(data, str):
        return data
    if isinstance(data, dict | list):
        return json.dumps(data, ensure_ascii=False, default=str)
    # Any other object is what the caller receives, so it counts as the answer.
    if hasattr(data, "__dict__"):
        has_own_text = any("__str__" in vars(kind) for kind in type(data).__mro__[:-1])
        if has_own_text or vars(data):
            return str(data if has_own_text else vars(data))
    return None


def _as_data(value: Any) -> Any:
    if isinstance(raw := getattr(value, "raw", None), str):
        return raw
    if isinstance(value, io.StringIO):
        return value.getvalue()
    if hasattr(value, "model_dump"):
        return _as_data(value.model_dump())
    if dataclasses.is_dataclass(value):
        return {f.name: _as_data(getattr(value, f.name)) for f in dataclasses.fields(value)}
    if isinstance(value, dict):
        return {str(key): _as_data(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_as_data(item) for item in value]
    return value
