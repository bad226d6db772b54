"""Traces tool calls by wrapping each tool's function, and runs the suite's stubs in its place.

A tool's body is the function that does its work, as opposed to the framework's code around it.
"""

from __future__ import annotations

import asyncio
import contextlib
import functools
import inspect
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from ..trace import Kind, Member
from ..trace.names import name_key
from ..trace.values import loosely_equal, loosely_includes
from .errors import CannotStartCrew
from .jsonable import to_jsonable
from .recorder import OpenSpan, SpanRecorder
from .signatures import defaults_in, describe_misfit, parameters_in
from .stubs import ToolStub

ToolNames = tuple[str, ...]
"""A tool's name, followed by its aliases."""
DescribeCall = Callable[..., "tuple[ToolNames, dict[str, Any]]"]
"""Given the arguments of a call to a tool's body, returns the tool's names and those arguments that
came from the model.
"""
DescribeMisfit = Callable[..., "str | None"]
"""Given the arguments of a call to a tool's body, says why its function cannot take them."""

NOT_RUN = "the framework did not run it"


@dataclass
class _BodyRun:
    """One execution of a tool's body, or of the stub that replaces it."""

    stub: ToolStub | None
    result: Any = None
    is_deferred: bool = False
    """True when the body returned a coroutine, so that its outcome is not known yet."""


class ToolTracker:
    """Matches the tool calls that models ask for with the tool functions that really run.

    Adapters wrap the body of every tool with `watch`, which also applies the suite's stubs.
    """

    def __init__(self, recorder: SpanRecorder) -> None:
        self._recorder = recorder
        self.stubs: dict[str, ToolStub] = {}
        """The stubs, by the tool name that the suite uses."""
        self.all_declared = False
        """True when the entry point is a single crew, so no tool is built after it starts."""
        self.has_late_tools = False
        """True when an agent has a tool server, such as MCP, whose tools appear as it runs."""
        self.error_readers: list[Callable[[Any], str | None]] = [_returned_exception]
        """Each reads the error from a result, for a framework whose tools can return a failure."""
        self.requests: list[OpenSpan] = []
        """Calls and handoffs that a model has asked for, and that nothing has run yet."""
        self.pause_errors: tuple[type[Exception], ...] = ()
        """The exceptions by which a tool's body pauses the run, to be started again later."""

    def declare(self, *names: str, schema: Any = None) -> None:
        """Record that the crew has a tool with this name and these aliases."""
        parameters, defaults = parameters_in(schema), defaults_in(schema)
        self._recorder.declare("tool", *names, parameters=parameters, defaults=defaults)

    def knows(self, name: str) -> bool:
        """Return whether the crew has a tool of this name."""
        return any(m.kind == "tool" and m.answers_to(name) for m in list(self._recorder.members))

    def request(self, kind: Kind, key: object, **fields: Any) -> None:
        """Record a call or handoff that a model asked for. It counts as rejected until it runs."""
        self.requests.append(self._recorder.add(kind, key, **{"status": "rejected", **fields}))

    def waiting(self, agent: OpenSpan | None, kind: Kind | None = None) -> list[OpenSpan]:
        """List the requests of this agent's model that have not run yet."""
        return [s for s in list(self.requests) if s.parent is agent and kind in (None, s.kind)]

    def take(self, requests: Iterable[OpenSpan], **fields: Any) -> OpenSpan | None:
        """Mark the first of these requests that is still waiting as started, and return it."""
        if span := next(filter(self.withdraw, requests), None):
            started = {"status": "unfinished", "error": None, "start": self._recorder.now()}
            self._recorder.update(span, **started, **keeping_request(span, fields))
        return span

    def postpone_requests(self) -> None:
        """The run has paused, so the calls that are waiting have not been rejected yet."""
        for span in list(self.requests):
            self._recorder.update(span, status="unfinished", error=None)

    def withdraw(self, request: OpenSpan) -> bool:
        """Stop waiting for a request. Return False if a parallel call has already taken it."""
        try:
            self.requests.remove(request)
        except ValueError:
            return False
        return True

    def refuse_stray_stubs(self) -> None:
        """Raise if a stub names no tool, because a misspelt stub would let the real tool run."""
        tools = [member for member in self._recorder.members if member.kind == "tool"]
        for name in self.stubs if self.all_declared and not self.has_late_tools else ():
            if not any(tool.answers_to(name) for tool in tools):
                names = ", ".join(dict.fromkeys(f'"{tool.name}"' for tool in tools)) or "none"
                raise CannotStartCrew(
                    f'The stub "{name}" under `tools` names no tool. The crew has: {names}.'
                )

    def watch(self, body: Callable[..., Any], names: ToolNames | Callable[[Any], ToolNames]) -> Any:
        """Wrap a tool's body so that its calls are traced and can be stubbed.

        For a method, `names` is a function that reads the tool's names from `self`.
        """

        def begin(*args: Any, **kwargs: Any) -> tuple[ToolNames, dict[str, Any]]:
            arguments = arguments_by_name(body, args, kwargs, skip=callable(names))
            return names(args[0]) if callable(names) else names, arguments

        return self.watch_as(body, begin)

    def watch_as(
        self, body: Callable[..., Any], describe: DescribeCall, misfit: DescribeMisfit | None = None
    ) -> Any:
        """Wrap a tool's body whose parameters are not simply the arguments that the model gave.

        `misfit` is for a body that passes its arguments on to the user's function.
        """
        if is_watched(body):
            return body

        @contextlib.contextmanager
        def running(*args: Any, **kwargs: Any) -> Iterator[tuple[_BodyRun, dict[str, Any]]]:
            tool, arguments = describe(*args, **kwargs)
            why = describe_misfit(body, args, kwargs) or (misfit and misfit(*args, **kwargs))
            with self._running(tool, arguments, fits=not why) as run:
                if run.stub and why:  # The real tool would not have accepted this call.
                    raise TypeError(f"{tool[0]}: {why}")
                yield run, arguments

        def watched(*args: Any, **kwargs: Any) -> Any:
            with running(*args, **kwargs) as (run, arguments):
                run.result = run.stub(arguments) if run.stub else body(*args, **kwargs)
                if inspect.iscoroutine(run.result) and (span := self._recorder.current):
                    run.is_deferred = True
                    return self._await_result(span, run.result)
            return run.result

        async def watched_async(*args: Any, **kwargs: Any) -> Any:
            with running(*args, **kwargs) as (run, arguments):
                run.result = await (
                    asyncio.to_thread(run.stub, arguments) if run.stub else body(*args, **kwargs)
                )
            return run.result

        wrapper: Any = watched_async if inspect.iscoroutinefunction(body) else watched
        functools.update_wrapper(wrapper, body)
        wrapper._crewgate_watcher = wrapper
        return wrapper

    @contextlib.contextmanager
    def _running(
        self, names: ToolNames, arguments: dict[str, Any], *, fits: bool
    ) -> Iterator[_BodyRun]:
        recorder = self._recorder
        span = recorder.current
        requested = bool(span and span.kind == "tool" and self._is_call_of(span, names[0]))
        if span and requested and span.in_body:
            yield _BodyRun(stub=None)  # `run` calls `_run`, or `_run` calls `super()._run`.
            return
        before = recorder.position
        if not (span and requested):
            # If no model asked for this call, the user's own code made it.
            span = self._take_request(names, arguments) or recorder.add("tool", name=names[0])
            span.is_open = True
        run = _BodyRun(self.stub_for(names))
        executed = {"name": names[0], "input": self._executed_arguments(span, names, arguments)}
        recorder.update(span, runs=span.runs + 1, **keeping_request(span, executed))
        span.reported_error = None
        span.in_body = True
        try:
            with recorder.at(before if requested else span):
                yield run
        except self.pause_errors:
            recorder.update(span, status="unfinished", runs=span.runs - 1)
            self.requests.append(span)
            raise
        except asyncio.CancelledError:
            self._ran(span, run, "failed", error="it was cancelled, as by a timeout")
            raise
        except Exception as error:
            why = f"{type(error).__name__}: {error}"
            if isinstance(error, TypeError) and not fits:  # None of the tool's code has run.
                status = "failed" if span.runs > 1 else "rejected"
                recorder.update(
                    span, status=status, runs=span.runs - 1, error=why, end=recorder.now()
                )
            else:
                self._ran(span, run, "failed", error=why)
            raise
        else:
            if run.is_deferred:  # This stands until something awaits the coroutine.
                self._ran(span, run, "failed", error=_work_never_run(run.result))
            else:
                self._returned(span, run)
        finally:
            span.in_body = False
            # A span that a framework event opened is closed by another event.
            span.is_open = requested

    async def _await_result(self, span: OpenSpan, coroutine: Any) -> Any:
        """Await the coroutine that a plain function returned, and record it as that call's work."""
        run, before = _BodyRun(stub=None), (span.is_open, span.in_body)
        span.is_open = span.in_body = True
        self._recorder.update(span, status="unfinished", error=None, end=None)
        try:
            with self._recorder.at(span):
                run.result = await coroutine
        except (Exception, asyncio.CancelledError) as error:
            self._ran(span, run, "failed", error=f"{type(error).__name__}: {error}")
            raise
        finally:
            span.is_open, span.in_body = before
        self._returned(span, run)
        return run.result

    def _executed_arguments(
        self, span: OpenSpan, names: ToolNames, arguments: dict[str, Any]
    ) -> dict[str, Any]:
        """Return the body's arguments, plus any that the model sent under names that it lacks.

        Those are kept because a schema may rename an argument. One whose value did not reach the
        body was removed on the way, and is left out.
        """
        asked = span.fields.get("input")
        if not isinstance(asked, dict):
            return arguments
        tools = (m for m in list(self._recorder.members) if (m.kind, m.name) == ("tool", names[0]))
        own = {name for tool in tools for name in tool.parameters}
        arrived = list(to_jsonable(arguments).values())
        return {
            name: value
            for name, value in asked.items()
            if name not in own and (not own or any(loosely_equal(each, value) for each in arrived))
        } | arguments

    def _is_call_of(self, span: OpenSpan, tool: str) -> bool:
        """Return whether the span is a request for this tool.

        The names may differ: a framework may accept a name that is nearly right, or add a number to
        one of two tools with the same name.
        """
        return span.name == tool or not (span.in_body or self.knows(span.name))

    def _take_request(self, names: ToolNames, arguments: dict[str, Any]) -> OpenSpan | None:
        """Find the request that this call answers. Tools may run in any order and on any thread."""
        around, given = set(self._recorder.enclosing()), to_jsonable(arguments)
        named = [s for s in list(self.requests) if s.kind == "tool" and s.name in names]
        named.sort(
            key=lambda s: (not loosely_includes(given, s.fields["input"]), s.parent not in around)
        )
        span = self.take(named)
        turn = self._recorder.nearest("turn")
        if span and turn and span.id < turn.id:
            # It was asked for in an earlier turn, which paused. It runs in this one.
            asked = {name: span.fields[name] for name in ("name", "agent", "input")}
            return self._recorder.add("tool", **asked)
        return span

    def stub_for(self, names: ToolNames) -> ToolStub | None:
        """Return the suite's stub for the tool with these names, if it has one."""
        spellings = [
            m for m in list(self._recorder.members) if (m.kind, m.name) == ("tool", names[0])
        ]
        spellings.append(Member(kind="tool", name=names[0], aliases=names[1:]))
        fitting = (name for name in self.stubs if any(m.answers_to(name) for m in spellings))
        return self.stubs.get(next(fitting, ""))

    def _returned(self, span: OpenSpan, run: _BodyRun) -> None:
        readers = list(self.error_readers)
        if span.key is not None:  # A model asked for this call, and will be sent its result.
            readers.append(_work_never_run)
        returned = (read(run.result) for read in readers)
        error = span.reported_error or next(filter(None, returned), None)
        if (earlier := span.fields.get("error")) and span.runs > 1 and not error:
            note = f"{span.name} failed, and succeeded when it was run again: {earlier}"
            self._recorder.update(span, notes=[*span.fields.get("notes", ()), note])
        self._ran(span, run, "failed" if error else "ok", output=run.result, error=error)

    def _ran(self, span: OpenSpan, run: _BodyRun, status: str, **fields: Any) -> None:
        status = "stubbed" if run.stub else status
        self._recorder.update(span, status=status, end=self._recorder.now(), **fields)


def _returned_exception(result: Any) -> str | None:
    """Read the error of a tool that ends in `except Exception as error: return error`."""
    return f"{type(result).__name__}: {result}" if isinstance(result, Exception) else None


def _work_never_run(result: Any) -> str | None:
    """Say if a result is code that has yet to run, which a framework sends its model as text."""
    if inspect.isgenerator(result) or inspect.isasyncgen(result) or inspect.iscoroutine(result):
        return f"it returned a {type(result).__name__}, whose code nothing ran"
    fields = result.values() if isinstance(result, dict) else ()
    if any(map(inspect.iscoroutine, fields)):
        return "its result holds a coroutine that nothing awaited"
    return None


def keeping_request(span: OpenSpan, changes: dict[str, Any]) -> dict[str, Any]:
    """Add `requested` to a span's changes, if they overwrite what the model first asked for."""
    asked = span.fields.get("input")
    if "input" not in changes or span.fields.get("requested") is not None:
        return changes
    if span.kind == "handoff":
        receiver = changes.get("name", span.name)
        is_same = name_key(receiver) == name_key(span.name) and changes["input"] == asked
        requested: Any = {"to": span.name, "text": asked}
    else:
        is_same = not isinstance(asked, dict) or loosely_includes(
            to_jsonable(changes["input"]), asked
        )
        requested = asked
    return changes if is_same else {**changes, "requested": requested}


def is_watched(function: Any) -> bool:
    """Return whether `watch` made this function.

    The mark is compared by identity, because `functools.wraps` copies it to a user's wrapper.
    """
    return function is not None and getattr(function, "_crewgate_watcher", None) is function


def not_run_reason(arguments: Any) -> str:
    """Return the error that a request shows until it runs, or a better reason is known."""
    return NOT_RUN if isinstance(arguments, dict) else "malformed arguments"


def arguments_by_name(
    body: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any], *, skip: bool
) -> dict[str, Any]:
    """Return a call's arguments by parameter name. `skip` leaves out `self`."""
    try:
        parameters = inspect.signature(body).parameters.values()
    except (TypeError, ValueError):
        return dict(kwargs)
    positional = [p.name for p in parameters if p.kind <= p.POSITIONAL_OR_KEYWORD]
    return {**dict(list(zip(positional, args, strict=False))[skip:]), **kwargs}
