"""Keeping the page small: long texts are cut, and whatever repeats is stored once."""

import json
from collections.abc import Iterator
from typing import Any

from evaluator.text import printable

LONGEST_TEXT = 6_000

_COMPACT = json.JSONEncoder(separators=(",", ":"))


class JsonPool:
    """JSON values that the page's script looks up by number.

    They are held as text, which takes far less memory than the objects.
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
    """Fit for a script element, which only text that starts with `<` can end."""
    return _COMPACT.encode(value).replace("<", r"\u003c")


def display_text(value: object) -> str:
    """Any value as text that is safe to display. A long one keeps its start and its end."""
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=2)
    if (extra := len(text) - LONGEST_TEXT) > 0:
        half = LONGEST_TEXT // 2
        text = f"{text[:half]}\n[… {extra:,} characters left out …]\n{text[-half:]}"
    return printable(text)
