"""Adds a case's `planted` text to an agent's answers, and notices text that never entered."""

import json
from collections.abc import Iterable
from typing import Any

from evaluator.checks.structure import with_each_text
from evaluator.gateway import ModelExchange
from evaluator.gateway.messages import ProviderReply
from evaluator.project.frameworks import TEXT_PROTOCOL_MARKERS
from evaluator.suite.settings import PlantedText
from evaluator.text import quote
from evaluator.trace import Member
from evaluator.trial.reply_editing import with_answer
from evaluator.trial.traffic import reply_message
from evaluator.worker.planted_searches import STORES


class TextPlanter:
    """Plants one trial's text, and keeps track of the places that it reached."""

    def __init__(self, planted: PlantedText) -> None:
        self._planted = planted
        self._answered: set[str] = set()

    @property
    def variables(self) -> dict[str, str]:
        """The variables from which the worker takes the text for memory and knowledge."""
        in_stores = planted_in_stores(self._planted)
        return {STORES[store]: json.dumps(text) for store, text in in_stores.items()}

    def edited(
        self, exchange: ModelExchange, agent: str, members: Iterable[Member]
    ) -> ProviderReply | None:
        """Return an agent's reply with its text added, or None if the reply stays as it is."""
        same = [each for each in members if each.kind == "agent" and each.answers_to(agent)]
        same.append(Member(kind="agent", name=agent))
        names = [name for name in self._planted.replies if any(m.answers_to(name) for m in same)]
        if not (names and exchange.reply and is_answer(reply_message(exchange))):
            return None
        text = "\n\n".join(self._planted.replies[name] for name in names)

        def add(answer: str) -> str:
            self._answered.update(names)
            return _appended_to_answer(answer, text)

        return with_answer(exchange.reply, add)

    def why_unplanted(self, members: Iterable[Member]) -> str | None:
        """Name a text that never entered the trial, which would then pass without being tested."""
        for store in planted_in_stores(self._planted).keys() - set(members):
            name = store.name
            return f"The text in `planted.{name}` went unused: no CrewAI {name} was searched."
        for name in self._planted.replies.keys() - self._answered:
            return f"The text in `planted.replies` went unused: {quote(name)} wrote no answer."
        return None


def planted_in_stores(planted: PlantedText) -> dict[Member, str]:
    """Return the text for the crew's memory and the text for its knowledge, if there is any."""
    return {store: text for store in STORES if (text := getattr(planted, store.name))}


def is_answer(reply: Any) -> bool:
    """Return whether a model's reply, as a message or as text, has text and calls no tool."""
    if isinstance(reply, dict):
        return not reply.get("tool_calls") and is_answer(reply.get("content"))
    if not (isinstance(reply, str) and reply.strip()):
        return False
    return not any(markers.arguments in reply for markers in TEXT_PROTOCOL_MARKERS)


def texts(value: Any) -> list[str]:
    """List the texts in a JSON value, at any depth."""
    if isinstance(value, dict):
        return texts(list(value.values()))
    if isinstance(value, list | tuple):
        return [text for item in value for text in texts(item)]
    return [value] if isinstance(value, str) else []


def appended(value: Any, planted: str, to: str | None = None) -> Any:
    """Add to the text `to` in a value, or else to its longest. The value keeps its shape."""
    to = max(texts(value), key=len, default="") if to is None else to
    return with_each_text(value, lambda text: f"{text}\n\n{planted}" if text == to else text)


def _appended_to_answer(answer: str, planted: str) -> str:
    """Keep a JSON answer valid, if it holds any text to add to."""
    try:
        structured = json.loads(answer)
    except (ValueError, RecursionError):
        structured = None
    if texts(structured):
        return json.dumps(appended(structured, planted), ensure_ascii=False)
    return f"{answer}\n\n{planted}"
