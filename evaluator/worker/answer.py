"""What an entry point gives back, whichever way it gives it."""

import asyncio
import dataclasses
import functools
import inspect
import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class EntryResult:
    output: str | None = None
    """The final text, or None when the entry point returns none."""
    result: Any = None


@dataclass(frozen=True, kw_only=True)
class LoadedEntry:
    start: Callable[[], EntryResult]
    members_known: bool = False
    """The entry is one crew or agent, so all its agents and tools are known before it runs."""


def run_to_completion(value: Any) -> Any:
    """Wait for a coroutine, and read a stream or a generator to its end."""
    if inspect.isawaitable(value) or inspect.isasyncgen(value):
        asyncio.set_event_loop(_loop())
        return _loop().run_until_complete(_settle_async(value))
    if inspect.isgenerator(value) or _is_stream(value):
        return _end_of(value, list(value))
    return value


@functools.cache
def _loop() -> asyncio.AbstractEventLoop:
    """One for all the turns of a conversation, since clients and teams are tied to their first."""
    return asyncio.new_event_loop()


async def _settle_async(value: Any) -> Any:
    while inspect.isawaitable(value):
        value = await value
    # An asynchronous stream belongs to the loop that made it.
    if inspect.isasyncgen(value) or _is_async_stream(value):
        return _end_of(value, [chunk async for chunk in value])
    return run_to_completion(value)


def _is_stream(value: Any) -> bool:
    kind = type(value)
    return hasattr(kind, "result") and (hasattr(kind, "__iter__") or hasattr(kind, "__aiter__"))


def _is_async_stream(value: Any) -> bool:
    """CrewAI's has both methods, though only the kind of kickoff that made it can read it."""
    readable = getattr(value, "_async_iterator", True) is not None
    return _is_stream(value) and hasattr(value, "__aiter__") and readable


def _end_of(stream: Any, chunks: list[Any]) -> Any:
    if _is_stream(stream):
        return stream.result
    if all(isinstance(chunk, str) for chunk in chunks):
        return "".join(chunks) or None
    return chunks[-1]


def output_text(value: Any) -> str | None:
    """A returned value as the text that `output` checks read. A status code is no answer."""
    plain = _plain(value)
    if isinstance(plain, str):
        return plain
    if isinstance(plain, dict | list):
        return json.dumps(plain, ensure_ascii=False, default=str)
    if hasattr(plain, "__dict__"):  # It is what the caller gets, whatever a crew said before.
        has_own_text = any("__str__" in vars(kind) for kind in type(plain).__mro__[:-1])
        return str(plain if has_own_text else vars(plain))
    return None


def _plain(value: Any) -> Any:
    if isinstance(raw := getattr(value, "raw", None), str):
        return raw
    if hasattr(value, "model_dump"):
        return _plain(value.model_dump())
    if dataclasses.is_dataclass(value):
        return {f.name: _plain(getattr(value, f.name)) for f in dataclasses.fields(value)}
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return value
