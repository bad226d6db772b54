"""Keeps the page small by shortening long texts and storing repeated values once."""

import json
from collections.abc import Iterator
from typing import Any

from evaluator.text import printable

LONGEST_TEXT = 6_000

_COMPACT = json.JSONEncoder(separators=(",", ":"))


class JsonPool:
    """Stores each distinct JSON value once, under a number by which the page's script finds it.

    The values are held as text, which takes far less memory than the objects.
    """

    def __init__(self) -> None:
        self.bytes = 0
        self._numbers: dict[str, int] = {}

    def add(self, value: Any) -> int:
        text = to_json(value)
        if text not in self._numbers:
            self._numbers[text] = len(self._numbers)
            self.bytes += len(text)
        return self._numbers[text]

    def __iter__(self) -> Iterator[str]:
        return iter(self._numbers)


def to_json(value: Any) -> str:
    """Encode a value for a script element. `<` is escaped, since it could close the element."""
    return _COMPACT.encode(value).replace("<", r"\u003c")


def display_text(value: object) -> str:
    """Convert any value to text that is safe to display, cutting the middle out of a long one."""
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=2)
    if (extra := len(text) - LONGEST_TEXT) > 0:
        half = LONGEST_TEXT // 2
        text = f"{text[:half]}\n[… {extra:,} characters left out …]\n{text[-half:]}"
    return printable(text)
