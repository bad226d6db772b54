"""Records the Agents SDK's tool calls and guardrails."""

from __future__ import annotations

import functools
import inspect
import sys
from typing import Any

from ....trace.messages import tool_call
from ...errors import CannotStartCrew
from ...handoffs import status_and_error
from ...interception import InterceptedCall, OnEnd, intercept
from ...tools import ToolNames, arguments_by_name
from ..base import Instrumentation
from .loader import sdk

_GUARDRAILS = ("InputGuardrail", "OutputGuardrail", "ToolInputGuardrail", "ToolOutputGuardrail")


def watch_tools(instrumentation: Instrumentation) -> None:
    """Replace `function_tool`, so that it wraps each tool's function before it decorates it.

    Wrapping inside the decorator means that a call whose arguments are refused is not seen to run.
    """
    decorate = sdk.function_tool

    @functools.wraps(decorate)
    def watching(func: Any = None, **options: Any) -> Any:
        if func is None:
            return functools.partial(watching, **options)
        if not inspect.isroutine(func):
            return decorate(func, **options)

        def describe(*args: Any, **kwargs: Any) -> tuple[ToolNames, dict[str, Any]]:
            given = arguments_by_name(func, args, kwargs, skip=False).items()
            own = {name: v for name, v in given if not isinstance(v, sdk.RunContextWrapper)}
            return (tool.name, func.__name__), own

        tool = decorate(instrumentation.tools.watch_as(func, describe), **options)
        tool._crewgate_watched = True
        instrumentation.tools.declare(tool.name, func.__name__, schema=tool.params_json_schema)
        return tool

    for module in filter(
        None, map(sys.modules.get, ("agents", "agents.tool", "agents.decorators"))
    ):
        for name in [name for name, value in vars(module).items() if value is decorate]:
            setattr(module, name, watching)


def watch_offered_tool(instrumentation: Instrumentation, tool: Any) -> None:
    """Watch a tool that was not built with `function_tool`, such as an MCP server's."""
    # Declare it again, since it may have been renamed after it was built.
    schema = getattr(tool, "params_json_schema", None)
    instrumentation.tools.declare(tool.name, getattr(tool, "trace_name", ""), schema=schema)
    if getattr(tool, "_crewgate_watched", False):
        return
    if not isinstance(tool, sdk.FunctionTool):
        if instrumentation.tools.stub_for((tool.name,)):
            instrumentation.kickoffs.abort(
                CannotStartCrew(f'"{tool.name}" is not a function tool, so no stub can replace it.')
            )
        return
    # In openai-agents 0.28, `on_invoke_tool` may turn errors into text for the model. The real
    # body, whose errors we must see, is then its `_invoke_tool_impl`:
    # https://github.com/openai/openai-agents-python/blob/main/src/agents/tool.py
    wrapped = hasattr(tool.on_invoke_tool, "_invoke_tool_impl")
    owner, name = (
        (tool.on_invoke_tool, "_invoke_tool_impl") if wrapped else (tool, "on_invoke_tool")
    )
    invoke = getattr(owner, name)

    @functools.wraps(invoke)
    async def body(context: Any, text: str) -> Any:
        return await invoke(context, text)

    def describe(_: Any, text: str) -> tuple[ToolNames, dict[str, Any]]:
        arguments = tool_call(None, tool.name, text)["arguments"]
        return (tool.name,), arguments if isinstance(arguments, dict) else {}

    setattr(owner, name, instrumentation.tools.watch_as(body, describe))
    tool._crewgate_watched = True


def watch_guardrails(instrumentation: Instrumentation) -> None:
    """Record each run of a guardrail as a span, which fails if the guardrail trips."""
    recorder = instrumentation.recorder

    def run(call: InterceptedCall) -> OnEnd:
        span = recorder.open("guardrail", name=call.args[0].get_name())

        def end(result: Any, error: BaseException | None) -> None:
            verdict = getattr(result, "output", result)
            behaviour = getattr(verdict, "behavior", {}).get("type")
            final = getattr(verdict, "tripwire_triggered", False) or behaviour == "raise_exception"
            info = getattr(verdict, "output_info", None)
            status, why = status_and_error(error)
            broke = isinstance(error, Exception)
            if final or behaviour == "reject_content":
                status, why = "failed", f"{span.name} tripped" + (f": {info}" if info else ".")
            recorder.close(span, status, error=why, output=info, final=bool(final), broke=broke)

        return end

    for name in _GUARDRAILS:
        intercept(recorder, getattr(sdk, name), "run", run)
