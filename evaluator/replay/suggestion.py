"""Suggests a `volatile` pattern for a value that ends a replay and differs in every trial."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

_TOKENS = re.compile(r"[\w.:+-]*\w|\S|\s+")
_CONTEXT_TOKENS = 4


class VolatileValueFinder:
    """Follows the one value on which a replay ended through the live trials that come after it."""

    def __init__(self, diff: str) -> None:
        self._pattern = _pattern_of_the_changed_value(diff)
        self._values: list[str | None] = []

    def add_trial(self, requests: Iterable[bytes]) -> None:
        """Note the value in one live trial's model requests."""
        if self._pattern:
            texts = (text for request in requests for text in _texts(request))
            found = (re.search(self._pattern, text) for text in texts)
            self._values.append(next((match[0] for match in found if match), None))

    @property
    def suggestion(self) -> str | None:
        """A pattern for the value, if at least two trials had it and no two of them agreed."""
        values = [value for value in self._values if value]
        return self._pattern if 1 < len(values) == len(set(values)) else None


def _pattern_of_the_changed_value(diff: str) -> str | None:
    """Describe the first token that differs between two lines, by the words before it."""
    old, new = (
        _TOKENS.findall(next((line[2:] for line in diff.splitlines() if line[:1] == sign), ""))
        for sign in "-+"
    )
    index = next((i for i, (a, b) in enumerate(zip(old, new, strict=False)) if a != b), None)
    if not index or len(old) != len(new):
        return None
    context = "".join(new[max(0, index - _CONTEXT_TOKENS) : index]).lstrip()
    if not any(map(str.isalpha, context)):  # Such a pattern would hide real edits as well.
        return None
    value = r"\d+" if (old[index] + new[index]).isdecimal() else r"[\w.:+-]*\w"
    return re.escape(context).replace("\\ ", " ") + value


def _texts(request: bytes) -> Iterator[str]:
    try:
        pending: list[Any] = [json.loads(request)]
    except (ValueError, RecursionError):
        return
    while pending:
        value = pending.pop()
        if isinstance(value, str):
            yield value
        elif isinstance(value, dict | list):
            pending += value.values() if isinstance(value, dict) else value
