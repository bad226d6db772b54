"""Starts an agent of the OpenAI Agents SDK, and reads its answer."""

from __future__ import annotations

import importlib
from typing import Any

from ...answer import EntryResult, LoadedEntry, output_text, run_to_completion
from ...arguments import CaseInputs, message_from
from ...pauses import is_approval, next_answer
from ..base import EntryLoader

sdk: Any = importlib.import_module("agents")


class AgentsSdkLoader(EntryLoader):
    """Runs an entry point that is an SDK `Agent`, with the case's message as its input."""

    factories = ("Agent",)

    def __init__(self) -> None:
        self._earlier: Any = None

    def load_object(self, thing: Any, inputs: CaseInputs) -> LoadedEntry | None:
        if not isinstance(thing, sdk.Agent):
            return None
        message = message_from(inputs.left)
        return LoadedEntry(start=lambda: self._say(thing, message), members_known=True)

    def _say(self, agent: Any, message: Any) -> EntryResult:
        """Send one message. A later turn continues the conversation with the last active agent."""
        if self._earlier and isinstance(message, str):
            agent = self._earlier.last_agent
            message = [*self._earlier.to_input_list(), {"role": "user", "content": message}]
        result = run_to_completion(sdk.Runner.run(agent, message))
        while state := _answer_approvals(result):
            result = run_to_completion(sdk.Runner.run(agent, state))
        self._earlier = result
        return _answer(self._earlier)

    def answer(self, value: Any) -> EntryResult | None:
        return _answer(value) if isinstance(value, sdk.RunResult | sdk.RunResultStreaming) else None


def _answer_approvals(result: Any) -> Any:
    """Approve or reject the calls that a run paused for, as far as the case's `answers` go.

    Returns the state to resume the run from, or None if nothing was answered.
    """
    state = None
    for call in getattr(result, "interruptions", ()):
        if (answer := next_answer(f"May {call.agent.name} call {call.name}?")) is None:
            break
        state = state or result.to_state()
        if is_approval(answer):
            state.approve(call)
        else:
            state.reject(call)
    return state


def _answer(result: Any) -> EntryResult:
    output = result.final_output
    return EntryResult(output_text(output), None if isinstance(output, str) else output)
