"""Marks a tool call as failed when its MCP server reports an error.

An MCP server reports a failed tool inside a normal response, by setting `isError`. Most frameworks
pass the text on to the model as if it were a result. They all use the official `mcp` client, so
the flag is read there: https://modelcontextprotocol.io/specification/2025-06-18/server/tools
"""

from __future__ import annotations

from typing import Any

from .handoffs import status_and_error
from .importing import when_imported
from .interception import InterceptedCall, OnEnd, intercept
from .recorder import SpanRecorder


def watch_mcp_errors(recorder: SpanRecorder) -> None:
    """Read the outcome of every MCP tool call, once the project imports the MCP client."""

    def begin(_: InterceptedCall) -> OnEnd | None:
        span = recorder.nearest("tool")
        if not (span and span.in_body):
            return None

        def end(result: Any, error: BaseException | None) -> None:
            # If the client tries again, the last attempt decides.
            span.reported_error = status_and_error(error)[1] or _error_in(result)

        return end

    def install(module: Any) -> None:
        with recorder.reporting_faults():
            intercept(recorder, module.ClientSession, "call_tool", begin)

    when_imported("mcp.client.session", install)


def _error_in(result: Any) -> str | None:
    # The field is `isError` in mcp 1, and `is_error` in mcp 2.
    if not (getattr(result, "isError", False) or getattr(result, "is_error", False)):
        return None
    text = " ".join(block.text for block in result.content if hasattr(block, "text"))
    return f"The MCP server reported an error: {text}"
