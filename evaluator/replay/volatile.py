"""Match two requests that differ only in volatile text: ids, memory addresses and today's date.

Such text is not simply blanked out. The two requests are lined up, and every pair of values that
differ needs a reason: both are the day's date, or the recorded one is known to be generated.
"""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime
from functools import cached_property
from itertools import groupby
from typing import Any

from evaluator.replay.streams import sub_across_chunks

_MONTH = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*"
_TIME = r"(?:(?:T|,? (?:at )?)\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[AP]M)?)?"
_DATE = re.compile(
    r"\b(?:(?:Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)day,? )?"
    rf"(?P<day>\d{{4}}-\d\d-\d\d|\d\d?[/.]\d\d?[/.]\d{{4}}|{_MONTH} \d\d?, \d{{4}}"
    rf"|\d\d? {_MONTH} \d{{4}}){_TIME}(?!\d)"
)
_DAY_FORMATS = (
    *("%Y-%m-%d", "%m/%d/%Y", "%d/%m/%Y", "%d.%m.%Y"),
    *("%B %d, %Y", "%b %d, %Y", "%d %B %Y", "%d %b %Y"),
)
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
        if _DATE.fullmatch(old):
            return bool(_formats_of(old, self.recorded_days) & _formats_of(new, self.now))
        return old not in self.fixed and new not in self.fixed and not _DATE.fullmatch(new)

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
        return [*own, (_GENERATED, ""), (_DATE, "")]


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


def _formats_of(piece: str, days: Collection[date]) -> set[str]:
    """Return the date formats under which the text reads as one of the given days."""
    if not (found := _DATE.fullmatch(piece)):
        return set()
    formats = set()
    for form in _DAY_FORMATS:
        try:
            if datetime.strptime(found["day"], form).date() in days:
                formats.add(form.replace("%b", "%B"))  # May is both.
        except ValueError:
            continue
    return formats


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
