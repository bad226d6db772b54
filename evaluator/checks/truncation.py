"""Shortens evidence so that it fits in the judge's prompt, or on the page where it is labelled.

The longest texts lose their middles first, all down to one length. If 200 characters each is still
too much, the longest lists lose their middle items in the same way.
"""

import bisect
import json
from collections.abc import Callable
from typing import Any

from evaluator.checks.questions import CannotJudge

_SHORTEST_TEXT, _SHORTEST_LIST = 200, 2


def truncate_evidence(evidence: Any, most: int) -> Any:
    """Cut JSON-like data to at most `most` characters. Data that fits is returned as it is."""
    if _size(evidence) <= most:
        return evidence

    def largest(least: int, cut: Callable[[int], Any]) -> Any:
        fitting = bisect.bisect(range(least, most), most, key=lambda n: _size(cut(n)))
        return cut(least + fitting - 1) if fitting else None

    part = largest(_SHORTEST_TEXT, lambda n: _cut(evidence, n, None)) or largest(
        _SHORTEST_LIST, lambda n: _cut(evidence, _SHORTEST_TEXT, n)
    )
    if not part:
        raise CannotJudge(
            f"The evidence cannot be cut to {most:,} characters. "
            "Raise the judge's `max_characters`, or choose fewer spans with `about`."
        )
    return part


def _cut(value: Any, characters: int, items: int | None) -> Any:
    match value:
        case str() if len(value) > characters:
            half = characters // 2
            return f"{value[:half]} [{len(value) - 2 * half} characters cut] {value[-half:]}"
        case dict():
            return {key: _cut(item, characters, items) for key, item in value.items()}
        case list() | tuple():
            if items and len(value) > items:
                half = items // 2
                value = [*value[:half], {"items_cut": len(value) - 2 * half}, *value[-half:]]
            return [_cut(item, characters, items) for item in value]
    return value


def _size(data: Any) -> int:
    return len(json.dumps(data, ensure_ascii=False))
