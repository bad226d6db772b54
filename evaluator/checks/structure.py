"""Parses an answer as JSON and finds fields in it. Failures raise LookupError with a sentence."""

import json
import re
from typing import Any

from evaluator.text import listing, quote

_FENCED = re.compile(r"\A\s*```\w*\n(.*)```\s*\Z", re.DOTALL)


def as_json(answer: str) -> Any:
    """Parse an answer as JSON, allowing the Markdown code fence that models often add."""
    try:
        return json.loads(_FENCED.sub(r"\1", answer))
    except (ValueError, RecursionError):
        raise LookupError("It is not JSON.") from None


def field_at(path: str, value: Any) -> Any:
    """Return the field at a path such as `order.items[0].sku`. An empty path is the whole value."""
    for part in re.findall(r"[^.\[\]]+", path):
        if isinstance(value, dict) and part in value:
            value = value[part]
        elif isinstance(value, list) and part.isdecimal() and int(part) < len(value):
            value = value[int(part)]
        elif isinstance(value, dict) and value:
            raise LookupError(f"It has no {quote(part)}, only {listing(map(quote, value))}.")
        else:
            raise LookupError(f"There is no {quote(part)} in {quote(value)}.")
    return value
