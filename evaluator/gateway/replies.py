"""Reading a provider's reply, whole or streamed, for its model, its tokens and its errors."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from evaluator.gateway.prices import Tokens
from evaluator.text import clip


@dataclass
class Reading:
    model: str = ""
    tokens: Tokens = field(default_factory=Tokens)
    error: str | None = None
    error_status: int | None = None
    """The HTTP status that the error names, for one that came under a status of 200."""
    is_json: bool = False


def read_reply(body: bytes) -> Reading:
    reading = Reading()
    for event in events(body):
        reading.is_json = True
        # The Responses API and Anthropic's streams wrap the reply in an event.
        for part in (event, event.get("response"), event.get("message")):
            if isinstance(part, dict):
                reading.model = str(part.get("model") or part.get("modelVersion") or reading.model)
                reading.tokens = _with_counts(reading.tokens, part)
                _read_error(part, reading)
    return reading


def events(body: bytes) -> list[dict[str, Any]]:
    """One JSON document, server-sent events, or JSON Lines as Ollama streams them."""
    return _objects([body]) or _objects(line.removeprefix(b"data:") for line in body.splitlines())


def _objects(texts: Iterable[bytes]) -> list[dict[str, Any]]:
    found = []
    for text in texts:
        try:
            parsed = json.loads(text)
        except (ValueError, RecursionError):
            continue
        found += parsed if isinstance(parsed, list) else [parsed]
    return [item for item in found if isinstance(item, dict)]


def _read_error(part: dict[str, Any], reading: Reading) -> None:
    if not (error := part.get("error") or (part.get("type") == "error" and part)):
        return
    fields = error if isinstance(error, dict) else {}
    reading.error = str(fields.get("message") or error)
    if isinstance(code := fields.get("code"), int) and 400 <= code < 600:
        reading.error_status = code
    elif fields.get("type") == "invalid_request_error" or code == "context_length_exceeded":
        reading.error_status = 400


def error_message(body: bytes) -> str:
    return clip(read_reply(body).error or body.decode(errors="replace"), 500) or "no message"


def _with_counts(before: Tokens, part: dict[str, Any]) -> Tokens:
    usage = part.get("usage") or part.get("usageMetadata") or part  # Ollama's are at the top.
    if not isinstance(usage, dict):
        return before
    details = usage.get("prompt_tokens_details") or usage.get("input_tokens_details")
    # Anthropic counts cached tokens apart from the input, and Gemini its thinking from the output.
    read = _sum(usage, "cache_read_input_tokens")
    written = _sum(usage, "cache_creation_input_tokens")
    given = _first(usage, "prompt_tokens", "promptTokenCount", "prompt_eval_count") or (
        _sum(usage, "input_tokens") + read + written
    )
    made = _first(usage, "completion_tokens", "output_tokens", "eval_count")
    made += _sum(usage, "candidatesTokenCount", "thoughtsTokenCount")
    read = read or _sum(usage, "cachedContentTokenCount") or _sum(details, "cached_tokens")
    # A stream's counts are running totals.
    given = max(before.input, given)
    read = min(max(before.cache_read, read), given)
    return Tokens(
        input=given,
        output=max(before.output, made),
        cache_read=read,
        cache_written=min(max(before.cache_written, written), given - read),
    )


def _first(usage: dict[str, Any], *names: str) -> int:
    return next(filter(None, (_sum(usage, name) for name in names)), 0)


def _sum(usage: Any, *names: str) -> int:
    counts = (usage.get(name) for name in names if isinstance(usage, dict))
    return sum(number for number in counts if isinstance(number, int) and number > 0)
