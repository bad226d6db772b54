"""Extracts the model, the token counts and any error from a provider's reply, whole or streamed.

`genai_prices.extract_usage` cannot do this job. It must be told the provider and the API, raises
for a model that it has no price for, and knows neither Ollama nor counts spread over a stream.
"""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from evaluator.gateway.prices import TokenCounts
from evaluator.trace.messages import mappings


@dataclass
class ReplySummary:
    """What the gateway needs to know of a provider's reply: its model, tokens and error."""

    model: str = ""
    tokens: TokenCounts = field(default_factory=TokenCounts)
    error: Mapping[str, Any] | None = None
    """The provider's error object, which can arrive even with a status of 200."""
    is_json: bool = False


def summarize_reply(body: bytes) -> ReplySummary:
    """Read a reply's body, in any provider's format."""
    summary = ReplySummary()
    for event in events(body):
        summary.is_json = True
        # The Responses API and Anthropic's streams wrap the reply in an event.
        for part in (event, event.get("response"), event.get("message")):
            if isinstance(part, dict):
                summary.model = str(part.get("model") or part.get("modelVersion") or summary.model)
                summary.tokens = _with_counts(summary.tokens, part)
                summary.error = _error_in(part) or summary.error
    return summary


def events(body: bytes) -> list[dict[str, Any]]:
    """Parse the JSON objects in a body: one document, server-sent events or JSON Lines."""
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


def _error_in(part: dict[str, Any]) -> Mapping[str, Any] | None:
    # OpenRouter puts an error in the choice that it cut short, beside the text so far.
    cut_short = (c for c in mappings(part.get("choices")) if c.get("finish_reason") == "error")
    error = (
        part.get("error")
        or (part.get("type") == "error" and part)
        or next((choice.get("error") or "The reply was cut short." for choice in cut_short), None)
    )
    if not error:
        return None
    return error if isinstance(error, dict) else {"message": error}


def _with_counts(before: TokenCounts, part: dict[str, Any]) -> TokenCounts:
    usage = part.get("usage") or part.get("usageMetadata") or part  # Ollama has no wrapper.
    if not isinstance(usage, dict):
        return before
    details = usage.get("prompt_tokens_details") or usage.get("input_tokens_details")
    # Anthropic's input count leaves out cached tokens, and Gemini's output leaves out thinking.
    read = _sum(usage, "cache_read_input_tokens")
    written = _sum(usage, "cache_creation_input_tokens")
    given = _first(usage, "prompt_tokens", "promptTokenCount", "prompt_eval_count") or (
        _sum(usage, "input_tokens") + read + written
    )
    given += _sum(usage, "toolUsePromptTokenCount")
    made = _first(usage, "completion_tokens", "output_tokens", "eval_count")
    made += _sum(usage, "candidatesTokenCount", "thoughtsTokenCount")
    read = read or _sum(usage, "cachedContentTokenCount") or _sum(details, "cached_tokens")
    written = written or _sum(details, "cache_write_tokens")
    # A stream's counts are running totals.
    given = max(before.input, given)
    read = min(max(before.cache_read, read), given)
    return TokenCounts(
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
