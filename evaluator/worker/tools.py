"""Watching the bodies of tools, and putting the suite's stubs in their place."""

from __future__ import annotations

import asyncio
import builtins
import contextlib
import functools
import inspect
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..trace import Kind, Member
from ..trace.values import loosely_includes
from .errors import CannotStartCrew
from .functions import call_and_wait, load_function
from .jsonable import to_jsonable
from .recorder import OpenSpan, SpanRecorder

ToolNames = tuple[str, ...]
"""A tool's name, then its aliases."""
DescribeCall = Callable[..., "tuple[ToolNames, dict[str, Any]]"]
"""From the arguments of a body's call: whose body it is, and the arguments that a model gave."""

NOT_RUN = "the framework did not run it"


class ToolStub:
    def __init__(self, root: Path, settings: Mapping[str, Any]) -> None:
        self._settings = settings
        self.function = settings["python"] and load_function(settings["python"], root)

    def __call__(self, arguments: dict[str, Any]) -> Any:
        time.sleep(self._settings["delay_seconds"])
        for reply in self._settings["replies"]:
            if loosely_includes(to_jsonable(arguments), reply["with"]):
                return _answer(reply)
        if self.function:
            return call_and_wait(self.function, **arguments)
        if self._settings["returns"] is None and self._settings["raises"] is None:
            raise LookupError(f"the stub has no reply for {arguments}")
        return _answer(self._settings)


def _answer(reply: Mapping[str, Any]) -> Any:
    if reply["raises"] is None:
        return reply["returns"]
    name, _, message = reply["raises"].partition(":")
    named = getattr(builtins, name, None)
    if isinstance(named, type) and issubclass(named, Exception):
        raise named(message.strip())
    raise RuntimeError(reply["raises"])


@dataclass
class _BodyRun:
    stub: ToolStub | None
    result: Any = None


class ToolTracker:
    """Adapters pass every function that is a tool's body through `watch`."""

    def __init__(self, recorder: SpanRecorder) -> None:
        self._recorder = recorder
        self.stubs: dict[str, ToolStub] = {}
        """By the name in the suite."""
        self.all_declared = False
        """The entry point is one crew, so no tool is built once it has started."""
        self.has_late_tools = False
        """An agent has a server, such as MCP's, whose tools are known only once it runs."""
        self.requests: list[OpenSpan] = []
        """Calls and handoffs that a model has asked for, and that nothing has run yet."""

    def declare(self, *names: str) -> None:
        self._recorder.declare("tool", *names)

    def knows(self, name: str) -> bool:
        return any(m.kind == "tool" and m.answers_to(name) for m in list(self._recorder.members))

    def request(self, kind: Kind, key: object, **fields: Any) -> None:
        """A model has asked for a call or a handoff. It stands rejected until something runs it."""
        self.requests.append(self._recorder.add(kind, key, **{"status": "rejected", **fields}))

    def waiting(self, agent: OpenSpan | None, kind: Kind | None = None) -> list[OpenSpan]:
        """What the agent's model has asked for, and nothing has run."""
        return [s for s in list(self.requests) if s.parent is agent and kind in (None, s.kind)]

    def take(self, requests: Iterable[OpenSpan], **fields: Any) -> OpenSpan | None:
        """Start the first of these that is still waiting."""
        if span := next(filter(self.withdraw, requests), None):
            started = {"status": "unfinished", "error": None, "start": self._recorder.now()}
            self._recorder.update(span, **started, **fields)
        return span

    def withdraw(self, request: OpenSpan) -> bool:
        """False if a parallel call took it first."""
        try:
            self.requests.remove(request)
        except ValueError:
            return False
        return True

    def refuse_stray_stubs(self) -> None:
        """A misspelt stub would let the real tool run."""
        tools = [member for member in self._recorder.members if member.kind == "tool"]
        for name in self.stubs if self.all_declared and not self.has_late_tools else ():
            if not any(tool.answers_to(name) for tool in tools):
                names = ", ".join(dict.fromkeys(f'"{tool.name}"' for tool in tools)) or "none"
                raise CannotStartCrew(
                    f'The stub "{name}" under `tools` names no tool. The crew has: {names}.'
                )

    def watch(self, body: Callable[..., Any], names: ToolNames | Callable[[Any], ToolNames]) -> Any:
        """Wrap a function, or a method, whose tool's `names` then come from its `self`."""

        def begin(*args: Any, **kwargs: Any) -> tuple[ToolNames, dict[str, Any]]:
            arguments = arguments_by_name(body, args, kwargs, skip=callable(names))
            return names(args[0]) if callable(names) else names, arguments

        return self.watch_as(body, begin)

    def watch_as(self, body: Callable[..., Any], describe: DescribeCall) -> Any:
        """For a body that is given more than the model's arguments, or gets them packed."""
        if is_watched(body):
            return body

        def watched(*args: Any, **kwargs: Any) -> Any:
            tool, arguments = describe(*args, **kwargs)
            with self._running(tool, arguments) as run:
                run.result = run.stub(arguments) if run.stub else body(*args, **kwargs)
            return run.result

        async def watched_async(*args: Any, **kwargs: Any) -> Any:
            tool, arguments = describe(*args, **kwargs)
            with self._running(tool, arguments) as run:
                run.result = await (
                    asyncio.to_thread(run.stub, arguments) if run.stub else body(*args, **kwargs)
                )
            return run.result

        wrapper: Any = watched_async if inspect.iscoroutinefunction(body) else watched
        functools.update_wrapper(wrapper, body)
        wrapper._crewgate_watcher = wrapper
        return wrapper

    @contextlib.contextmanager
    def _running(self, names: ToolNames, arguments: dict[str, Any]) -> Iterator[_BodyRun]:
        recorder = self._recorder
        span = recorder.current
        requested = bool(span and span.kind == "tool" and self._is_call_of(span, names[0]))
        if span and requested and span.in_body:
            yield _BodyRun(stub=None)  # `run` calls `_run`, or `_run` calls `super()._run`.
            return
        before = recorder.position
        if not (span and requested):
            # With no request, the user's own code called the tool.
            span = self._take_request(names, arguments) or recorder.add("tool", name=names[0])
            span.is_open = True
        run = _BodyRun(self.stub_for(names))
        asked = span.fields.get("input")
        recorder.update(
            span,
            name=names[0],
            runs=span.runs + 1,
            input={**asked, **arguments} if isinstance(asked, dict) else arguments,
        )
        span.in_body = True
        try:
            with recorder.at(before if requested else span):
                yield run
        except Exception as error:
            self._ran(span, run, "failed", error=f"{type(error).__name__}: {error}")
            raise
        else:
            self._ran(span, run, "ok", output=run.result, error=None)
        finally:
            span.in_body = False
            span.is_open = requested  # The framework's event closes what its event opened.

    def _is_call_of(self, span: OpenSpan, tool: str) -> bool:
        """A framework may take a name that is nearly right, or number two tools of one name."""
        return span.name == tool or not (span.in_body or self.knows(span.name))

    def _take_request(self, names: ToolNames, arguments: dict[str, Any]) -> OpenSpan | None:
        """Bodies may run in any order, and far from the agent that asked for them."""
        around, given = set(self._recorder.enclosing()), to_jsonable(arguments)
        named = [s for s in list(self.requests) if s.kind == "tool" and s.name in names]
        named.sort(
            key=lambda s: (not loosely_includes(given, s.fields["input"]), s.parent not in around)
        )
        return self.take(named)

    def stub_for(self, names: ToolNames) -> ToolStub | None:
        spellings = [
            m for m in list(self._recorder.members) if (m.kind, m.name) == ("tool", names[0])
        ]
        spellings.append(Member(kind="tool", name=names[0], aliases=names[1:]))
        fitting = (name for name in self.stubs if any(m.answers_to(name) for m in spellings))
        return self.stubs.get(next(fitting, ""))

    def _ran(self, span: OpenSpan, run: _BodyRun, status: str, **fields: Any) -> None:
        status = "stubbed" if run.stub else status
        self._recorder.update(span, status=status, end=self._recorder.now(), **fields)


def is_watched(function: Any) -> bool:
    """By identity, since `functools.wraps` copies the mark to a wrapper of the user's."""
    return getattr(function, "_crewgate_watcher", None) is function


def not_run_reason(arguments: Any) -> str:
    """The error of a request, until something runs it or says why it did not."""
    return NOT_RUN if isinstance(arguments, dict) else "malformed arguments"


def arguments_by_name(
    body: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any], *, skip: bool
) -> dict[str, Any]:
    try:
        parameters = inspect.signature(body).parameters.values()
    except (TypeError, ValueError):
        return dict(kwargs)
    positional = [p.name for p in parameters if p.kind <= p.POSITIONAL_OR_KEYWORD]
    return {**dict(list(zip(positional, args, strict=False))[skip:]), **kwargs}
