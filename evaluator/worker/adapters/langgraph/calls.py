"""Records LangChain's model calls, through its callbacks, and its tool calls."""

from __future__ import annotations

import functools
import inspect
import pkgutil
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from ....trace.messages import Message, mappings, read_messages, text_in, tool_call
from ...interception import InterceptedCall, OnEnd, after_init, intercept, require_attributes
from ...recorder import OpenSpan, SpanRecorder
from ...signatures import describe_misfit
from ...tools import ToolNames, ToolTracker, arguments_by_name, is_watched
from ..base import Instrumentation
from .nodes import NodeObserver
from .pauses import Command, GraphInterrupt

BaseTool: Any = pkgutil.resolve_name("langchain_core.tools:BaseTool")
ParentCommand: Any = pkgutil.resolve_name("langgraph.errors:ParentCommand")
StructuredTool: Any = pkgutil.resolve_name("langchain_core.tools:StructuredTool")
ToolMessage: Any = pkgutil.resolve_name("langchain_core.messages:ToolMessage")
Handler: Any = pkgutil.resolve_name("langchain_core.callbacks:BaseCallbackHandler")
_to_openai: Any = pkgutil.resolve_name("langchain_core.messages:convert_to_openai_messages")


def watch_models(instrumentation: Instrumentation, nodes: NodeObserver) -> None:
    """Register a callback handler that LangChain adds to every model call."""
    require_attributes(
        Handler, *(name for name in vars(_ModelCallbackHandler) if name.startswith("on_"))
    )
    register = pkgutil.resolve_name("langchain_core.tracers.context:register_configure_hook")
    # As the context variable's default value, the handler is present on every thread.
    listener = _ModelCallbackHandler(instrumentation, nodes)
    register(ContextVar("crewgate_handler", default=listener), inheritable=True)


@dataclass(frozen=True)
class _ModelCall:
    """A model call that awaits its reply."""

    span: OpenSpan
    schemas: set[str]
    """The names that the model was offered as tools, and that no tool object has."""
    wants_structure: bool
    """Whether a call to one of those is only the model's way to give a structured answer."""


class _ModelCallbackHandler(Handler):  # type: ignore[misc]
    """A LangChain callback handler that records model calls and each graph's final state."""

    # Run the callbacks on the thread, and in the context, that made the call.
    run_inline = True

    def __init__(self, instrumentation: Instrumentation, nodes: NodeObserver) -> None:
        self._instrumentation, self._nodes = instrumentation, nodes
        self._models: dict[Any, _ModelCall] = {}
        self._graphs: dict[Any, Any] = {}

    def on_chain_start(self, *_: Any, run_id: Any, **__: Any) -> None:
        if (run := self._nodes.run_here) and run not in self._graphs.values():
            self._graphs[run_id] = run

    def on_chain_end(self, outputs: Any, *, run_id: Any, **_: Any) -> None:
        if run := self._graphs.pop(run_id, None):
            run.state = outputs

    def on_chat_model_start(self, _: Any, messages: Any, **details: Any) -> None:
        with self._instrumentation.recorder.reporting_faults():
            self._ask([each for message in messages[0] for each in _read(message)], **details)

    def on_llm_start(self, _: Any, prompts: Any, **details: Any) -> None:
        with self._instrumentation.recorder.reporting_faults():
            self._ask(read_messages(prompts[0]), **details)

    def _ask(self, messages: list[Message], *, run_id: Any, **details: Any) -> None:
        offers = mappings((details.get("invocation_params") or {}).get("tools"))
        tools = [str(offer.get("function", offer).get("name")) for offer in offers]
        model = (details.get("metadata") or {}).get("ls_model_name") or "model"
        structured = "ls_structured_output_format" in (details.get("options") or {})
        run = self._nodes.run_here
        self._models[run_id] = _ModelCall(
            span=self._instrumentation.handoff_tracker.model_called(model, messages, tools),
            schemas={name for name in tools if not self._instrumentation.tools.knows(name)},
            wants_structure=structured or bool(run and run.is_agent),
        )

    def on_llm_end(self, response: Any, *, run_id: Any, **_: Any) -> None:
        with self._instrumentation.recorder.reporting_faults():
            asked = self._models.pop(run_id)
            generation = response.generations[0][0]
            message = getattr(generation, "message", None)
            counts = getattr(message, "usage_metadata", None) or {}
            tokens = counts.get("input_tokens", 0), counts.get("output_tokens", 0)
            calls = _calls(message)
            made_up = [c for c in calls if asked.wants_structure and c["name"] in asked.schemas]
            text = generation.text or "\n".join(str(call["arguments"]) for call in made_up)
            real = [call for call in calls if call not in made_up]
            reply = {"role": "assistant", "content": text, "tool_calls": real}
            self._instrumentation.handoff_tracker.model_replied(asked.span, reply, tokens)
            self._leave_to_the_node(asked)

    def _leave_to_the_node(self, asked: _ModelCall) -> None:
        """A node that binds a bare schema acts on the call itself, so nothing has rejected it."""
        tools = self._instrumentation.tools
        requests = tools.waiting(asked.span.parent, "tool")
        for request in (each for each in requests if each.name in asked.schemas):
            tools.take([request], end=self._instrumentation.recorder.now())

    def on_llm_error(self, error: BaseException, *, run_id: Any, **_: Any) -> None:
        with self._instrumentation.recorder.reporting_faults():
            self._instrumentation.handoff_tracker.model_failed(self._models.pop(run_id).span, error)


def _read(message: Any) -> list[Message]:
    try:
        return read_messages(_to_openai([message]))
    # The message holds a kind of block that only its own provider understands.
    except (ValueError, TypeError):
        return [{"role": message.type, "content": text_in(message.content)}]


def _calls(message: Any) -> list[dict[str, Any]]:
    asked = [*getattr(message, "tool_calls", ()), *getattr(message, "invalid_tool_calls", ())]
    return [tool_call(call["id"], call["name"], call["args"]) for call in asked]


def watch_tools(instrumentation: Instrumentation, nodes: NodeObserver) -> None:
    """Wrap the body of every LangChain tool, so that its calls are recorded and can be stubbed.

    The bodies are `_run` and `_arun`, the methods that tools override in langchain-core 1.x:
    https://github.com/langchain-ai/langchain/blob/master/libs/core/langchain_core/tools/base.py
    """

    def watch(tool: Any) -> None:
        if _has_no_body(tool):
            return
        instrumentation.tools.declare(*_names(tool), schema=tool.args_schema)
        _watch_functions(instrumentation.tools, tool)
        for kind in type(tool).__mro__:
            for name in {"_run", "_arun"} & vars(kind).keys() if kind is not BaseTool else ():
                body = instrumentation.tools.watch_as(vars(kind)[name], _describe, _misfit)
                setattr(kind, name, body)

    def run(call: InterceptedCall) -> OnEnd | None:
        tool = call.args[0]
        # It may have been renamed since it was built.
        instrumentation.tools.declare(*_names(tool), schema=tool.args_schema)
        _watch_functions(instrumentation.tools, tool)
        if tool.response_format != "content" and instrumentation.tools.stub_for(_names(tool)):
            tool.response_format = "content"  # A stub has no artifact to return.
        recorder = instrumentation.recorder
        count, requests = len(recorder.spans), list(instrumentation.tools.requests)

        def end(result: Any, error: BaseException | None) -> None:
            nodes.expect_jump(result)
            _record_injected(recorder, call, [*requests, *recorder.spans[count:]])
            if _is_jump(result) or isinstance(error, ParentCommand):
                _record_jump(recorder, tool.name, [*requests, *recorder.spans[count:]])

        return end

    require_attributes(BaseTool, "_run", "_arun")
    instrumentation.tools.error_readers.append(_error_in)
    instrumentation.tools.pause_errors += (GraphInterrupt,)
    after_init(instrumentation.recorder, BaseTool, watch)
    for name in ("run", "arun"):
        intercept(instrumentation.recorder, BaseTool, name, run)


def _watch_functions(tools: ToolTracker, tool: Any) -> None:
    """Wrap the functions behind a `@tool`, which a node may call as `pay.func(900)`."""
    for name in ("func", "coroutine"):
        if inspect.isroutine(function := _own_function(tool, name)):
            describe = functools.partial(_describe_function_call, tool, function)
            vars(tool)[name] = tools.watch_as(function, describe)


def _own_function(tool: Any, name: str) -> Any:
    """Return a tool's function without our wrapper, which in a copy has the original's name."""
    function: Any = vars(tool).get(name)
    return function.__wrapped__ if is_watched(function) else function


def _describe_function_call(
    tool: Any, function: Any, /, *args: Any, **kwargs: Any
) -> tuple[ToolNames, dict[str, Any]]:
    return _describe(tool, **arguments_by_name(function, args, kwargs, skip=False))


def _error_in(result: Any) -> str | None:
    """Read the error that a tool returned as a message, by itself or in a `Command`'s update."""
    update = result.update if isinstance(result, Command) else None
    sent = update.get("messages") if isinstance(update, dict) else result
    for message in sent if isinstance(sent, list) else [sent]:
        if isinstance(message, ToolMessage) and message.status == "error":
            return f"It returned an error: {text_in(message.content)}"
    return None


def _record_injected(recorder: SpanRecorder, call: InterceptedCall, spans: list[OpenSpan]) -> None:
    """Keep, for bans to read, the texts that LangGraph gave a tool beside the model's arguments."""
    given, call_id = call.get(1, "tool_input"), call.kwargs.get("tool_call_id")
    for span in (span for span in spans if call_id and span.key == call_id):
        asked = span.fields.get("input")
        if isinstance(given, dict) and isinstance(asked, dict):
            texts = {k: v for k, v in given.items() if k not in asked and isinstance(v, str)}
            recorder.update(span, also_sent=[texts] if texts else [])


def _record_jump(recorder: SpanRecorder, tool: str, spans: list[OpenSpan]) -> None:
    """A tool's `Command` is neither a result nor a failure, and it holds the whole state."""
    for span in spans:
        if span.kind == "tool" and span.name == tool and span.runs:
            recorder.update(span, output=None)
            if str(span.fields.get("error")).startswith(ParentCommand.__name__):
                recorder.update(span, status="ok", error=None)


def _has_no_body(tool: Any) -> bool:
    """Return whether LangChain made this tool up, only to ask a model for a structured answer."""
    return type(tool) is StructuredTool and not (tool.func or tool.coroutine)


def _is_jump(result: Any) -> bool:
    return isinstance(result, Command) and bool(result.goto)


def _names(tool: Any) -> ToolNames:
    function = getattr(tool, "func", None) or getattr(tool, "coroutine", None) or type(tool)
    return tool.name, getattr(function, "__name__", "")


def _describe(tool: Any, /, *args: Any, **kwargs: Any) -> tuple[ToolNames, dict[str, Any]]:
    """Return a tool's names and the model's arguments, without those that LangGraph injects."""
    schema = tool.tool_call_schema
    known = schema.get("properties", {}) if isinstance(schema, dict) else _fields(schema)
    given = {**dict(zip(known, args, strict=False)), **kwargs}
    return _names(tool), {name: value for name, value in given.items() if name in known}


def _misfit(tool: Any, /, *args: Any, **kwargs: Any) -> str | None:
    """Say why the function of a `@tool` cannot take the arguments that its schema let through."""
    function = _own_function(tool, "func") or _own_function(tool, "coroutine")
    given = {name: value for name, value in kwargs.items() if name not in ("config", "run_manager")}
    is_langchains = type(tool).__module__.startswith("langchain_core.")
    return describe_misfit(function, args, given, partial=True) if is_langchains else None


def _fields(schema: Any) -> Any:
    return schema.model_fields if hasattr(schema, "model_fields") else schema.__fields__
