"""Starts an AutoGen team or a single agent, and reads its answer."""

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


class AutoGenLoader(EntryLoader):
    """Runs an entry point that is an AutoGen team or agent, with the case's message as its task."""

    factories = ("RoundRobinGroupChat", "SelectorGroupChat", "Swarm", "GraphFlow", "AssistantAgent")

    def __init__(self) -> None:
        self._last: Any = None

    def load_object(self, thing: Any, inputs: CaseInputs) -> LoadedEntry | None:
        if not isinstance(thing, BaseGroupChat | BaseChatAgent):
            return None
        task = message_from(inputs.left)
        return LoadedEntry(start=lambda: self._say(thing, task), members_known=True)

    def _say(self, team: Any, task: Any) -> EntryResult:
        """Send one message. After a swarm's handoff to the user, it must be sent as a handoff."""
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
    """Return the names of a team's members. `speakers.py` explains the private attribute."""
    return [participant.name for participant in getattr(team, "_participants", ())]


def stop_word(result: Any) -> str:
    """Return the word whose mention stopped a team, or an empty string."""
    found = _STOP_WORD.search(result.stop_reason or "")
    return found[1] if found else ""


def answer_of(result: Any) -> EntryResult:
    """Return the last thing that an agent said, without the word that only stops the team."""
    stop = stop_word(result)
    asked = (each for each in result.messages if isinstance(each, messages.UserInputRequestedEvent))
    people = {"user", *(each.source for each in asked)}
    for message in reversed(result.messages):
        if message.source not in people and (text := message_text(message)):
            text = text.replace(stop, "").strip() if stop else text
            if text:
                is_structured = isinstance(message, messages.StructuredMessage)
                return EntryResult(text, message.content if is_structured else result)
    return EntryResult("", result)


def message_text(message: Any) -> str | None:
    """Return what an agent said in a message, or None if it is only an event of the framework's."""
    if isinstance(message, messages.HandoffMessage):
        # The content is AutoGen's stock wording. The agent's own words are in the context.
        texts = [part.content for part in message.context if isinstance(part.content, str)]
        return "\n".join(texts) or None
    if isinstance(message, messages.ThoughtEvent):
        return str(message.content)
    is_speech = isinstance(message, messages.BaseChatMessage)
    return (
        message.to_text() if is_speech and not isinstance(message, messages.StopMessage) else None
    )
