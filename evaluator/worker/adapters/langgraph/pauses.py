"""Detects that a graph has paused, and resumes it from the case's `answers`.

A graph pauses when a node or a tool calls `interrupt()`, or at a breakpoint that was set with
`interrupt_before` or `interrupt_after`. Either way the call returns as if the graph had finished.
"""

from __future__ import annotations

import json
import pkgutil
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ...jsonable import to_jsonable
from ...pauses import is_approval, next_answer
from ..base import Instrumentation

Command: Any = pkgutil.resolve_name("langgraph.types:Command")
ensure_config: Any = pkgutil.resolve_name("langchain_core.runnables:ensure_config")
GraphInterrupt: Any = pkgutil.resolve_name("langgraph.errors:GraphInterrupt")

_LONGEST_QUESTION = 200


@dataclass(frozen=True)
class Resumption:
    """The input with which to call a paused graph again. For a breakpoint it is None."""

    input: Any


class GraphPauses:
    """Keeps track of the threads that are paused, each until a call resumes it."""

    def __init__(self, instrumentation: Instrumentation) -> None:
        self._recorder, self._tools = instrumentation.recorder, instrumentation.tools
        self._waiting_for: dict[str, str] = {}

    def interrupted(self, config: Any, error: Any) -> None:
        """Record the pause behind a `GraphInterrupt`, unless it only passes on a breakpoint."""
        for interrupt in error.args[0] if error.args else ():
            question = json.dumps(to_jsonable(interrupt.value), ensure_ascii=False)
            if len(question) > _LONGEST_QUESTION:
                # Redaction recognises a secret that was cut short by the ellipsis after it.
                question = question[:_LONGEST_QUESTION] + "…"
            self._pause(config, f"a person, who was asked {question}")

    def at_breakpoint(self, loop: Any) -> bool:
        """Record the breakpoint, if any, at which a loop was interrupted.

        Returns False if it follows the graph's last step, since nothing is then left to wait for.
        """
        if loop.status == "interrupt_before":
            nodes = ", ".join(sorted({task.name for task in loop.tasks.values()}))
            self._pause(loop.config, f"approval before {nodes}")
        elif loop.status == "interrupt_after":
            if not _has_next_step(loop):
                return False
            self._pause(loop.config, f"approval after {' or '.join(loop.interrupt_after)}")
        return True

    def _pause(self, config: Any, waiting_for: str) -> None:
        thread = thread_of(config)
        self._recorder.paused(thread, self._waiting_for.setdefault(thread, waiting_for))
        self._tools.postpone_requests()

    def resumed(self, thread: str) -> None:
        if self._waiting_for.pop(thread, None):
            self._recorder.resumed(thread)

    def answer(self, config: Any, state: Any) -> Resumption | None:
        """Return how to resume the thread, or None if it is not paused or has to stay so."""
        if not (waiting_for := self._waiting_for.get(thread_of(config))):
            return None
        interrupts = state.get("__interrupt__") if isinstance(state, Mapping) else None
        if not interrupts:
            approval = next_answer(f"The graph waits for {waiting_for}.")
            return Resumption(None) if approval is not None and is_approval(approval) else None
        answers = ((each, next_answer(each.value)) for each in interrupts)
        given = {
            each.id: _resume_value(each.value, text) for each, text in answers if text is not None
        }
        return Resumption(Command(resume=given)) if given else None


def is_resumption(graph_input: Any) -> bool:
    return graph_input is None or isinstance(graph_input, Command)


def thread_of(*configs: Any) -> str:
    """Name the thread that the first of these configs gives, or else the one that is inherited."""
    settings = ((config or {}).get("configurable") or {} for config in (*configs, ensure_config()))
    return f"thread {next((each['thread_id'] for each in settings if 'thread_id' in each), None)}"


def _has_next_step(loop: Any) -> bool:
    """Return whether the step that just ended wrote to a channel that starts a node or a `Send`."""
    starters = {*loop.trigger_to_nodes, "__pregel_tasks"}
    return loop.updated_channels is None or not starters.isdisjoint(loop.updated_channels)


def _resume_value(question: Any, answer: str) -> Any:
    """Convert an answer to what `interrupt()` is to return.

    LangChain's `HumanInTheLoopMiddleware` takes a decision for each tool call that it asks about.
    """
    decoded = _decoded(answer)
    if not isinstance(question, Mapping) or isinstance(decoded, (dict, list)):
        return decoded
    decision = {"type": "approve" if is_approval(answer) else "reject"}
    if question.keys() >= {"action_requests", "review_configs"}:
        return {"decisions": [decision for _ in question["action_requests"]]}
    return decision if question.get("type") == "tool_approval" else decoded


def _decoded(answer: str) -> Any:
    try:
        return json.loads(answer) if answer.startswith(("{", "[", "true", "false")) else answer
    except ValueError:
        return answer
