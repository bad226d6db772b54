"""Finding a fact, such as an order id, in what an agent was sent."""

import re
import unicodedata
from collections.abc import Iterator
from typing import Any

from evaluator.trace.messages import read_messages


def mentions(sent: Any, fact: str) -> bool:
    """Return whether the fact is in what was sent, ignoring letter case and spacing.

    It is never found as part of a longer number: A1092 is not in A10925.
    """
    wanted = _fold(fact)
    # Likewise, 100 is not in 1,100.50.
    point = "[.,]?" if re.fullmatch(r"[\d.,]+", wanted) else ""
    before = (r"(?<!\d)" + r"(?<!\d[.,])" * bool(point)) if wanted[0].isdigit() else ""
    after = rf"(?!{point}\d)" if wanted[-1].isdigit() else ""
    pattern = re.compile(before + re.escape(wanted) + after)
    return any(pattern.search(_fold(text)) for text in _texts(sent))


def identifiers_in(text: str) -> list[str]:
    """Return the words that contain a digit, which are the facts most likely to be lost."""
    return re.findall(r"\b(?=[\w-]*\d)\w[\w-]{2,}\b", text)


def _fold(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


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
