"""Replaces the personal data and secrets of a recorded run, each by one stand-in throughout."""

import dataclasses
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from evaluator.checks.personal import canonical_form, passes_luhn, personal_data_in
from evaluator.importer.exports import parsed
from evaluator.importer.runs import RecordedRun
from evaluator.secrets import Redactor

_FIELDS = {
    "secret": (
        r".*(password|passwd|passphrase|secret|token|(api|access|private|secret)key|authorization)"
        r"|(set)?cookie"
    ),
    "name": r"(customer|user|full|first|last|given|family|sur|contact|patient)name",
    "address": (
        r"(customer|user|contact|street|home|postal|mailing|billing|shipping|delivery|ip)?address"
        r"|street"
    ),
    "identity": r"ssn|iban|passport(number)?|dateofbirth|dob|.*(phone|mobile)(number)?",
}
_TOKEN = re.compile(r"(?<=Bearer )[\w.~+/=-]{12,}|\beyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*")
_QUOTED_FIELD = re.compile(r"""["']([\w -]{1,60})["']: ?(["'])((?:\\.|[^\\\n]){0,4000}?)\2""")
"""A field in text that is not JSON as a whole, such as a Python dict that a tool returned."""
_SHORTEST = 3  # A shorter value would be found inside too much that is harmless.


def anonymised(
    run: RecordedRun, redactor: Redactor, also: Iterable[str] = ()
) -> tuple[RecordedRun, int]:
    """Return the run with stand-ins, and the number of values replaced. `also` adds some."""
    data: list[Any] = [run.inputs, run.messages, run.tasks, [each.text for each in run.handoffs]]
    data += [[call.arguments, call.result, call.error] for call in run.calls]
    found = [*_sensitive(data), *(("value", text) for text in also if text.strip())]
    replace = _Replacer(found, redactor)
    clean = dataclasses.replace(
        run,
        inputs=replace(run.inputs),
        messages=replace(run.messages),
        tasks=replace(run.tasks),
        handoffs=[dataclasses.replace(each, text=replace(each.text)) for each in run.handoffs],
        calls=[
            dataclasses.replace(
                call,
                arguments=replace(call.arguments),
                result=replace(call.result),
                error=replace(call.error),
            )
            for call in run.calls
        ],
    )
    return clean, len(replace.used)


def _sensitive(value: Any, key: str = "") -> Iterator[tuple[str, str]]:
    """Yield the kind and the text of each value that its shape or its field's name gives away."""
    value = parsed(value)
    if isinstance(value, dict):
        for name, item in value.items():
            yield from _sensitive(name)
            yield from _sensitive(item, key if _kind_of_field(key) else name)
    elif isinstance(value, list):
        for item in value:
            yield from _sensitive(item, key)
    elif value is not None and not isinstance(value, bool):
        text = str(value).strip()
        shaped: list[tuple[str, str]] = list(personal_data_in(text))
        shaped += [("secret", each) for each in _TOKEN.findall(text)]
        yield from shaped
        for name, _, item in _QUOTED_FIELD.findall(text):
            if _kind_of_field(name):
                yield from _sensitive(item, name)
        is_new = text not in (each for _, each in shaped)
        if (kind := _kind_of_field(key)) and is_new and len(text) >= _SHORTEST:
            yield kind, text


def _kind_of_field(key: str) -> str | None:
    word = re.sub(r"[\W_]", "", key).lower()
    return next((kind for kind, names in _FIELDS.items() if re.fullmatch(names, word)), None)


class _Replacer:
    """Puts stand-ins into JSON-like data, including JSON that is held as text."""

    def __init__(self, found: Iterable[tuple[str, str]], redactor: Redactor) -> None:
        self._redactor = redactor
        self._stand_ins: dict[str, str] = {}
        self.used: set[str] = set()
        numbers, spellings = Counter[str](), set[str]()
        for kind, text in found:
            spellings.add(text)
            if canonical_form(text) not in self._stand_ins:
                numbers[kind] += 1
                self._stand_ins[canonical_form(text)] = _stand_in(kind, numbers[kind])
        longest_first = "|".join(map(re.escape, sorted(spellings, key=len, reverse=True)))
        # A name must not match inside a word, but `_Ann_` and a literal `\nAnn` do hold one.
        bounded = rf"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?=\W))(?:{longest_first})(?![A-Za-z0-9])"
        self._pattern = re.compile(bounded, re.IGNORECASE) if spellings else None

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
        text = self._redactor.text(str(value))
        text = self._pattern.sub(self._substitute, text) if self._pattern else text
        return value if text == str(value) else text

    def _substitute(self, found: re.Match[str]) -> str:
        self.used.add(stand_in := self._stand_ins.get(canonical_form(found[0]), "Value"))
        return stand_in


def _stand_in(kind: str, number: int) -> str:
    """Return a value that belongs to nobody, in the shape that a tool is likely to accept."""
    if kind == "email":
        return f"person{number}@example.com"
    if kind == "phone":  # 555-0100 to 555-0199 are reserved for fiction.
        return f"+1 {202 + number // 100} 555 01{number % 100:02}"
    if kind == "card":
        return next(filter(passes_luhn, (f"4000000000{number:05}{last}" for last in range(10))))
    return f"{kind.title()}{number}"
