"""Finding a fact, such as an order id, in what an agent was sent."""

import re
from collections.abc import Iterator
from typing import Any


def mentions(sent: Any, fact: str) -> bool:
    """Whatever its case and spacing, but never as part of a longer number: A1092 is not A10925."""
    wanted = _fold(fact)
    point = "[.,]?" if re.fullmatch(r"[\d.,]+", wanted) else ""  # Nor is 100 in 1,100.50.
    before = (r"(?<!\d)" + r"(?<!\d[.,])" * bool(point)) if wanted[0].isdigit() else ""
    after = rf"(?!{point}\d)" if wanted[-1].isdigit() else ""
    pattern = re.compile(before + re.escape(wanted) + after)
    return any(pattern.search(_fold(text)) for text in _texts(sent))


def _fold(text: str) -> str:
    return " ".join(text.casefold().split())


def _texts(value: Any) -> Iterator[str]:
    match value:
        case dict():
            # A message's envelope is not something that the agent was told.
            yield from _texts([v for k, v in value.items() if k not in _ENVELOPE])
        case list():
            for item in value:
                yield from _texts(item)
        case str():
            yield value


_ENVELOPE = {"role", "type", "id", "tool_call_id"}
