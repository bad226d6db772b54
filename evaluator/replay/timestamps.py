"""Finds the current date and time in a prompt, in the formats that programs usually write them.

Only the day of the recording and the day of the replay are looked for. Any other date is left in
the text, where it must be the same in both requests.
"""

import calendar
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import date

_CLOCK = r"(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,]\d+)?)?(?: ?(?P<half>[AP])M)?"
_ANY_CLOCK = re.sub(r"\?P<\w+>", "?:", _CLOCK)
_TIME = rf"(?:(?:T|_|,? (?:at |- )?){_ANY_CLOCK}|[T_-]\d\d[-_.]?\d\d(?:[-_.]?\d\d)?|\d{{6}})?"
_WEEKDAY = r"(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)(?:s|nes|rs|ur)?(?:day)?,? )?"

TIME_OF_DAY = re.compile(rf"(?<![\d:+]){_CLOCK}(?![\d:])", re.IGNORECASE)
UNIX_TIME = re.compile(r"(?<![\w.])[12]\d{9}(?:\.\d+|\d{3}|\d{6}|\d{9})?(?!\w)")

_DAY_SECONDS = 24 * 3600
_UTC_OFFSETS = (*range(-11, 13), -3.5, 3.5, 4.5, 5.5, 5.75, 6.5, 9.5, 10.5)


@dataclass(frozen=True)
class TimeSpan:
    """The Unix times between which a trial could have read the clock."""

    start: float
    end: float

    def holds(self, unix_time: str) -> bool:
        """Return whether a count of seconds, or of thousandths or less, lies in the span."""
        return self.start <= int(unix_time[:10]) <= self.end

    def zones_of(self, time_of_day: str) -> set[float]:
        """Return the offsets from UTC at which a clock showed that time during the span."""
        if not (clock := TIME_OF_DAY.fullmatch(time_of_day)):
            return set()
        hour = int(clock["hour"])
        if half := clock["half"]:
            hour = hour % 12 + 12 * (half.upper() == "P")
        seconds = hour * 3600 + int(clock["minute"]) * 60 + int(clock["second"] or 0)
        earliest = self.start - (1 if clock["second"] else 60)
        return {
            offset
            for offset in _UTC_OFFSETS
            if (seconds - offset * 3600 - earliest) % _DAY_SECONDS <= self.end - earliest
        }


class DateSpellings:
    """The ways to write some days, each with an optional weekday before it and time after it."""

    def __init__(self, days: Collection[date]) -> None:
        self._by_format = sorted(pair for day in days for pair in enumerate(_spellings(day)))

    @property
    def pattern(self) -> re.Pattern[str]:
        """Matches any of the days. The formats that hold the most are tried first."""
        return _with_weekday_and_time("|".join(each for _, each in self._by_format) or r"(?!)")

    def formats_of(self, text: str) -> set[int]:
        """Return the formats in which the text is one of the days."""
        return {n for n, each in self._by_format if _with_weekday_and_time(each).fullmatch(text)}


def _with_weekday_and_time(day: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![a-z\d]){_WEEKDAY}(?:{day}){_TIME}(?!\d)", re.IGNORECASE)


def _spellings(day: date) -> Iterator[str]:
    year, short_year = day.year, rf"(?:{day.year // 100})?{day.year % 100:02}"
    month, number = rf"0?{day.month}", rf"0?{day.day}"
    name = calendar.month_name[day.month]
    named, ordinal = rf"{name[:3]}(?:{name[3:]}|\.)?", rf" ?{number}(?:st|nd|rd|th)?"
    yield rf"{year}[-/._]{month}[-/._]{number}"
    yield f"{day:%Y%m%d}"
    yield rf"{month}[-/]{number}[-/]{short_year}"
    yield rf"{number}[-/.]{month}[-/.]{short_year}"
    yield rf"{named} {ordinal} {_ANY_CLOCK}(?: [A-Z]{{3,4}})? {year}"  # As `ctime` and `date` do.
    yield rf"{named} {ordinal}(?:,? {year}|(?!,? \d{{4}}))"
    yield rf"{number}(?:st|nd|rd|th)?(?: of |[- ]){named}(?:,?[- ]{year}|(?![a-z]|,?[- ]\d{{4}}))"
    yield rf"date(?:time)?\({year}, {day.month}, {day.day}(?:, \d+)*"
    yield rf"{year}年{month}月{number}日"
