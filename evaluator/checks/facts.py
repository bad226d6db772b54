"""Finding a fact, such as an order id, in what an agent was sent."""

import re
from collections.abc import Iterator
from typing import Any

from evaluator.checks.matching import CLAIM, Matcher
from evaluator.trace.messages import read_messages


def mentions(sent: Any, fact: str, matcher: Matcher = CLAIM) -> bool:
    """Return whether the fact is in what was sent, which may be text, messages or a record."""
    # Each of an agent's model calls repeats the messages of the one before.
    return any(matcher.finds(text, fact) for text in set(_texts(sent)))


def identifiers_in(text: str) -> list[str]:
    """Return the words that contain a digit, which are the facts most likely to be lost."""
    return re.findall(r"\b(?=[\w-]*\d)\w[\w-]{2,}\b", text)


def _texts(value: Any) -> Iterator[str]:
    match value:
        case {"role": _, "content": _}:  # Its role and its ids are not something that was said.
            for message in read_messages([value]):
                yield message["content"]
                yield from _texts([call["arguments"] for call in message.get("tool_calls", ())])
        case dict():
            yield from _texts(list(value.values()))
        case list():
            for item in value:
                yield from _texts(item)
        case str() | int() | float():
            yield str(value)
