"""Records AutoGen's model calls and tool calls."""

from __future__ import annotations

import importlib
import pkgutil
from collections.abc import Iterator
from typing import Any

from ....trace.messages import Message, text_in, tool_call, tool_result
from ...handoffs import HandoffReceiver
from ...interception import (
    InterceptedCall,
    OnEnd,
    after_init,
    for_each_subclass,
    intercept,
    intercept_in_subclasses,
    require_attributes,
)
from ...tools import ToolNames
from ..base import Instrumentation
from .loader import stop_word

models: Any = importlib.import_module("autogen_core.models")
tools: Any = importlib.import_module("autogen_core.tools")
# AutoGen 0.7 has no public way to ask which agent a tool runs, which function a tool wraps, which
# model a client uses or where an agent may hand off. So this file reads `TaskRunnerTool`,
# `_task_runner`, `_func`, `_create_args` and `_handoffs`, which are defined here:
# https://github.com/microsoft/autogen/blob/main/python/packages/autogen-agentchat/src/autogen_agentchat/tools/_task_runner_tool.py
# https://github.com/microsoft/autogen/blob/main/python/packages/autogen-core/src/autogen_core/tools/_function_tool.py
# https://github.com/microsoft/autogen/blob/main/python/packages/autogen-ext/src/autogen_ext/models/openai/_openai_client.py
# https://github.com/microsoft/autogen/blob/main/python/packages/autogen-agentchat/src/autogen_agentchat/agents/_assistant_agent.py
TaskRunnerTool: Any = pkgutil.resolve_name(
    "autogen_agentchat.tools._task_runner_tool:TaskRunnerTool"
)


class AutoGenCallObserver:
    """Wraps AutoGen's model clients, tools and workbenches so that each call becomes a span."""

    def __init__(self, instrumentation: Instrumentation) -> None:
        self._instrumentation = instrumentation
        self._as_tools: dict[str, HandoffReceiver] = {}

    def install(self) -> None:
        recorder, asking = self._instrumentation.recorder, ("create", "create_stream")
        intercept_in_subclasses(
            recorder, models.ChatCompletionClient, asking, self._model, _is_result
        )
        require_attributes(tools.Workbench, "call_tool")
        for_each_subclass(tools.Workbench, self._watch_workbench)
        self._instrumentation.tools.error_readers.append(_error_in)
        after_init(recorder, tools.BaseTool, self._watch_tool)
        intercept(recorder, tools.BaseStreamTool, "run_json_stream", self._streaming_tool)
        intercept(recorder, TaskRunnerTool, "return_value_as_string", self._reply_as_text)

    def _reply_as_text(self, call: InterceptedCall) -> OnEnd:
        """A team's reply is empty if its caller is given only the word that stopped the team."""
        recorder, team = self._instrumentation.recorder, call.args[0]._task_runner.name

        def end(text: Any, error: BaseException | None) -> None:
            if not error and text.strip() == stop_word(call.get(1, "value")):
                handoffs = [s for s in recorder.spans if (s.kind, s.name) == ("handoff", team)]
                for handoff in handoffs[-1:]:
                    recorder.update(handoff, output="")

        return end

    def _model(self, call: InterceptedCall) -> OnEnd | None:
        handoff_tracker, here = (
            self._instrumentation.handoff_tracker,
            self._instrumentation.recorder.current,
        )
        # This client is wrapped by another, such as a cache, whose call is already recorded.
        if here and here.kind == "model":
            return None
        offered = [
            t["name"] if isinstance(t, dict) else t.name for t in call.kwargs.get("tools", ())
        ]
        receivers = {name: self._as_tools[name] for name in offered if name in self._as_tools}
        for name, handoff in getattr(here and here.key, "_handoffs", {}).items():
            receivers[name] = HandoffReceiver(handoff.target, final=True)
        # A workbench's tools are known only once they are offered to a model.
        for name in offered:
            if name not in receivers and not self._instrumentation.tools.knows(name):
                self._instrumentation.tools.declare(name)
        model = getattr(call.args[0], "_create_args", {}).get("model", "model")
        span = handoff_tracker.model_called(
            model, [m for each in call.get(1, "messages") for m in _read(each)], offered
        )

        def end(result: Any, error: BaseException | None) -> None:
            if error or not _is_result(result):
                return handoff_tracker.model_failed(
                    span, error or RuntimeError("the stream ended early")
                )
            tokens = result.usage.prompt_tokens, result.usage.completion_tokens
            return handoff_tracker.model_replied(span, _reply(result), tokens, receivers)

        return end

    def _watch_tool(self, tool: Any) -> None:
        function = getattr(getattr(tool, "_func", type(tool)), "__name__", "")
        if isinstance(tool, TaskRunnerTool):
            self._as_tools[tool.name] = HandoffReceiver(tool._task_runner.name, final=False)
            self._instrumentation.recorder.declare("agent", tool._task_runner.name)
        elif function != "_handoff_tool":
            names = (tool.name, function)
            self._instrumentation.tools.declare(*names, schema=tool.args_type())
            tool.run = self._instrumentation.tools.watch_as(
                tool.run, lambda args, *_, **__: (names, dict(args))
            )

    def _streaming_tool(self, call: InterceptedCall) -> None:
        """Report a call to a streaming tool, whose body is a generator and is not watched."""
        tool, tracker = call.args[0], self._instrumentation.tools
        if isinstance(tool, TaskRunnerTool):
            return
        tracker.take(s for s in list(tracker.requests) if s.kind == "tool" and s.name == tool.name)
        reason = f"`{tool.name}` is a streaming tool, whose result cannot be observed."
        self._instrumentation.recorder.blind_spot(
            "unobserved_tool", reason, hides=("tools",), only=("tool", tool.name)
        )

    def _watch_workbench(self, kind: Any) -> None:
        """Treat `call_tool` as the tool's body, for a workbench such as an MCP server's.

        A static workbench holds tool objects, which are already watched one by one.
        """
        if "call_tool" not in vars(kind) or issubclass(kind, tools.StaticWorkbench):
            return
        instrumentation = self._instrumentation
        after_init(
            instrumentation.recorder,
            kind,
            lambda _: setattr(instrumentation.tools, "has_late_tools", True),
        )
        body = instrumentation.tools.watch_as(kind.call_tool, _describe_call)

        async def call_tool(workbench: Any, name: str, *args: Any, **kwargs: Any) -> Any:
            result = await body(workbench, name, *args, **kwargs)
            if isinstance(result, tools.ToolResult):
                return result
            return tools.ToolResult(
                name=name, result=[tools.TextResultContent(content=str(result))]
            )

        kind.call_tool = call_tool


def _error_in(result: Any) -> str | None:
    """Read the failure that a workbench, or AutoGen's tool for running code, returned."""
    if isinstance(result, tools.ToolResult) and result.is_error:
        return f"It returned an error: {result.to_text()}"
    # The class is in `autogen_ext`, which a project need not have.
    if type(result).__name__ == "CodeExecutionResult" and not getattr(result, "success", True):
        return f"The code failed: {getattr(result, 'output', '')}"
    return None


def _describe_call(
    _: Any, name: str, arguments: Any = None, *args: Any, **kwargs: Any
) -> tuple[ToolNames, dict[str, Any]]:
    return (name,), dict(arguments or {})


def _read(message: Any) -> Iterator[Message]:
    if isinstance(message, models.FunctionExecutionResultMessage):
        yield from (tool_result(result.call_id, result.content) for result in message.content)
    elif isinstance(message, models.AssistantMessage):
        yield _reply(message)
    else:
        role = "system" if isinstance(message, models.SystemMessage) else "user"
        yield {"role": role, "content": text_in(message.content)}


def _reply(said: Any) -> Message:
    if isinstance(said.content, str):
        return {"role": "assistant", "content": said.content}
    calls = [tool_call(call.id, call.name, call.arguments) for call in said.content]
    return {"role": "assistant", "content": said.thought or "", "tool_calls": calls}


def _is_result(item: Any) -> bool:
    return isinstance(item, models.CreateResult)
