"""CrewAI's events, as spans.

Handlers on CrewAI's bus run on a thread pool and finish out of order, and its parent ids go wrong
after a model error. So we tap `emit` itself, which runs in the thread that did the work.
"""

from __future__ import annotations

import functools
import pkgutil
from collections.abc import Mapping
from typing import Any

from ....trace import Kind, Status
from ...plain import plain
from ...recorder import Live, Recorder
from .models import TokenTaps, lend_variables, read_usage
from .tools import ToolCalls

# Agents and memory are built on flows of their own, which are no part of the user's route.
_INTERNAL_FLOWS = ("crewai.agents.", "crewai.memory.", "crewai.experimental.agent_executor")
_FORCED_ANSWER = "MUST give your absolute best final answer"


class Listener:
    """Each `on_` method handles the event of that type."""

    def __init__(self, recorder: Recorder, calls: ToolCalls) -> None:
        self._recorder, self._calls = recorder, calls
        self._tokens = TokenTaps(recorder)

    def install(self) -> None:
        lend_variables()
        self._tokens.install()
        bus: Any = type(pkgutil.resolve_name("crewai.events.event_bus:crewai_event_bus"))
        emit = bus.emit

        @functools.wraps(emit)
        def tapped(instance: Any, source: Any, event: Any) -> Any:
            if handler := getattr(self, f"on_{getattr(event, 'type', '')}", None):
                with self._recorder.guarded():
                    handler(source, event)
            return emit(instance, source, event)

        bus.emit = tapped

    def _close(self, kind: Kind, key: object, status: Status = "ok", **fields: Any) -> None:
        """Close a span, and whatever an exception left open inside it."""
        if span := self._recorder.nearest(kind, key):
            while (inner := self._recorder.current) and inner is not span:
                if inner.kind in ("tool", "handoff"):
                    self._calls.settle(inner, error=fields.get("error"))
                else:
                    self._recorder.close(inner, "failed", error=fields.get("error"))
            self._recorder.close(span, status, **fields)

    # Crews and tasks

    def on_crew_kickoff_started(self, crew: Any, event: Any) -> None:
        self._recorder.open("crew", id(crew), name=event.crew_name or "crew", input=event.inputs)
        for agent in filter(None, [*crew.agents, crew.manager_agent]):
            self._declare(agent)
        if getattr(crew.process, "value", None) == "hierarchical" and not crew.manager_agent:
            self._recorder.declare("agent", "Crew Manager")
        if not any(getattr(agent, "mcps", None) for agent in crew.agents):  # Those connect later.
            self._calls.tools.refuse_stray_stubs()
        for task in crew.tasks:
            if task.agent:
                self._declare(task.agent)
            if task.guardrail or getattr(task, "guardrails", None):
                self._recorder.declare("guardrail", _task_name(task))

    def on_crew_kickoff_completed(self, crew: Any, event: Any) -> None:
        self._close("crew", id(crew), output=_raw(event.output))

    def on_crew_kickoff_failed(self, crew: Any, event: Any) -> None:
        self._close("crew", id(crew), "failed", error=event.error)

    def on_task_started(self, task: Any, event: Any) -> None:
        text = [_template(task, "description"), _template(task, "expected_output")]
        self._recorder.fingerprint(f"the text of {_task_label(task)}", text)
        self._recorder.open(
            "task",
            id(task),
            name=_task_name(task),
            agent=task.agent and task.agent.role.strip(),
            input={"description": task.description, "expected_output": task.expected_output},
        )

    def on_task_completed(self, task: Any, event: Any) -> None:
        self._close("task", id(task), output=_raw(event.output))

    def on_task_failed(self, task: Any, event: Any) -> None:
        self._close("task", id(task), "failed", error=event.error)

    # Agents

    def on_agent_execution_started(self, _: Any, event: Any) -> None:
        key = (id(event.agent), id(event.task))
        # Older versions retry a failed agent without closing the failed attempt.
        self._close("agent", key, "failed", error="it was retried")
        self._open_agent(event.agent, key, event.task_prompt)

    def on_agent_execution_completed(self, _: Any, event: Any) -> None:
        self._close("agent", (id(event.agent), id(event.task)), output=event.output)

    def on_agent_execution_error(self, _: Any, event: Any) -> None:
        self._close("agent", (id(event.agent), id(event.task)), "failed", error=event.error)

    def on_lite_agent_execution_started(self, agent: Any, event: Any) -> None:
        self._open_agent(agent, id(agent), event.messages)

    def on_lite_agent_execution_completed(self, agent: Any, event: Any) -> None:
        self._close("agent", id(agent), output=event.output)

    def on_lite_agent_execution_error(self, agent: Any, event: Any) -> None:
        self._close("agent", id(agent), "failed", error=event.error)

    def _open_agent(self, agent: Any, key: object, prompt: Any) -> None:
        role = self._declare(agent)
        for aspect, value in _make_up(agent).items():
            self._recorder.fingerprint(f"{_template(agent, 'role')}'s {aspect}", value)
        span = self._recorder.open("agent", key, name=role, agent=role, input=prompt)
        if (handoff := span.parent) and handoff.kind == "handoff":
            self._recorder.update(handoff, name=role, runs=handoff.runs + 1)

    def _declare(self, agent: Any) -> str:
        role = str(agent.role).strip()
        self._recorder.declare("agent", role, _template(agent, "role"))
        if getattr(agent, "guardrail", None):
            self._recorder.declare("guardrail", role)
        return role

    # Models

    def on_llm_call_started(self, llm: Any, event: Any) -> None:
        self._calls.settle_abandoned()
        self._tokens.watch(llm)
        messages = _messages(event.messages)
        model = getattr(event, "model", None) or getattr(llm, "model", "")
        current = self._recorder.current
        if current and current.kind == "model":  # It retries, as when a parameter is refused.
            self._recorder.close(current, "failed")
        span = self._recorder.open("model", name=model, input=messages)
        agent = self._recorder.nearest("agent")
        if agent and span.parent is agent and _FORCED_ANSWER in str(messages[-1:]):
            note = f"{agent.name} reached max_iter and was forced to give a final answer."
            self._recorder.update(agent, notes=[note])

    def on_llm_call_completed(self, _: Any, event: Any) -> None:
        if span := self._model_call():
            reply = plain(event.response)
            counts = getattr(event, "usage", None) or span.fields.get("usage")
            self._recorder.close(span, output=reply, usage=read_usage(counts))
            if span.parent and span.parent.kind == "agent":
                self._calls.expect(
                    reply,
                    native=getattr(event.call_type, "value", "") != "llm_call",
                    reads_text="Action Input:" in str(span.fields["input"][:2]),
                )

    def on_llm_call_failed(self, _: Any, event: Any) -> None:
        self._recorder.close(self._model_call(), "failed", error=event.error)

    def _model_call(self) -> Live | None:
        """A failure is announced twice, and the second must not close anything else."""
        current = self._recorder.current
        return current if current and current.kind == "model" else None

    # Tools and handoffs

    def on_tool_usage_started(self, _: Any, event: Any) -> None:
        self._calls.start(event.tool_name, event.tool_args)

    def on_tool_usage_finished(self, _: Any, event: Any) -> None:
        self._calls.finish(event.tool_name, output=event.output, from_cache=event.from_cache)

    def on_tool_usage_error(self, _: Any, event: Any) -> None:
        self._calls.finish(event.tool_name, error=str(event.error))

    # Flows

    def on_flow_started(self, flow: Any, event: Any) -> None:
        if _is_users(flow):
            self._recorder.open("flow", id(flow), name=event.flow_name, input=event.inputs)
            for step in getattr(flow, "_methods", ()):
                self._recorder.declare("step", str(step))

    def on_flow_finished(self, flow: Any, event: Any) -> None:
        self._close("flow", id(flow), output=_raw(event.result))

    def on_flow_failed(self, flow: Any, event: Any) -> None:
        self._close("flow", id(flow), "failed", error=str(event.error))

    def on_method_execution_started(self, flow: Any, event: Any) -> None:
        if _is_users(flow):
            self._recorder.open("step", (id(flow), event.method_name), name=event.method_name)

    def on_method_execution_finished(self, flow: Any, event: Any) -> None:
        self._close("step", (id(flow), event.method_name), output=_raw(event.result))

    def on_method_execution_failed(self, flow: Any, event: Any) -> None:
        self._close("step", (id(flow), event.method_name), "failed", error=str(event.error))

    # Guardrails and knowledge

    def on_llm_guardrail_started(self, _: Any, event: Any) -> None:
        guarded = self._recorder.current
        self._recorder.open(
            "guardrail",
            name=getattr(event, "guardrail_name", None) or "guardrail",
            agent=guarded and guarded.fields.get("agent"),
            input={"attempt": event.retry_count + 1},
        )

    def on_llm_guardrail_completed(self, _: Any, event: Any) -> None:
        self._close("guardrail", None, "ok" if event.success else "failed", error=event.error)

    def on_knowledge_search_query_completed(self, _: Any, event: Any) -> None:
        # It is announced just before the agent starts, so the event has to name the agent.
        role = getattr(event, "agent_role", None) or getattr(event.agent, "role", "")
        span = self._recorder.open(
            "retrieval", name="knowledge", agent=role.strip(), input=event.query
        )
        self._recorder.close(span, output=event.retrieved_knowledge)


def _is_users(flow: Any) -> bool:
    return not any(kind.__module__.startswith(_INTERNAL_FLOWS) for kind in type(flow).__mro__)


def _task_name(task: Any) -> str:
    return " ".join(str(task.name or task.description).split())


def _task_label(task: Any) -> str:
    """A task with no name is known by its agent, so that an edit to its text is seen as one."""
    if task.name and task.name != task.description:
        return f"task {task.name}"
    return f"{_template(task.agent, 'role')}'s task" if task.agent else "the manager's task"


def _template(owner: Any, field: str) -> str:
    """As the user wrote it, before the inputs were filled in."""
    return str(getattr(owner, f"_original_{field}", None) or getattr(owner, field, "")).strip()


def _make_up(agent: Any) -> dict[str, Any]:
    llm = getattr(agent, "llm", None)
    settings = ("model", "temperature", "top_p", "max_tokens", "reasoning_effort")
    return {
        "prompt": [_template(agent, field) for field in ("goal", "backstory", "system_template")],
        "tools": sorted(
            [tool.name, tool.description, *getattr(tool.args_schema, "model_fields", ())]
            for tool in agent.tools or ()
        ),
        "model": [getattr(llm, name, None) for name in settings],
    }


def _raw(output: Any) -> Any:
    return getattr(output, "raw", output)


def _messages(messages: Any) -> list[dict[str, Any]]:
    if isinstance(messages, str):
        return [{"role": "user", "content": messages}]
    return [dict(message) for message in plain(messages or []) if isinstance(message, Mapping)]
