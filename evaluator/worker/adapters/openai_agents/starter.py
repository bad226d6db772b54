"""Starting an agent."""

from __future__ import annotations

import importlib
from typing import Any

from ...answer import Answer, Loaded, settle, text_of
from ...arguments import Inputs, message_from
from ..base import Starter

sdk: Any = importlib.import_module("agents")


class Agents(Starter):
    factories = ("Agent",)

    def __init__(self) -> None:
        self._earlier: Any = None

    def load_object(self, thing: Any, inputs: Inputs) -> Loaded | None:
        if not isinstance(thing, sdk.Agent):
            return None
        message = message_from(inputs.left)
        return Loaded(start=lambda: self._say(thing, message), whole=True)

    def _say(self, agent: Any, message: Any) -> Answer:
        """A later turn goes on from the earlier ones, with the agent that last had the work."""
        if self._earlier and isinstance(message, str):
            agent = self._earlier.last_agent
            message = [*self._earlier.to_input_list(), {"role": "user", "content": message}]
        self._earlier = settle(sdk.Runner.run(agent, message))
        return _answer(self._earlier)

    def answer(self, value: Any) -> Answer | None:
        return _answer(value) if isinstance(value, sdk.RunResult | sdk.RunResultStreaming) else None


def _answer(result: Any) -> Answer:
    output = result.final_output
    return Answer(text_of(output), None if isinstance(output, str) else output)
