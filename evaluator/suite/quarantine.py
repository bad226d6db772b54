"""A case's `quarantine` key, and the ways that people write its date."""

import contextlib
import itertools
import re
from collections.abc import Iterator
from datetime import date, datetime
from typing import Annotated, Any

from pydantic import BeforeValidator

from evaluator.schema import NonBlankText, SuiteSection

_TIME_OF_DAY = re.compile(r"(?<=\d)[t ]+\d\d?:\d\d.*")
_WEEKDAY = re.compile(r"\b(mon|tue|wed|thu|fri|sat|sun)[a-z]*")
_FILLER = re.compile(r"(?<=\d)(st|nd|rd|th)\b|\b(the|of)\b|(?<=sep)t\b")
_MONTHS = ("%m", "%b", "%B")
_ORDERS = ("%Y {} %d", "%d {} %Y", "{} %d %Y")
_SHORT_YEAR_ORDERS = ("%y {} %d", "%d {} %y", "{} %d %y")


def _date(value: Any) -> date:
    """Read a date in any usual spelling, and refuse one that could mean two different days."""
    if isinstance(value, date):
        return value
    readings = sorted(set(_readings(str(value))))
    if not readings:
        raise ValueError(f"`{value}` is not a whole date. Write year-month-day, as in 2027-02-01")
    if len(readings) > 1:
        spellings = " or ".join(map(str, readings))
        raise ValueError(f"`{value}` could mean more than one day. Write {spellings}")
    return readings[0]


def _readings(text: str) -> Iterator[date]:
    text = _FILLER.sub("", _WEEKDAY.sub("", _TIME_OF_DAY.sub("", text.lower())))
    if compact := re.fullmatch(r"\s*(\d{4})(\d\d)(\d\d)\s*", text):
        text = " ".join(compact.groups())
    parts = " ".join(re.findall(r"\d+|[a-z]+", text))
    orders = _ORDERS if re.search(r"\d{4}", parts) else _SHORT_YEAR_ORDERS
    for order, month in itertools.product(orders, _MONTHS):
        # A short year comes first only among plain numbers. `1-Feb-27` is how spreadsheets write.
        if month == "%m" or not order.startswith("%y"):
            with contextlib.suppress(ValueError):
                yield datetime.strptime(parts, order.format(month)).date()


Day = Annotated[date, BeforeValidator(_date, json_schema_input_type=str)]


class QuarantineSettings(SuiteSection):
    """A quarantined case runs and is reported, but only its critical checks can fail the run."""

    until: Day
    """The last day of the quarantine, in UTC, such as `2027-02-01`."""
    reason: NonBlankText
    """Why the case is quarantined. It is shown in the comment."""
