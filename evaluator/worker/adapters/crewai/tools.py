"""Tool calls and handoffs, from the model's request to the body that ran.

CrewAI's events say what was asked for, not what ran: a cache hit, an unknown coworker and a real
call all look alike, and some refusals have no event at all. So a span starts, as rejected, when
the model asks for it, and only a body or a receiver that we saw running makes it anything better.
"""

from __future__ import annotations

import contextlib
import functools
import pkgutil
from collections.abc import Callable
from typing import Any

from ....trace import Kind, Status
from ....trace.names import name_key
from ...plain import plain
from ...recorder import Live, Recorder
from ...taps import after_init
from ...tools import Names, Tools
from .requests import native_requests, parse_arguments, text_requests

_HANDOFFS = {name_key("Delegate work to coworker"), name_key("Ask question to coworker")}


class ToolCalls:
    def __init__(self, recorder: Recorder, tools: Tools) -> None:
        self._recorder, self.tools = recorder, tools
        self._declared: dict[str, str] = {}
        self._asked_for: list[Live] = []

    # What was asked for

    def expect(self, reply: Any, *, native: bool, reads_text: bool) -> None:
        """Record the calls in a model's reply, none of which has run yet."""
        agent = self._recorder.current
        self._asked_for[:] = [span for span in self._asked_for if span.parent is not agent]
        text = reply if isinstance(reply, str) else ""
        for request in (*native_requests(reply if native else None), *text_requests(text)):
            kind, key, fields = self._describe(request.name, request.arguments)
            # Where tools are called natively, an action in text is never run.
            claimed = request.claimed or (bool(text) and not reads_text)
            status = "claimed" if claimed else "rejected"
            error = "it was only written as text" if claimed else _why_not(request.arguments)
            self._asked_for.append(
                self._recorder.add(kind, key, status=status, error=error, **fields)
            )

    def start(self, name: str, arguments: Any) -> None:
        self.settle_abandoned()
        kind, key, fields = self._describe(name, parse_arguments(plain(arguments)))
        if span := self._take_request(key, fields):
            now = self._recorder.now()
            self._recorder.update(span, status="unfinished", start=now, error=None, **fields)
            self._recorder.enter(span)
        else:
            self._recorder.open(kind, key, **fields)

    def _take_request(self, key: str, fields: dict[str, Any]) -> Live | None:
        agent = self._recorder.nearest("agent")
        waiting = [span for span in list(self._asked_for) if span.parent is agent]
        exact = [s for s in waiting if s.key == key and fields.items() <= s.fields.items()]
        alike = [span for span in waiting if span.key == key]
        for span in exact + alike:
            try:
                self._asked_for.remove(span)
            except ValueError:  # A parallel call took it first.
                continue
            return span
        return None

    def _describe(self, name: str, arguments: Any) -> tuple[Kind, str, dict[str, Any]]:
        name = self._declared.get(name_key(name), name)
        if name_key(name) not in _HANDOFFS:
            return "tool", name_key(name), {"name": name, "input": arguments}
        if not isinstance(arguments, dict):
            return "handoff", name_key(name), {"name": "", "input": str(arguments)}
        receiver = arguments.get("coworker") or arguments.get("co_worker") or ""
        parts = (arguments.get(part) for part in ("task", "question", "context"))
        sent = "\n\n".join(str(part) for part in parts if part)
        return "handoff", name_key(name), {"name": " ".join(str(receiver).split()), "input": sent}

    # How it ended

    def finish(self, name: str, **outcome: Any) -> None:
        span = self._recorder.current
        key = name_key(self._declared.get(name_key(name), name))
        # A failure can be announced twice: as an error, then as finished.
        if span and span.kind in ("tool", "handoff") and span.key == key and not span.in_body:
            self.settle(span, **outcome)

    def settle_abandoned(self) -> None:
        """Older versions retry a failed call with no event for the failure."""
        span = self._recorder.current
        if span and span.kind in ("tool", "handoff") and not span.in_body:
            self.settle(span)

    def settle(
        self, span: Live, *, output: Any = None, error: str | None = None, from_cache: bool = False
    ) -> None:
        status: Status
        if span.runs and span.kind == "handoff":
            receiver = [inner for inner in self._recorder.spans if inner.parent is span]
            ended = next(inner for inner in reversed(receiver) if inner.kind == "agent").fields
            status, error = "ok" if ended.get("status") == "ok" else "failed", ended.get("error")
        elif span.runs:
            status, error = span.fields.get("status", "unfinished"), span.fields.get("error")
        elif error is None and (from_cache or self._repeats(span, plain(output))):
            status = "cached"
        else:
            status, error = "rejected", error or str(output or "the framework did not run it")
        self._recorder.close(span, status, output=output, error=error)

    def _repeats(self, span: Live, output: Any) -> bool:
        """Native calls never set `from_cache`: a hit is an earlier run's output, given again."""
        return any(
            earlier.key == span.key and earlier.runs and earlier.fields.get("output") == output
            for earlier in self._recorder.spans
        )

    # Seeing the bodies

    def install(self) -> None:
        base = pkgutil.resolve_name("crewai.tools.base_tool:BaseTool")
        function_tool = pkgutil.resolve_name("crewai.tools.base_tool:Tool")
        structured = pkgutil.resolve_name("crewai.tools.structured_tool:CrewStructuredTool")
        handoff = pkgutil.resolve_name("crewai.tools.agent_tools.base_agent_tools:BaseAgentTool")

        def watch_tool(tool: Any) -> None:
            if isinstance(tool, handoff):
                return
            if isinstance(tool, function_tool):
                watch_function(tool)
                return
            self._declare(_names(tool))
            for kind in type(tool).__mro__:
                for method in {"_run", "_arun", "run", "arun"} & vars(kind).keys():
                    if kind is not base:
                        setattr(kind, method, self._watched(vars(kind)[method], _names(tool)))

        def watch_function(tool: Any) -> None:
            if not isinstance(getattr(tool.func, "__self__", None), base):
                names = (tool.name, getattr(tool.func, "__name__", ""))
                self._declare(names)
                vars(tool)["func"] = self.tools.watch(tool.func, names)

        after_init(base, watch_tool)
        after_init(structured, watch_function)
        for name in ("mcp_native_tool:MCPNativeTool", "mcp_tool_wrapper:MCPToolWrapper"):
            with contextlib.suppress(ImportError):  # They learn their own names last of all.
                after_init(pkgutil.resolve_name(f"crewai.tools.{name}"), watch_tool)
        handoff._execute = self._delivering(handoff._execute)

    def _watched(self, method: Any, names: Names) -> Any:
        """A method with no `self` cannot say whose it is, and is taken for the first tool's."""
        if isinstance(method, staticmethod):
            return staticmethod(self.tools.watch(method.__func__, names))
        if isinstance(method, classmethod):
            return classmethod(self.tools.watch(method.__func__, lambda _: names))
        return self.tools.watch(method, _names)

    def _declare(self, names: Names) -> None:
        """Learn the name that the model is given, which is cut to ASCII and to 64 characters."""
        utilities = pkgutil.resolve_name("crewai.utilities.string_utils")
        given = getattr(utilities, "sanitize_tool_name", str)(names[0])
        self._declared[name_key(given)] = self._declared[name_key(names[0])] = names[0]
        spelt_otherwise = name_key(given) != name_key(names[0])
        self._recorder.declare("tool", *names, given if spelt_otherwise else "")

    def _delivering(self, execute: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(execute)
        def delivering(tool: Any, *args: Any, **kwargs: Any) -> Any:
            span = self._recorder.current
            if not span or span.kind != "handoff":
                return execute(tool, *args, **kwargs)
            self._recorder.update(span, offered=[agent.role.strip() for agent in tool.agents])
            span.in_body = True
            try:
                return execute(tool, *args, **kwargs)
            finally:
                span.in_body = False

        return delivering


def _names(tool: Any) -> Names:
    """An MCP tool's name gets its server's as a prefix, so its own name is an alias."""
    on_server = getattr(tool, "_original_tool_name", None)
    return tool.name, on_server or type(tool).__name__


def _why_not(arguments: Any) -> str:
    return "the framework did not run it" if isinstance(arguments, dict) else "malformed arguments"
