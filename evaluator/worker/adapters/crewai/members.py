"""Records what a crew is made of: the names that checks may use, and hashes of its prompts."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ...recorder import SpanRecorder
from .inputs import filled, template
from .tools import ToolBodyWatcher

# CrewAI runs agents and memory as flows of its own, which are not part of the user's route.
_INTERNAL_FLOWS = ("crewai.agents.", "crewai.memory.", "crewai.experimental.agent_executor")
_PROMPT = ("goal", "backstory", "system_template")
_MODEL = ("model", "temperature", "top_p", "max_tokens", "reasoning_effort")


class MemberRecorder:
    """Records a crew's agents, tools and guardrails, and fingerprints their definitions."""

    def __init__(self, recorder: SpanRecorder, bodies: ToolBodyWatcher) -> None:
        self._recorder, self._bodies = recorder, bodies

    def declare_crew(self, crew: Any, inputs: Mapping[str, Any]) -> None:
        """Record a crew's members. CrewAI has not yet filled the inputs into their roles."""
        agents = [*crew.agents, crew.manager_agent, *(task.agent for task in crew.tasks)]
        for agent in {id(agent): agent for agent in agents if agent}.values():
            role = filled(template(agent, "role"), inputs) if inputs else agent.role
            self.declare_agent(agent, role.strip())
        if getattr(crew.process, "value", None) == "hierarchical" and not crew.manager_agent:
            self._recorder.declare("agent", "Crew Manager")
        for task in crew.tasks:
            self._bodies.notice(task.tools)
            if task.guardrail or getattr(task, "guardrails", None):
                self._recorder.declare("guardrail", task_name(task))

    def declare_agent(self, agent: Any, role: str) -> None:
        self._recorder.declare("agent", role, template(agent, "role"))
        self._bodies.notice(agent.tools)
        self._bodies.tools.has_late_tools |= bool(getattr(agent, "mcps", None))
        if getattr(agent, "guardrail", None):
            self._recorder.declare("guardrail", role)

    def fingerprint_agent(self, agent: Any) -> None:
        aspects = {
            "prompt": [template(agent, field) for field in _PROMPT],
            "tools": sorted(
                [tool.name, tool.description, *getattr(tool.args_schema, "model_fields", ())]
                for tool in agent.tools or ()
            ),
            "right to delegate": bool(getattr(agent, "allow_delegation", False)),
            "model": [getattr(getattr(agent, "llm", None), name, None) for name in _MODEL],
        }
        for aspect, value in aspects.items():
            self._recorder.fingerprint(f"{template(agent, 'role')}'s {aspect}", value)

    def fingerprint_task(self, task: Any) -> None:
        text = [template(task, "description"), template(task, "expected_output")]
        self._recorder.fingerprint(f"the text of {_task_label(task)}", text)
        # Unless it is given, `context` is a marker that stands for every earlier task.
        context = task.context if isinstance(task.context, list) else None
        wiring = [
            task.agent and template(task.agent, "role"),
            context and [_task_label(earlier) for earlier in context],
        ]
        self._recorder.fingerprint(f"the agent or context of {_task_label(task)}", wiring)


def is_internal(flow: Any) -> bool:
    """Return whether a flow belongs to CrewAI's own implementation."""
    return any(kind.__module__.startswith(_INTERNAL_FLOWS) for kind in type(flow).__mro__)


def task_name(task: Any) -> str:
    """Return the name that a task has in the trace: its own name, or else its description."""
    return " ".join(str(task.name or task.description).split())


def _task_label(task: Any) -> str:
    """Identify an unnamed task by its agent, so that editing its text does not change its label."""
    if task.name and task.name != task.description:
        return f"task {task.name}"
    return f"{template(task.agent, 'role')}'s task" if task.agent else "the manager's task"
