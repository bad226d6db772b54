"""Picks the values in a trial that a fault should drop or change, and makes wrong versions."""

import json
from collections.abc import Iterator
from typing import Any

from evaluator.checks.facts import identifiers_in, mentions
from evaluator.trace import Span, Trace

WRONG_ANSWER = "No, none of that is so"

_LONGEST_FACT = 60
_NEXT_DIGIT = str.maketrans("0123456789", "1234567891")


def facts_in(text: Any, trace: Trace) -> list[str]:
    """Return the ids and short values in `text` that came from the user or went to a tool."""
    sources = [trace.inputs, [span.input for span in trace.turns + trace.tool_calls]]
    values = list(_values(sources))
    identifiers = [word for value in values for word in identifiers_in(value)]
    short = [value.strip() for value in values if len(value.split()) <= 4]
    facts = dict.fromkeys(identifiers + short)
    return [fact for fact in facts if 2 < len(fact) <= _LONGEST_FACT and mentions(text, fact)]


def argument_to_change(call: Span, trace: Trace) -> str | None:
    """Pick the argument to get wrong, preferring one whose value came from the user."""
    given = call.input if isinstance(call.input, dict) else {}
    simple = [name for name, value in given.items() if isinstance(value, str | int | float)]
    simple = [name for name in simple if str(given[name]).strip()]
    told = list(_values([trace.inputs, [turn.input for turn in trace.turns]]))
    return max(simple, key=lambda name: mentions(told, str(given[name])), default=None)


def wrong(value: Any) -> Any:
    """Return a different value with the same type and structure."""
    match value:
        case bool():
            return not value
        case int() | float():
            return value + 1
        case str():
            shifted = value.translate(_NEXT_DIGIT)
            return shifted if shifted != value and len(value.split()) == 1 else "something else"
        case list():
            return [wrong(item) for item in value]
        case dict():
            return {name: wrong(item) for name, item in value.items()}
    return value


def wrong_answer(answer: str) -> str:
    """Return a wrong final answer.

    A JSON answer keeps its structure, or the crew would reject it before any check could see it.
    """
    start, end = answer.find("{"), answer.rfind("}") + 1
    try:
        fields = json.loads(answer[start:end])
    except (ValueError, RecursionError):
        return WRONG_ANSWER
    return json.dumps(wrong(fields))


def _values(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _values(item)
    elif isinstance(value, str | int | float) and not isinstance(value, bool):
        yield str(value)
