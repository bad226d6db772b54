"""Match two requests that differ only in volatile text: ids, addresses, the date and the time.

Such text is not simply blanked out. The two requests are lined up, and every pair of values that
differ needs a reason: both are the current date or time, or the recorded one is known to be
generated.
"""

import re
import time
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from functools import cached_property
from itertools import groupby
from typing import Any

from evaluator.replay.streams import sub_across_chunks
from evaluator.replay.timestamps import TIME_OF_DAY, UNIX_TIME, DateSpellings, TimeSpan

_ID = re.compile(
    r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"
    r"|(?<![0-9a-z])(?=\d*[a-f])[0-9a-f]{24,}(?![0-9a-z])"
)
_ADDRESS = r"(?<= at )0x[0-9a-fA-F]{6,}"
_TRIALS_FOLDER = r"(?<![\w./-])(?:/[\w.-]+)+/trial-\d+"
_GENERATED = re.compile("|".join((_ID.pattern, _ADDRESS, _TRIALS_FOLDER)))
_GAP = "\x00"

Substitution = tuple[str, str]
"""A value in the recorded request, and the value in its place in the new request."""


def today() -> list[date]:
    """Return today's date in UTC, which a container uses, and in this machine's time zone."""
    return sorted({date.today(), datetime.now(UTC).date()})


def ids_in(text: str) -> set[str]:
    """Return the UUIDs and long hexadecimal ids in a text, whether or not they were generated."""
    return set(_ID.findall(text))


def times_in(text: str) -> set[str]:
    """Return the times of day in a text, whether or not they were read from the clock."""
    return {found[0] for found in TIME_OF_DAY.finditer(text)}


@dataclass(frozen=True)
class MaskedRequest:
    """A request with every possibly volatile value taken out, and those values in order."""

    shape: Any
    pieces: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class RequestMatcher:
    """Decides whether a request is the same as a recorded one, apart from volatile text."""

    recorded_days: Collection[date]
    now: Collection[date]
    fixed: Collection[str] = ()
    patterns: Sequence[str] = ()
    """The suite's `volatile` patterns. Any text that they match may change."""
    recorded_during: TimeSpan | None = None
    """When the recorded trial ran. Without it, a time that has no date beside it may not change."""
    started: float = field(default_factory=lambda: time.time() - 1)
    """The Unix time from which the trial that is being replayed may have read the clock."""
    clock: Callable[[], float] = time.time

    def mask(self, value: Any) -> MaskedRequest:
        """Take the possibly volatile values out of a request."""
        pieces: list[str] = []
        return MaskedRequest(self._masked(value, pieces), tuple(pieces))

    def match(self, recorded: MaskedRequest, sent: MaskedRequest) -> list[Substitution] | None:
        """Return the values that changed if the two requests match, and None if they do not."""
        # `==` would take 1 for True, and 0 for False.
        if repr(recorded.shape) != repr(sent.shape):
            return None
        pairs = list(dict.fromkeys(zip(recorded.pieces, sent.pieces, strict=True)))
        changed = [(old, new) for old, new in pairs if old != new]
        ids = [(old, new) for old, new in changed if _ID.fullmatch(old)]
        one_to_one = len(ids) == len(dict(ids)) == len({new for _, new in ids})
        return changed if one_to_one and all(self._may_change(*pair) for pair in changed) else None

    def _may_change(self, old: str, new: str) -> bool:
        if old.startswith(_GAP) or new.startswith(_GAP):
            return old[0] == new[0]
        if old in self.fixed or new in self.fixed:
            return False
        if _GENERATED.search(f" at {old}"):  # An address is known only by the word before it.
            return bool(_GENERATED.search(f" at {new}"))
        if self._recorded_dates.formats_of(old) & self._current_dates.formats_of(new):
            return True
        if not self.recorded_during:
            return False
        current = TimeSpan(self.started, self.clock())
        if UNIX_TIME.fullmatch(old) and UNIX_TIME.fullmatch(new):
            return self.recorded_during.holds(old) and current.holds(new)
        return bool(self.recorded_during.zones_of(old) & current.zones_of(new))

    @cached_property
    def _recorded_dates(self) -> DateSpellings:
        return DateSpellings(self.recorded_days)

    @cached_property
    def _current_dates(self) -> DateSpellings:
        return DateSpellings(self.now)

    def _masked(self, value: Any, pieces: list[str]) -> Any:
        match value:
            case dict():
                return {key: self._masked(value[key], pieces) for key in sorted(value)}
            case list():
                return [self._masked(item, pieces) for item in _in_fixed_order(value)]
            case str():
                for pattern, mark in self._finders:
                    value = _take(pattern, mark, value, pieces)
        return value

    @cached_property
    def _finders(self) -> list[tuple[re.Pattern[str], str]]:
        """Pair each pattern with a prefix, which marks the matches of the suite's own patterns."""
        own = [(re.compile(pattern), _GAP) for pattern in self.patterns]
        dates = DateSpellings({*self.recorded_days, *self.now}).pattern
        return [*own, *((found, "") for found in (_GENERATED, dates, TIME_OF_DAY, UNIX_TIME))]


def apply_substitutions(reply: str, pairs: Iterable[Substitution]) -> str:
    """Replace the ids and dates that a recorded reply quotes from its request with the new ones."""
    swaps = {old.lstrip(_GAP): new.lstrip(_GAP) for old, new in pairs}
    # A short piece could be anywhere in the reply by chance, and a quote would break its JSON.
    safe = [old for old, new in swaps.items() if len(old) >= 8 and not re.search(r'["\\\n]', new)]
    if not safe:
        return reply
    pattern = "|".join(map(re.escape, sorted(safe, key=len, reverse=True)))
    # A new piece may hold an old one, as "ticket 12" does "ticket 1", and is swapped only once.
    reply = sub_across_chunks(pattern, lambda found: _GAP.join(swaps[found[0]]), reply)
    return re.sub(pattern, lambda found: swaps[found[0]], reply).replace(_GAP, "")


def _take(pattern: re.Pattern[str], mark: str, text: str, pieces: list[str]) -> str:
    def gap(found: re.Match[str]) -> str:
        if found[0]:
            pieces.append(mark + found[0])
        return found[0] and _GAP

    return pattern.sub(gap, text)


def _in_fixed_order(items: list[Any]) -> list[Any]:
    """Sort the results of parallel tool calls, which may be listed in the order they finished."""
    runs = groupby(items, key=lambda item: bool(_call_answered(item)))
    return [item for _, run in runs for item in sorted(run, key=_call_answered)]


def _call_answered(item: Any) -> str:
    """Return the id of the tool call that this item is the result of, or an empty string."""
    if not isinstance(item, dict) or item.get("type") == "function_call":
        return ""
    keys = ("tool_call_id", "tool_use_id", "call_id")
    return next((str(item[key]) for key in keys if key in item), "")
