"""Replaces the personal data and secrets of recorded runs, each by one stand-in in its run."""

import dataclasses
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from evaluator.importer.exports import parsed
from evaluator.importer.runs import RecordedRun
from evaluator.importer.sensitive import (
    SensitiveValue,
    may_hold_a_password,
    name_parts,
    possible_names,
    sensitive_values,
)
from evaluator.importer.stand_ins import Replacer, perhaps_in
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
        values = [*own, *given, *perhaps_in(" ".join(_texts(_data(run))), known)]
        parts = [part for each in values for part in name_parts(each)]
        replace = Replacer([*values, *_outside_the_crew(parts, run)], redactor)
        clean = _replaced(run, replace)
        texts = list(_texts(_data(clean)))
        if any(map(may_hold_a_password, texts)):
            clean.gaps = [*clean.gaps, _PASSWORD_KEPT]
        names = (SensitiveValue("name", name) for text in texts for name in possible_names(text))
        kept = [each.text for each in _outside_the_crew(names, run)]
        yield AnonymisedRun(run=clean, replaced=len(replace.used), possible_names=kept)


def _data(run: RecordedRun) -> list[Any]:
    calls = [[call.arguments, call.result, call.error] for call in run.calls]
    handoffs = [each.text for each in run.handoffs]
    return [run.id, run.inputs, run.messages, run.tasks, handoffs, calls]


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


def _replaced(run: RecordedRun, replace: Replacer) -> RecordedRun:
    return dataclasses.replace(
        run,
        id=replace(run.id),
        inputs=replace(run.inputs),
        messages=replace(run.messages),
        tasks=[],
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
