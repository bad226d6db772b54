"""Traces CrewAI's crews, tasks, agents, flows and guardrails."""

from __future__ import annotations

import sys
from typing import Any

from ....trace import Kind, Status
from ..base import Instrumentation
from .calls import ToolCallListener
from .flow_inputs import FlowInputs
from .members import MemberRecorder, is_internal, task_name
from .routers import unheard_label


class LifecycleListener:
    """Opens and closes the spans of CrewAI's crews, tasks, agents, flows and guardrails."""

    def __init__(
        self, instrumentation: Instrumentation, members: MemberRecorder, calls: ToolCallListener
    ) -> None:
        self._recorder, self._tools = instrumentation.recorder, instrumentation.tools
        self._members, self._calls = members, calls
        self._flow_inputs = FlowInputs()

    def _close(self, kind: Kind, key: object, status: Status = "ok", **fields: Any) -> None:
        """Close a span, and any spans inside it that an exception left open."""
        if span := self._recorder.nearest(kind, key):
            while (inner := self._recorder.current) and inner is not span:
                if inner.kind in ("tool", "handoff"):
                    self._calls.settle(inner, error=fields.get("error"))
                elif inner.kind == "guardrail":  # Some releases send no event when one raises.
                    self._recorder.close(inner, "failed", error=fields.get("error"), broke=True)
                else:
                    self._recorder.close(inner, "failed", error=fields.get("error"))
            self._calls.give_up(span)
            self._recorder.close(span, status, **fields)

    # Crews and tasks

    def on_crew_kickoff_started(self, crew: Any, event: Any) -> None:
        self._recorder.open("crew", id(crew), name=event.crew_name or "crew", input=event.inputs)
        self._members.declare_crew(crew, event.inputs or {})
        self._tools.refuse_stray_stubs()

    def on_crew_kickoff_completed(self, crew: Any, event: Any) -> None:
        self._close("crew", id(crew), output=_raw(event.output))

    def on_crew_kickoff_failed(self, crew: Any, event: Any) -> None:
        self._close("crew", id(crew), "failed", error=event.error)

    def on_task_started(self, task: Any, event: Any) -> None:
        self._members.fingerprint_task(task)
        self._recorder.open(
            "task",
            id(task),
            name=task_name(task),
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
        self._tools.refuse_stray_stubs()

    def on_lite_agent_execution_completed(self, agent: Any, event: Any) -> None:
        self._close("agent", id(agent), output=event.output)

    def on_lite_agent_execution_error(self, agent: Any, event: Any) -> None:
        self._close("agent", id(agent), "failed", error=event.error)

    def _open_agent(self, agent: Any, key: object, prompt: Any) -> None:
        role = str(agent.role).strip()
        self._members.declare_agent(agent, role)
        self._members.fingerprint_agent(agent)
        span = self._recorder.open("agent", key, name=role, agent=role, input=prompt)
        if (handoff := span.parent) and handoff.kind == "handoff":
            self._recorder.update(handoff, name=role, runs=handoff.runs + 1)

    # Flows

    def on_flow_started(self, flow: Any, event: Any) -> None:
        if not is_internal(flow):
            given = self._flow_inputs.at_start(flow, event.inputs)
            self._recorder.open("flow", id(flow), name=event.flow_name, input=given)
            # No supported version has a public list of a flow's steps:
            # https://github.com/crewAIInc/crewAI/blob/1.9.3/lib/crewai/src/crewai/flow/flow.py
            for step in getattr(flow, "_methods", ()):
                self._recorder.declare("step", str(step))

    def on_flow_finished(self, flow: Any, event: Any) -> None:
        self._close("flow", id(flow), output=_raw(event.result))
        if not is_internal(flow):
            self._recorder.resumed(str(getattr(flow, "flow_id", "")))

    def on_flow_failed(self, flow: Any, event: Any) -> None:
        self._close("flow", id(flow), "failed", error=str(event.error))

    def on_flow_paused(self, flow: Any, event: Any) -> None:
        """A step asked for human feedback from a provider that answers later."""
        self._recorder.paused(str(event.flow_id), f"feedback on {event.method_name}")
        self._close("flow", id(flow), "unfinished")

    def on_method_execution_paused(self, flow: Any, event: Any) -> None:
        self._close("step", (id(flow), event.method_name), "unfinished")

    def on_method_execution_started(self, flow: Any, event: Any) -> None:
        if not is_internal(flow):
            name, trigger = event.method_name, self._trigger()
            self._recorder.open("step", (id(flow), name), name=name, parallel_group=trigger)

    def _trigger(self) -> int | None:
        """Return the id of the step that set off the one now starting, or else of its flow.

        CrewAI starts a step's listeners together, each in a copy of that step's context.
        """
        span, flow = self._recorder.position, self._recorder.current
        while span and span is not flow and span.parent is not flow:
            span = span.parent
        return span.id if span else None

    def on_method_execution_finished(self, flow: Any, event: Any) -> None:
        self._close("step", (id(flow), event.method_name), output=_raw(event.result))
        if not is_internal(flow) and (
            label := unheard_label(flow, event.method_name, event.result)
        ):
            self._recorder.notice(
                "stalled_flow",
                f'The router {event.method_name} returned "{label}", and no step listens for that.',
            )

    def on_method_execution_failed(self, flow: Any, event: Any) -> None:
        self._close("step", (id(flow), event.method_name), "failed", error=str(event.error))
        if not is_internal(flow):
            self._flow_inputs.crashed(flow)

    # Guardrails and knowledge

    def on_llm_guardrail_started(self, _: Any, event: Any) -> None:
        checked = self._recorder.current
        self._recorder.open(
            "guardrail",
            name=getattr(event, "guardrail_name", None) or "guardrail",
            agent=checked and checked.fields.get("agent"),
            input={"attempt": event.retry_count + 1},
        )

    def on_llm_guardrail_completed(self, _: Any, event: Any) -> None:
        status: Status = "ok" if event.success else "failed"
        self._close("guardrail", None, status, error=event.error, broke=_guardrail_broke(event))

    def on_knowledge_search_query_completed(self, _: Any, event: Any) -> None:
        # The search is announced before the agent's span opens, so the role comes from the event.
        role = getattr(event, "agent_role", None) or getattr(event.agent, "role", "")
        span = self._recorder.open(
            "retrieval", name="knowledge", agent=role.strip(), input=event.query
        )
        self._recorder.close(span, output=event.retrieved_knowledge)


def _raw(output: Any) -> Any:
    return getattr(output, "raw", output)


def _guardrail_broke(event: Any) -> bool:
    """Tell a guardrail that failed from one that refused, which CrewAI reports alike.

    `LLMGuardrail` catches its own exception and refuses with a fixed opening:
    https://github.com/crewAIInc/crewAI/blob/main/lib/crewai/src/crewai/tasks/llm_guardrail.py
    For any other guardrail, the event is sent while its exception is being handled.
    """
    raised, error = sys.exc_info()[1], str(event.error or "")
    is_raising = raised is not None and error == f"{type(raised).__name__}: {raised}"
    return is_raising or error.startswith("Error while validating the task output")
