"""Replaces the personal data and secrets of recorded runs, each by one stand-in in its run."""

import dataclasses
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from evaluator.checks.personal import canonical_form, passes_luhn
from evaluator.importer.exports import parsed
from evaluator.importer.runs import RecordedRun
from evaluator.importer.sensitive import (
    SensitiveValue,
    may_hold_a_password,
    name_parts,
    possible_names,
    sensitive_values,
)
from evaluator.secrets import Redactor

_PASSWORD_KEPT = "Some text here seems to give a password that was not replaced. Check it."


@dataclass(frozen=True, kw_only=True)
class AnonymisedRun:
    """A run with stand-ins in it, and what a person should still look at."""

    run: RecordedRun
    replaced: int
    possible_names: list[str]


def anonymised(
    runs: Sequence[RecordedRun], redactor: Redactor, also: Iterable[str] = ()
) -> Iterator[AnonymisedRun]:
    """Yield each run with stand-ins. What one run gives away is replaced in all, as is `also`."""
    found = [_found_in(run) for run in runs]
    known = dict.fromkeys(each for own in found for each in own)
    given = [SensitiveValue("value", text) for text in also if text.strip()]
    for run, own in zip(runs, found, strict=True):
        whole = "\n".join(_texts(_data(run))).casefold()
        values = [*own, *given, *(each for each in known if each.text.casefold() in whole)]
        parts = [part for each in values for part in name_parts(each)]
        replace = _Replacer([*values, *_outside_the_crew(parts, run)], redactor)
        clean = _replaced(run, replace)
        texts = list(_texts(_data(clean)))
        if any(map(may_hold_a_password, texts)):
            clean.gaps = [*clean.gaps, _PASSWORD_KEPT]
        names = (SensitiveValue("name", name) for text in texts for name in possible_names(text))
        kept = [each.text for each in _outside_the_crew(names, run)]
        yield AnonymisedRun(run=clean, replaced=len(replace.used), possible_names=kept)


def _data(run: RecordedRun) -> list[Any]:
    calls = [[call.arguments, call.result, call.error] for call in run.calls]
    return [run.inputs, run.messages, run.tasks, [each.text for each in run.handoffs], calls]


def _texts(value: Any) -> Iterator[str]:
    value = parsed(value)
    if isinstance(value, dict | list):
        for item in [*value, *value.values()] if isinstance(value, dict) else value:
            yield from _texts(item)
    elif value is not None:
        yield str(value)


def _found_in(run: RecordedRun) -> list[SensitiveValue]:
    return list(_outside_the_crew(sensitive_values(_data(run)), run))


def _outside_the_crew(
    values: Iterable[SensitiveValue], run: RecordedRun
) -> Iterator[SensitiveValue]:
    """Leave out the names that are part of an agent's or a tool's, as in "Dear Billing,"."""
    crew = [f" {name.casefold()} " for name in (*run.agents, *run.tools)]
    for each in values:
        if each.kind != "name" or not any(f" {each.text.casefold()} " in name for name in crew):
            yield each


def _replaced(run: RecordedRun, replace: "_Replacer") -> RecordedRun:
    return dataclasses.replace(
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


class _Replacer:
    """Puts stand-ins into JSON-like data, including JSON that is held as text."""

    def __init__(self, found: Iterable[SensitiveValue], redactor: Redactor) -> None:
        self._redactor = redactor
        self._stand_ins: dict[str, str] = {}
        self.used: set[str] = set()
        numbers, spellings = Counter[str](), dict[str, int]()
        for kind, text, same_as, exact_case in found:
            spellings[f"(?-i:{re.escape(text)})" if exact_case else re.escape(text)] = len(text)
            if (whole := canonical_form(same_as or text)) not in self._stand_ins:
                numbers[kind] += 1
                self._stand_ins[whole] = _stand_in(kind, numbers[kind])
            self._stand_ins.setdefault(canonical_form(text), self._stand_ins[whole])
        longest_first = "|".join(sorted(spellings, key=spellings.__getitem__, reverse=True))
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
