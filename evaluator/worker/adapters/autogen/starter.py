"""Starting a team or a lone agent."""

from __future__ import annotations

import importlib
import pkgutil
import re
from typing import Any

from ...answer import EntryResult, LoadedEntry, run_to_completion
from ...arguments import CaseInputs, message_from
from ..base import EntryLoader

base: Any = importlib.import_module("autogen_agentchat.base")
messages: Any = importlib.import_module("autogen_agentchat.messages")
BaseChatAgent: Any = pkgutil.resolve_name("autogen_agentchat.agents:BaseChatAgent")
BaseGroupChat: Any = pkgutil.resolve_name("autogen_agentchat.teams:BaseGroupChat")

_STOP_WORD = re.compile(r"Text '(.*?)' mentioned")


class AutoGenStarter(EntryLoader):
    factories = ("RoundRobinGroupChat", "SelectorGroupChat", "Swarm", "GraphFlow", "AssistantAgent")

    def __init__(self) -> None:
        self._last: Any = None

    def load_object(self, thing: Any, inputs: CaseInputs) -> LoadedEntry | None:
        if not isinstance(thing, BaseGroupChat | BaseChatAgent):
            return None
        task = message_from(inputs.left)
        return LoadedEntry(start=lambda: self._say(thing, task), members_known=True)

    def _say(self, team: Any, task: Any) -> EntryResult:
        """A swarm that has handed over to the user goes on only when the user hands back."""
        last = self._last
        if isinstance(task, list):
            task = [messages.TextMessage(source=m["role"], content=m["content"]) for m in task]
        elif isinstance(last, messages.HandoffMessage) and last.target not in speakers_of(team):
            task = messages.HandoffMessage(source=last.target, target=last.source, content=task)
        result = run_to_completion(team.run(task=task))
        self._last = result.messages[-1] if result.messages else None
        return answer_of(result)

    def answer(self, value: Any) -> EntryResult | None:
        return answer_of(value) if isinstance(value, base.TaskResult) else None

    def is_kickoff(self, function: Any) -> bool:
        owner = getattr(function, "__self__", None)
        is_ours = isinstance(owner, BaseGroupChat | BaseChatAgent)
        return is_ours and function.__name__ in ("run", "run_stream")


def speakers_of(team: Any) -> list[str]:
    return [participant.name for participant in getattr(team, "_participants", ())]


def answer_of(result: Any) -> EntryResult:
    """The last thing said, without the word that only stops the team."""
    stop = _STOP_WORD.search(result.stop_reason or "")
    for message in reversed(result.messages):
        if message.source != "user" and (text := message_text(message)):
            text = text.replace(stop[1], "").strip() if stop else text
            if text:
                is_structured = isinstance(message, messages.StructuredMessage)
                return EntryResult(text, message.content if is_structured else result)
    return EntryResult("", result)


def message_text(message: Any) -> str | None:
    if isinstance(message, messages.HandoffMessage):
        # Its content is the framework's formula. What the agent said with it is in its context.
        texts = [part.content for part in message.context if isinstance(part.content, str)]
        return "\n".join(texts) or None
    if isinstance(message, messages.ThoughtEvent):
        return str(message.content)
    is_speech = isinstance(message, messages.BaseChatMessage)
    return (
        message.to_text() if is_speech and not isinstance(message, messages.StopMessage) else None
    )
