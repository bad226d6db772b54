"""Parses an answer as JSON, and finds fields in it."""

import difflib
import json
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from evaluator.text import listing, quote
from evaluator.trace.names import name_key

_FENCED = re.compile(r"\A\s*```\w*\n(.*)```\s*\Z", re.DOTALL)
# `ordr_id` is this close to `order_id`, and `min_amount` is not this close to `max_amount`.
_NEARLY_THE_SAME = 0.85


class MissingField(LookupError):
    """Raised when a path leads nowhere. The message is a sentence that lists what is there."""

    def __init__(self, message: str, *, misspelt: bool = False) -> None:
        super().__init__(message)
        self.misspelt = misspelt


def as_json(answer: str) -> Any:
    """Parse an answer, allowing the code fence that models often add, or raise LookupError."""
    try:
        return json.loads(_FENCED.sub(r"\1", answer))
    except (ValueError, RecursionError):
        raise LookupError("It is not JSON.") from None


def as_structure(value: Any) -> dict[str, Any] | list[Any] | None:
    """Return the value if it is a mapping or a list, or the JSON text of one."""
    try:
        value = as_json(value) if isinstance(value, str) else value
    except LookupError:
        return None
    return value if isinstance(value, dict | list) else None


def as_text(value: Any) -> str:
    """Return text as it is, and anything else as JSON."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def field_values(value: Any) -> Iterator[str]:
    """Yield the text of each single value in a structure, at any depth, except for nulls."""
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from field_values(item)
    elif value is not None:
        yield as_text(value)


def with_each_text(value: Any, change: Callable[[str], Any]) -> Any:
    """Return a structure of the same shape, in which each text at any depth has been changed."""
    if isinstance(value, dict):
        return {name: with_each_text(item, change) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(with_each_text(item, change) for item in value)
    return change(value) if isinstance(value, str) else value


def field_names(value: Any) -> Iterator[str]:
    """Yield a structure's keys at any depth, other than its `data_keys`."""
    return (key for key in _keys(value) if not re.search(r"\d", key))


def data_keys(value: Any) -> Iterator[str]:
    """Yield a structure's keys that have a digit. Those are data, such as an order's id."""
    return (key for key in _keys(value) if re.search(r"\d", key))


def _keys(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        yield from value
        yield from _keys(list(value.values()))
    elif isinstance(value, list):
        for item in value:
            yield from _keys(item)


def field_at(path: str, value: Any) -> Any:
    """Return the field at a path such as `order.items[0].sku`, or raise MissingField."""
    for part in re.findall(r"[^.\[\]]+", path):
        if isinstance(value, dict) and part in value:
            value = value[part]
        elif isinstance(value, list) and part.isdecimal() and int(part) < len(value):
            value = value[int(part)]
        elif isinstance(value, dict) and value:
            raise MissingField(
                f"It has no {quote(part)}, only {listing(map(quote, value))}.",
                misspelt=bool(nearest_name(part, value)),
            )
        else:
            raise MissingField(f"There is no {quote(part)} in {quote(value)}.")
    return value


def nearest_name(name: str, names: Iterable[str]) -> str | None:
    """Return the one of these names that `name` looks like a misspelling of, if there is one."""
    by_key = {name_key(each): each for each in names if not _differ_in_number(name, each)}
    near = difflib.get_close_matches(name_key(name), by_key, n=1, cutoff=_NEARLY_THE_SAME)
    return by_key[near[0]] if near else None


def _differ_in_number(*names: str) -> bool:
    """`address1` and `address2` are two names, and not two spellings of one."""
    first, second = (re.findall(r"\d+", name) for name in names)
    return bool(first and second) and first != second


def describe_misspelt_key(wanted: Any, actual: Any) -> str | None:
    """If a key of `wanted`, at any depth, is only nearly one of `actual`'s, say which was meant."""
    if not (isinstance(wanted, dict) and isinstance(actual, dict)):
        return None
    for key, value in wanted.items():
        if key not in actual and (meant := nearest_name(key, actual.keys() - wanted.keys())):
            return f"There is no field {quote(key)}. Did you mean {quote(meant)}?"
        outer, dot, rest = key.partition(".")
        if dot and key not in actual and isinstance(actual.get(outer), dict):
            return f"There is no field {quote(key)}. Put {quote(rest)} under {quote(outer)}."
        if inner := describe_misspelt_key(value, actual.get(key)):
            return inner
    return None
