"""Text and mappings that work like the built-in ones, and tell a function how they are used."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any


class _WatchedText(str):
    """Text that also asks a function whether it equals another."""

    also_equals: Callable[[str], bool]
    __hash__ = str.__hash__

    def __eq__(self, other: object) -> bool:
        return isinstance(other, str) and (self.also_equals(str(other)) or str(self) == str(other))

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        return str, (str(self),)


class _WatchedMapping(dict[str, Any]):
    """A mapping that reports each key which it is asked about and lacks."""

    on_missing: Callable[[str], None] | None = None

    def __contains__(self, key: object) -> bool:
        is_there = super().__contains__(key)
        if self.on_missing and isinstance(key, str) and not is_there:
            self.on_missing(key)
        return is_there

    def get(self, key: str, default: Any = None, /) -> Any:
        return self[key] if self.__contains__(key) else default

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        return dict, (dict(self),)


def watch_text(text: str, also_equals: Callable[[str], bool]) -> str:
    """Return the text, which is now also equal to whatever the function accepts."""
    watched = _WatchedText(text)
    watched.also_equals = also_equals
    return watched


def watch_keys(value: Any, on_missing: Callable[[str], None]) -> Any:
    """Return a mapping that tells the function of each missing key, or another value as it is."""
    if not isinstance(value, dict):
        return value
    watched = _WatchedMapping(value)
    watched.on_missing = on_missing
    return watched
