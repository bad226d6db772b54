"""Wraps the bodies of CrewAI's tools, and keeps track of the names that each tool goes by."""

from __future__ import annotations

import contextlib
import pkgutil
import sys
from collections.abc import Iterable
from typing import Any

from ....trace.names import name_key
from ...interception import InterceptedCall, OnEnd, after_init, intercept, require_attributes
from ...recorder import SpanRecorder
from ...tools import ToolNames, ToolTracker, arguments_by_name, is_watched

HANDOFF_TOOL = "crewai.tools.agent_tools.base_agent_tools:BaseAgentTool"

_METHODS = {"_run", "_arun", "run", "arun"}
_MCP_TOOLS = ("mcp_native_tool:MCPNativeTool", "mcp_tool_wrapper:MCPToolWrapper")


class ToolBodyWatcher:
    """Wraps the body of every CrewAI tool as it is built, so that it is traced and can be stubbed.

    Every supported version needs this, because its events do not say whether a body ran. The body
    is `func`, or the `_run` and `_arun` that subclasses define:
    https://github.com/crewAIInc/crewAI/blob/1.9.3/lib/crewai/src/crewai/tools/base_tool.py
    """

    def __init__(self, recorder: SpanRecorder, tools: ToolTracker) -> None:
        self._recorder, self.tools = recorder, tools
        self._declared: dict[str, str] = {}
        self._base = pkgutil.resolve_name("crewai.tools.base_tool:BaseTool")
        self._handoff = pkgutil.resolve_name(HANDOFF_TOOL)
        self._functions = (
            pkgutil.resolve_name("crewai.tools.base_tool:Tool"),
            pkgutil.resolve_name("crewai.tools.structured_tool:CrewStructuredTool"),
        )

    def install(self) -> None:
        require_attributes(self._base, "_run")
        for kind in (self._base, self._functions[1]):
            after_init(self._recorder, kind, self._watch)
        for name in _MCP_TOOLS:
            # MCP tools set their own names after `BaseTool.__init__` has run.
            with contextlib.suppress(ImportError):
                kind = pkgutil.resolve_name(f"crewai.tools.{name}")
                after_init(self._recorder, kind, self._watch)
                if hasattr(kind, "_execute_tool"):
                    intercept(self._recorder, kind, "_execute_tool", self._mcp_attempt)
        with contextlib.suppress(ImportError):
            failure = pkgutil.resolve_name("crewai.tools.tool_failure:ToolFailure")
            self.tools.error_readers.append(
                lambda result: result.as_agent_message() if isinstance(result, failure) else None
            )

    def _mcp_attempt(self, _: InterceptedCall) -> OnEnd:
        """Record an MCP server that cannot be reached, which `MCPToolWrapper` returns as a result.

        This is needed from 1.0 on:
        https://github.com/crewAIInc/crewAI/blob/1.9.3/lib/crewai/src/crewai/tools/mcp_tool_wrapper.py
        """
        span = self._recorder.nearest("tool")

        def end(_: Any, error: BaseException | None) -> None:
            if span and error:
                span.reported_error = f"{type(error).__name__}: {error}"

        return end

    def notice(self, tools: Iterable[Any] | None) -> None:
        """Wrap any of these tools that has been renamed or copied since it was built."""
        for tool in tools or ():
            if name_key(tool.name) not in self._declared:
                self._watch(tool)

    def own_name(self, given: str) -> str:
        """Return the user's name for the tool that the model knows by the `given` name."""
        return self._declared.get(name_key(given), given)

    def _watch(self, tool: Any) -> None:
        if isinstance(tool, self._functions):
            self._watch_function(tool)
        elif not isinstance(tool, self._handoff):
            self._watch_class(tool)

    def _watch_function(self, tool: Any) -> None:
        # A copied tool still has the original's wrapper, which would report the original's name.
        body = tool.func.__wrapped__ if is_watched(tool.func) else tool.func
        if isinstance(getattr(body, "__self__", None), self._base):
            return
        alias = getattr(body, "__name__", "")

        def describe(*args: Any, **kwargs: Any) -> tuple[ToolNames, dict[str, Any]]:
            return (tool.name, alias), arguments_by_name(body, args, kwargs, skip=False)

        self._declare(tool, (tool.name, alias))
        vars(tool)["func"] = self.tools.watch_as(body, describe)

    def _watch_class(self, tool: Any) -> None:
        self._declare(tool, _names(tool))
        for kind in type(tool).__mro__:
            for name in _METHODS & vars(kind).keys() if kind is not self._base else ():
                setattr(kind, name, self._watched(vars(kind)[name], _names(tool)))

    def _watched(self, method: Any, names: ToolNames) -> Any:
        """Wrap a method. A static or class method is attributed to the first tool of its class."""
        if isinstance(method, staticmethod):
            return staticmethod(self.tools.watch(method.__func__, names))
        if isinstance(method, classmethod):
            return classmethod(self.tools.watch(method.__func__, lambda _: names))
        return self.tools.watch(method, _names)

    def _declare(self, tool: Any, names: ToolNames) -> None:
        """Declare a tool, with the name that the model sees: at most 64 ASCII characters."""
        utilities = sys.modules.get("crewai.utilities.string_utils")  # Missing before 0.114.
        given = getattr(utilities, "sanitize_tool_name", str)(names[0])
        self._declared[name_key(given)] = self._declared[name_key(names[0])] = names[0]
        spelt_otherwise = name_key(given) != name_key(names[0])
        self.tools.declare(*names, given if spelt_otherwise else "", schema=tool.args_schema)


def _names(tool: Any) -> ToolNames:
    """Return a tool's name and its alias.

    An MCP tool's name starts with its server's. From 1.0, the name without that prefix is in the
    private `_original_tool_name`:
    https://github.com/crewAIInc/crewAI/blob/1.9.3/lib/crewai/src/crewai/tools/mcp_native_tool.py
    """
    on_server = getattr(tool, "_original_tool_name", None)
    return tool.name, on_server or type(tool).__name__
