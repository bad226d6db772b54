"""Model clients, and the bodies of tools."""

from __future__ import annotations

import importlib
import pkgutil
from collections.abc import Iterator
from typing import Any

from ....trace.messages import Message, text_in, tool_call, tool_result
from ...taps import Call, End, after_init, each_subclass, insist_on, tap_subclasses
from ...teamwork import Receiver
from ...tools import Names
from ..base import Rig

models: Any = importlib.import_module("autogen_core.models")
tools: Any = importlib.import_module("autogen_core.tools")
RunsAnAgent: Any = pkgutil.resolve_name("autogen_agentchat.tools._task_runner_tool:TaskRunnerTool")


class Calls:
    def __init__(self, rig: Rig) -> None:
        self._rig = rig
        self._as_tools: dict[str, Receiver] = {}

    def install(self) -> None:
        recorder, asking = self._rig.recorder, ("create", "create_stream")
        tap_subclasses(recorder, models.ChatCompletionClient, asking, self._model, _is_result)
        insist_on(tools.Workbench, "call_tool")
        each_subclass(tools.Workbench, self._watch_workbench)
        after_init(recorder, tools.BaseTool, self._watch_tool)

    def _model(self, call: Call) -> End | None:
        teamwork, here = self._rig.teamwork, self._rig.recorder.current
        if here and here.kind == "model":  # A cache, say, around the real client.
            return None
        offered = [
            t["name"] if isinstance(t, dict) else t.name for t in call.kwargs.get("tools", ())
        ]
        receivers = {name: self._as_tools[name] for name in offered if name in self._as_tools}
        for name, handoff in getattr(here and here.key, "_handoffs", {}).items():
            receivers[name] = Receiver(handoff.target, final=True)
        for name in offered:  # A workbench names its tools only now.
            if name not in receivers and not self._rig.tools.knows(name):
                self._rig.tools.declare(name)
        model = getattr(call.args[0], "_create_args", {}).get("model", "model")
        span = teamwork.ask(
            model, [m for each in call.get(1, "messages") for m in _read(each)], offered
        )

        def end(result: Any, error: BaseException | None) -> None:
            if error or not _is_result(result):
                return teamwork.unanswered(span, error or RuntimeError("the stream ended early"))
            tokens = result.usage.prompt_tokens, result.usage.completion_tokens
            return teamwork.answered(span, _reply(result), tokens, receivers)

        return end

    def _watch_tool(self, tool: Any) -> None:
        function = getattr(getattr(tool, "_func", type(tool)), "__name__", "")
        if isinstance(tool, RunsAnAgent):
            self._as_tools[tool.name] = Receiver(tool._task_runner.name, final=False)
            self._rig.recorder.declare("agent", tool._task_runner.name)
        elif function != "_handoff_tool":
            names = (tool.name, function)
            self._rig.tools.declare(*names)
            tool.run = self._rig.tools.watch_as(
                tool.run, lambda args, *_, **__: (names, dict(args))
            )

    def _watch_workbench(self, kind: Any) -> None:
        """One that holds tool objects needs no watching. An MCP server's is the tool's body."""
        if "call_tool" not in vars(kind) or issubclass(kind, tools.StaticWorkbench):
            return
        rig = self._rig
        after_init(rig.recorder, kind, lambda _: setattr(rig.tools, "connects_later", True))
        body = rig.tools.watch_as(kind.call_tool, _describe_call)

        async def call_tool(workbench: Any, name: str, *args: Any, **kwargs: Any) -> Any:
            result = await body(workbench, name, *args, **kwargs)
            if isinstance(result, tools.ToolResult):
                return result
            return tools.ToolResult(
                name=name, result=[tools.TextResultContent(content=str(result))]
            )

        kind.call_tool = call_tool


def _describe_call(
    _: Any, name: str, arguments: Any = None, *args: Any, **kwargs: Any
) -> tuple[Names, dict[str, Any]]:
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
