"""Reading a provider's reply, whole or streamed, for its model, its tokens and its errors."""

import contextlib
import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from evaluator.text import clip


@dataclass
class Reading:
    model: str = ""
    input_tokens: int = 0
    """All of them, cached ones included."""
    cached_tokens: int = 0
    output_tokens: int = 0
    error: str | None = None
    is_json: bool = False


def read_reply(body: bytes) -> Reading:
    reading = Reading()
    for event in _events(body):
        reading.is_json = True
        # The Responses API and Anthropic's streams wrap the reply in an event.
        for part in (event, event.get("response"), event.get("message")):
            if isinstance(part, dict):
                _read_part(part, reading)
    return reading


def error_message(body: bytes) -> str:
    return read_reply(body).error or clip(body.decode(errors="replace"), 300) or "no message"


def _events(body: bytes) -> Iterator[dict[str, Any]]:
    streamed = [line[5:] for line in body.splitlines() if line.startswith(b"data:")]
    for chunk in streamed or [body]:
        with contextlib.suppress(ValueError, RecursionError):
            parsed = json.loads(chunk)
            items = parsed if isinstance(parsed, list) else [parsed]
            yield from (item for item in items if isinstance(item, dict))


def _read_part(part: dict[str, Any], reading: Reading) -> None:
    reading.model = str(part.get("model") or part.get("modelVersion") or reading.model)
    if error := part.get("error") or (part.get("type") == "error" and part):
        reading.error = clip(
            str(error.get("message", error) if isinstance(error, dict) else error), 500
        )
    usage = part.get("usage") or part.get("usageMetadata")
    if not isinstance(usage, dict):
        return
    details = usage.get("prompt_tokens_details") or usage.get("input_tokens_details")
    # Anthropic counts cached tokens apart from the input, and Gemini its thinking from the output.
    read = _sum(usage, "cache_read_input_tokens")
    apart = read + _sum(usage, "cache_creation_input_tokens")
    given = _first(usage, "prompt_tokens", "input_tokens", "promptTokenCount") + apart
    made = _first(usage, "completion_tokens", "output_tokens")
    made += _sum(usage, "candidatesTokenCount", "thoughtsTokenCount")
    cached = read + _sum(usage, "cachedContentTokenCount") + _sum(details, "cached_tokens")
    # A stream's counts are running totals.
    reading.input_tokens = max(reading.input_tokens, given)
    reading.output_tokens = max(reading.output_tokens, made)
    reading.cached_tokens = min(max(reading.cached_tokens, cached), reading.input_tokens)


def _first(usage: dict[str, Any], *names: str) -> int:
    return next(filter(None, (_sum(usage, name) for name in names)), 0)


def _sum(usage: Any, *names: str) -> int:
    counts = (usage.get(name) for name in names if isinstance(usage, dict))
    return sum(number for number in counts if isinstance(number, int) and number > 0)
