"""Gives each sensitive value a stand-in, and puts it wherever the value is, however it is spelt."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from evaluator.checks.personal import passes_luhn, undisguised
from evaluator.importer.exports import parsed
from evaluator.importer.sensitive import SensitiveValue
from evaluator.secrets import Redactor

_NUMBERS = ("phone", "card", "identity")
_BETWEEN_DIGITS = r"[\s()./\u2010-\u2013-]{0,3}"
_SHARED_DIGITS = 9
"""The digits at the end of a phone number that are the same with and without its country's code."""


class Replacer:
    """Puts stand-ins into JSON-like data, including JSON that is held as text."""

    def __init__(self, found: Iterable[SensitiveValue], redactor: Redactor) -> None:
        self._redactor = redactor
        self.used: set[str] = set()
        numbers = Counter[str]()
        by_value: dict[str, str] = {}
        by_pattern: dict[str, tuple[int, str]] = {}
        for each in found:
            if (key := _key(each)) not in by_value:
                numbers[each.kind] += 1
                by_value[key] = _stand_in(each.kind, numbers[each.kind])
            by_pattern.setdefault(_pattern(each), (len(each.text), by_value[key]))
        longest_first = sorted(by_pattern, key=lambda pattern: -by_pattern[pattern][0])
        self._stand_ins = [by_pattern[pattern][1] for pattern in longest_first]
        # An empty group after each pattern says which of them matched.
        either = "|".join(f"{pattern}()" for pattern in longest_first)
        # A name must not match inside a word, but `_Ann_` and a literal `\nAnn` do hold one.
        start = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?=\W))"
        self._any = re.compile(rf"{start}(?:{either or '(?!)'})(?![A-Za-z0-9])", re.IGNORECASE)

    def __call__(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {self(key): self(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self(item) for item in value]
        if value is None or isinstance(value, bool):
            return value
        if not isinstance(inner := parsed(value), str | int | float):
            clean = self(inner)
            return value if clean == inner else json.dumps(clean, ensure_ascii=False)
        text = self._in_text(str(value))
        return value if text == str(value) else text

    def _in_text(self, text: str) -> str:
        # An exporter that cuts a text short may leave half of an emoji, which YAML cannot hold.
        text = self._redactor.text(text.encode(errors="replace").decode())
        plain = undisguised(text)
        if plain != text and self._any.search(undisguised(self._any.sub(" ", text))):
            text = plain  # Such as `Ann%20Lee`, or `ann [at] shop.org`.
        return self._any.sub(self._substitute, text)

    def _substitute(self, found: re.Match[str]) -> str:
        self.used.add(stand_in := self._stand_ins[(found.lastindex or 1) - 1])
        if stand_in.startswith("+") and re.fullmatch(r"\+?\d+", found[0]):
            # A model that took the spaces out of a phone number will do so to its stand-in too.
            return stand_in.replace(" ", "")[-len(found[0]) :]
        return stand_in


def perhaps_in(text: str, values: Iterable[SensitiveValue]) -> Iterator[SensitiveValue]:
    """Yield the values that the text may hold. This is far quicker than searching for each."""
    whole = _letters_and_digits(f"{text} {undisguised(text)}")
    return (each for each in values if _letters_and_digits(each.text)[-_SHARED_DIGITS:] in whole)


def _letters_and_digits(text: str) -> str:
    return re.sub(r"[\W_]", "", text).casefold()


def _key(value: SensitiveValue) -> str:
    """Return a text that is equal for two spellings of one value."""
    text = value.same_as or value.text
    if value.kind not in _NUMBERS:
        return text.casefold()
    compact = _letters_and_digits(text)
    return compact[-_SHARED_DIGITS:] if value.kind == "phone" else compact


def _pattern(value: SensitiveValue) -> str:
    """Return a pattern for the value with any spacing."""
    compact = _letters_and_digits(value.text)
    if value.kind in _NUMBERS and len(compact) >= _SHARED_DIGITS:
        spelt = _BETWEEN_DIGITS.join(compact)
        if value.kind == "phone":
            national = _BETWEEN_DIGITS.join(compact[-10:])
            spelt = rf"(?:\+?\(?{spelt}|(?:\+\d{{1,3}}[ .-]?|[01])?\(?{national})"
    else:
        spelt = r"\s+".join(map(re.escape, value.text.split()))
    return f"(?-i:{spelt})" if value.exact_case else spelt


def _stand_in(kind: str, number: int) -> str:
    """Return a value that belongs to nobody, in the shape that a tool is likely to accept."""
    if kind == "email":
        return f"person{number}@example.com"
    if kind == "phone":  # 555-0100 to 555-0199 are reserved for fiction.
        return f"+1 {202 + number // 100} 555 01{number % 100:02}"
    if kind == "card":
        return next(filter(passes_luhn, (f"4000000000{number:05}{last}" for last in range(10))))
    return f"{kind.title()}{number}"
