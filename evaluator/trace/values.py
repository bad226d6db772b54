"""Compares a value in a trace with the value that a suite asks for."""

from __future__ import annotations

import re
from collections.abc import Mapping
from decimal import Decimal, InvalidOperation
from typing import Any

_PLAIN_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?")
_CODE = re.compile(r"0[0-9]{2,}|\+[0-9]{7,}")
"""Digits that lose something as a number: a postcode or a phone number, but not the month `03`."""


def loosely_equal(actual: Any, wanted: Any) -> bool:
    """Return whether two values are equal, counting a number or boolean as equal to its text.

    A suite keeps `1.10` as it was typed and a CSV cell is always text, while a model may send
    either form. Two texts are compared as text, so `"007"` is not `"7"`. Nor is it the number 7.
    """
    if isinstance(actual, Mapping) and isinstance(wanted, Mapping):
        return actual.keys() == wanted.keys() and all(
            loosely_equal(actual[k], wanted[k]) for k in wanted
        )
    if isinstance(actual, (list, tuple)) and isinstance(wanted, (list, tuple)):
        return len(actual) == len(wanted) and all(map(loosely_equal, actual, wanted))
    if isinstance(actual, bool) or isinstance(wanted, bool):
        return str(actual).lower() == str(wanted).lower()
    if isinstance(actual, (int, float)):
        return not _CODE.fullmatch(str(wanted)) and _number(wanted) == Decimal(str(actual))
    if isinstance(wanted, (int, float)):
        is_plain = isinstance(actual, str) and _PLAIN_NUMBER.fullmatch(actual)
        return _number(actual) == Decimal(str(wanted)) if is_plain else bool(actual == str(wanted))
    return bool(actual == wanted)


def loosely_includes(actual: Any, wanted: Any) -> bool:
    """Like `loosely_equal`, except that a mapping may have extra keys, at any depth."""
    if not (isinstance(actual, Mapping) and isinstance(wanted, Mapping)):
        return loosely_equal(actual, wanted)
    return all(
        key in actual and loosely_includes(actual[key], value) for key, value in wanted.items()
    )


def _number(value: Any) -> Decimal | None:
    try:
        number = Decimal(str(value))
    except InvalidOperation:
        return None
    return number if number.is_finite() else None
