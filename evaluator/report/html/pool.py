"""Keeping the page small: long texts are cut, and whatever repeats is stored once."""

import json
from typing import Any

from evaluator.text import printable

LONGEST_TEXT = 6_000


class Pool:
    """JSON values that the page's script looks up by number."""

    def __init__(self) -> None:
        self.values: list[Any] = []
        self.bytes = 0
        self._numbers: dict[str, int] = {}

    def add(self, value: Any) -> int:
        text = to_json(value)
        if text not in self._numbers:
            self._numbers[text] = len(self.values)
            self.values.append(value)
            self.bytes += len(text)
        return self._numbers[text]


def to_json(value: Any) -> str:
    """Fit for a script element, which only text that starts with `<` can end."""
    return json.dumps(value, separators=(",", ":")).replace("<", r"\u003c")


def shown(value: object) -> str:
    """Any value as text that is safe to display. A long one keeps its start and its end."""
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=2)
    if (extra := len(text) - LONGEST_TEXT) > 0:
        half = LONGEST_TEXT // 2
        text = f"{text[:half]}\n[… {extra:,} characters left out …]\n{text[-half:]}"
    return printable(text)
