"""Makes the events that an old CrewAI does not emit, by wrapping the methods that do the work.

Several of the methods are private. Their names and arguments are the same from 0.100 until the
release that made each wrapper unnecessary. The source is at
https://github.com/crewAIInc/crewAI/tree/0.102.0/src/crewai.
"""

from __future__ import annotations

import contextlib
import functools
import inspect
import pkgutil
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

EventHandler = Callable[[Any, Any], None]
"""Receives the object that an event comes from, and the event."""

_agent_at_work: ContextVar[Any] = ContextVar("crewgate_agent_at_work", default=None)


@dataclass
class _MethodCall:
    """One call of a wrapped method."""

    bound: inspect.BoundArguments
    result: Any = None
    """What the method returned, once it has."""

    def __getitem__(self, parameter: str) -> Any:
        return self.bound.arguments[parameter]


_Observer = Callable[[_MethodCall], Iterator[None]]
"""A generator that yields once, while the method runs. The method's exception is raised there."""


def _observed(function: Callable[..., Any], observer: _Observer) -> Callable[..., Any]:
    signature, around = inspect.signature(function), contextlib.contextmanager(observer)

    def begin(*args: Any, **kwargs: Any) -> _MethodCall:
        bound = signature.bind(*args, **kwargs)
        bound.apply_defaults()
        return _MethodCall(bound)

    def plain(*args: Any, **kwargs: Any) -> Any:
        with around(call := begin(*args, **kwargs)):
            call.result = function(*call.bound.args, **call.bound.kwargs)
        return call.result

    async def awaited(*args: Any, **kwargs: Any) -> Any:
        with around(call := begin(*args, **kwargs)):
            call.result = await function(*call.bound.args, **call.bound.kwargs)
        return call.result

    wrapper = awaited if inspect.iscoroutinefunction(function) else plain
    return functools.update_wrapper(wrapper, function)


def _observe(path: str, observer: _Observer) -> None:
    """Wrap the method at a path such as `crewai:Crew.kickoff`."""
    owner, _, name = path.rpartition(".")
    setattr(pkgutil.resolve_name(owner), name, _observed(pkgutil.resolve_name(path), observer))


class MethodEvents:
    """Wraps CrewAI's methods, so that each call sends the events of a current release."""

    def __init__(self, handle: EventHandler) -> None:
        self._handle = handle

    def _emit(self, source: Any, kind: str, **fields: Any) -> None:
        self._handle(source, SimpleNamespace(type=kind, **fields))

    @contextlib.contextmanager
    def _on_error(self, source: Any, kind: str, **fields: Any) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._emit(source, kind, error=f"{type(error).__name__}: {error}", **fields)
            raise

    # Crews, tasks and agents

    def announce_crews(self) -> None:
        # `kickoff` calls this once, as soon as its callbacks have settled the inputs.
        _observe("crewai:Crew._set_tasks_callbacks", self._crew_start)
        _observe("crewai:Crew.kickoff", self._crew_end)
        _observe("crewai:Task._execute_core", self._task)
        _observe("crewai.agents.crew_agent_executor:CrewAgentExecutor.invoke", self._agent)

    def _crew_start(self, call: _MethodCall) -> Iterator[None]:
        crew = call["self"]
        self._emit(crew, "crew_kickoff_started", crew_name=crew.name, inputs=crew._inputs)
        yield

    def _crew_end(self, call: _MethodCall) -> Iterator[None]:
        with self._on_error(call["self"], "crew_kickoff_failed"):
            yield
        self._emit(call["self"], "crew_kickoff_completed", output=call.result)

    def _task(self, call: _MethodCall) -> Iterator[None]:
        task = call["self"]
        task.agent = call["agent"] or task.agent  # This is also the method's own first step.
        self._emit(task, "task_started", task=task, context=call["context"])
        with self._on_error(task, "task_failed", task=task):
            yield
        self._emit(task, "task_completed", task=task, output=call.result)

    def _agent(self, call: _MethodCall) -> Iterator[None]:
        agent, task = call["self"].agent, call["self"].task
        prompt = call["inputs"]["input"]
        self._emit(agent, "agent_execution_started", agent=agent, task=task, task_prompt=prompt)
        with self._on_error(agent, "agent_execution_error", agent=agent, task=task):
            yield
        output = call.result["output"]
        self._emit(agent, "agent_execution_completed", agent=agent, task=task, output=output)

    # Flows

    def announce_flows(self) -> None:
        _observe("crewai.flow.flow:Flow.kickoff_async", self._flow)
        _observe("crewai.flow.flow:Flow._execute_method", self._step)

    def _flow(self, call: _MethodCall) -> Iterator[None]:
        flow = call["self"]
        self._emit(flow, "flow_started", flow_name=type(flow).__name__, inputs=call["inputs"])
        with self._on_error(flow, "flow_failed"):
            yield
        self._emit(flow, "flow_finished", result=call.result)

    def _step(self, call: _MethodCall) -> Iterator[None]:
        flow, name = call["self"], call["method_name"]
        self._emit(flow, "method_execution_started", method_name=name)
        with self._on_error(flow, "method_execution_failed", method_name=name):
            yield
        self._emit(flow, "method_execution_finished", method_name=name, result=call.result)

    # Models

    def announce_model_calls(self) -> None:
        _observe("crewai.llm:LLM.call", self._model_call)

    def _model_call(self, call: _MethodCall) -> Iterator[None]:
        llm = call["self"]
        self._emit(llm, "llm_call_started", messages=call["messages"], tools=call["tools"])
        with self._on_error(llm, "llm_call_failed"):
            yield
        text_reply = SimpleNamespace(value="llm_call")
        self._emit(llm, "llm_call_completed", response=call.result, call_type=text_reply)

    # Tools

    def announce_tools(self) -> None:
        usage = "crewai.tools.tool_usage:ToolUsage"
        _observe(f"{usage}._use", self._tool)
        _observe(f"{usage}.on_tool_error", self._tool_error)
        _observe("crewai.llm:LLM.call", self._available_functions)

    def _tool(self, call: _MethodCall) -> Iterator[None]:
        usage, name, arguments = call["self"], call["tool"].name, call["calling"].arguments
        if usage._check_tool_repeated_usage(calling=call["calling"]):
            yield  # CrewAI refuses the same call twice in a row, and announces nothing.
            return
        cache = usage.tools_handler and usage.tools_handler.cache
        cached = bool(cache) and cache.read(tool=name, input=arguments) is not None
        self._emit(usage, "tool_usage_started", tool_name=name, tool_args=arguments or {})
        yield
        self._emit(
            usage, "tool_usage_finished", tool_name=name, output=call.result, from_cache=cached
        )

    def _tool_error(self, call: _MethodCall) -> Iterator[None]:
        self._emit(call["self"], "tool_usage_error", tool_name=call["tool"].name, error=call["e"])
        yield

    def _available_functions(self, call: _MethodCall) -> Iterator[None]:
        """Wrap the plain functions that `LLM.call` may run for the model."""
        if functions := call["available_functions"]:
            call.bound.arguments["available_functions"] = {
                name: functools.partial(self._run_function, call["self"], name, function)
                for name, function in functions.items()
            }
        yield

    def _run_function(self, llm: Any, name: str, function: Any, /, **arguments: Any) -> Any:
        self._emit(llm, "tool_usage_started", tool_name=name, tool_args=arguments)
        with self._on_error(llm, "tool_usage_error", tool_name=name):
            output = function(**arguments)
        self._emit(llm, "tool_usage_finished", tool_name=name, output=output, from_cache=False)
        return output

    # Guardrails

    def announce_guardrails(self) -> None:
        _observe("crewai:Task._execute_core", self._guarded_task)
        with contextlib.suppress(ImportError, AttributeError):  # Agents got guardrails in 0.130.
            _observe("crewai.lite_agent:LiteAgent._execute_core", self._guarded_agent)

    def _guarded_task(self, call: _MethodCall) -> Iterator[None]:
        self._wrap_guardrail(call["self"], "retry_count")
        yield

    def _guarded_agent(self, call: _MethodCall) -> Iterator[None]:
        self._wrap_guardrail(call["self"], "_guardrail_retry_count")
        yield

    def _wrap_guardrail(self, owner: Any, counter: str) -> None:
        # Once a guardrail could be given as text, the function to call moved to `_guardrail`.
        attribute = "_guardrail" if hasattr(owner, "_guardrail") else "guardrail"
        if not (guardrail := getattr(owner, attribute, None)):
            return
        # A retry, or a copy of the task, finds the wrapper from the previous time.
        guardrail = getattr(guardrail, "_crewgate_guardrail", guardrail)

        @functools.wraps(guardrail, updated=())
        def announcing(output: Any) -> Any:
            self._emit(owner, "llm_guardrail_started", retry_count=getattr(owner, counter))
            with self._on_error(owner, "llm_guardrail_completed", success=False, result=None):
                success, detail = guardrail(output)
            result, error = (detail, None) if success else (None, detail)
            self._emit(
                owner, "llm_guardrail_completed", success=success, result=result, error=error
            )
            return success, detail

        vars(announcing)["_crewgate_guardrail"] = guardrail
        setattr(owner, attribute, announcing)

    # Knowledge

    def announce_knowledge_searches(self) -> None:
        _observe("crewai:Agent.execute_task", self._agent_preparing)
        _observe("crewai.knowledge.knowledge:Knowledge.query", self._knowledge_search)

    def _agent_preparing(self, call: _MethodCall) -> Iterator[None]:
        """Remember the agent, because its knowledge is searched before its span opens."""
        token = _agent_at_work.set(call["self"])
        try:
            yield
        finally:
            _agent_at_work.reset(token)

    def _knowledge_search(self, call: _MethodCall) -> Iterator[None]:
        yield
        self._emit(
            call["self"],
            "knowledge_search_query_completed",
            agent=_agent_at_work.get(),
            query="\n".join(call["query"]),
            retrieved_knowledge="\n".join(found["context"] for found in call.result),
        )
