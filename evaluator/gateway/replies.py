"""Extracts the model, the token counts and any error from a provider's reply, whole or streamed.

`genai_prices.extract_usage` cannot do this job. It must be told the provider and the API, raises
for a model that it has no price for, and knows neither Ollama nor counts spread over a stream.
"""

import contextlib
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from evaluator import eventstream
from evaluator.gateway.extra_charges import extra_charges
from evaluator.gateway.prices import ExtraCharges, TokenCounts
from evaluator.trace.messages import mappings

_INPUT_TOTALS = (
    *("prompt_tokens", "promptTokenCount", "prompt_eval_count"),
    *("inputTextTokenCount", "prompt_token_count"),
)
_OUTPUT_TOTALS = (
    *("completion_tokens", "output_tokens", "outputTokens"),
    *("eval_count", "generation_token_count"),
)


@dataclass
class ReplySummary:
    """What the gateway needs to know of a provider's reply: its model, tokens and error."""

    model: str = ""
    tokens: TokenCounts = field(default_factory=TokenCounts)
    extras: ExtraCharges = field(default_factory=ExtraCharges)
    error: Mapping[str, Any] | None = None
    """The provider's error object, which can arrive even with a status of 200."""
    is_json: bool = False


def summarize_reply(body: bytes) -> ReplySummary:
    """Read a reply's body, in any provider's format."""
    summary = ReplySummary()
    # The streams of the Responses API, Anthropic and Bedrock wrap parts of the reply in an event.
    wrappers = ("response", "message", "metadata" if eventstream.is_event_stream(body) else "")
    parts = [part for e in events(body) for part in mappings([e, *map(e.get, wrappers)])]
    for part in parts:
        summary.is_json = True
        summary.model = str(part.get("model") or part.get("modelVersion") or summary.model)
        summary.tokens = _with_counts(summary.tokens, part)
        summary.error = _error_in(part) or summary.error
    summary.extras = extra_charges(parts, summary.model, summary.tokens)
    return summary


def events(body: bytes) -> list[dict[str, Any]]:
    """Parse the JSON objects in a body: one document, JSON Lines, or any provider's stream."""
    if eventstream.is_event_stream(body):
        with contextlib.suppress(ValueError):
            found = (event.get("chunk", event) for event in eventstream.decode_events(body))
            return [event for event in found if isinstance(event, dict)]
        return [{"error": "Its stream was damaged."}]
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


def _error_in(part: Mapping[str, Any]) -> Mapping[str, Any] | None:
    for name, detail in part.items():  # Bedrock ends a stream with an event that names the error.
        if name.endswith("Exception") and isinstance(detail, dict):
            return {"type": name, **detail}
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


def _with_counts(before: TokenCounts, part: Mapping[str, Any]) -> TokenCounts:
    usage = part.get("usage") or part.get("usageMetadata") or part  # Ollama has no wrapper.
    if not isinstance(usage, dict):
        return before
    details = usage.get("prompt_tokens_details") or usage.get("input_tokens_details")
    made_details = usage.get("completion_tokens_details") or usage.get("output_tokens_details")
    # Anthropic's and Bedrock's input leaves out cached tokens, and Gemini's output its thinking.
    read = _sum(usage, "cache_read_input_tokens", "cacheReadInputTokens")
    written = _sum(usage, "cache_creation_input_tokens", "cacheWriteInputTokens")
    given = _first(usage, *_INPUT_TOTALS) or (
        _sum(usage, "input_tokens", "inputTokens") + read + written
    )
    given += _sum(usage, "toolUsePromptTokenCount")
    made = _first(usage, *_OUTPUT_TOTALS)
    made += _sum(usage, "candidatesTokenCount", "thoughtsTokenCount")
    if given and made:  # Some servers count reasoning only in the total.
        made = max(made, _sum(usage, "total_tokens") - given)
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
        image_input=max(before.image_input, _of_kind("image", details, usage, "prompt")),
        image_output=max(before.image_output, _of_kind("image", made_details, usage, "candidates")),
        audio_input=max(before.audio_input, _of_kind("audio", details, usage, "prompt")),
        audio_output=max(before.audio_output, _of_kind("audio", made_details, usage, "candidates")),
    )


def _of_kind(kind: str, details: Any, usage: dict[str, Any], side: str) -> int:
    """Count the image or audio tokens in OpenAI's `details`, or in Gemini's list for one side."""
    listed = mappings(usage.get(f"{side}TokensDetails"))
    in_list = (_sum(each, "tokenCount") for each in listed if each.get("modality") == kind.upper())
    return _sum(details, f"{kind}_tokens") + sum(in_list)


def _first(usage: dict[str, Any], *names: str) -> int:
    return next(filter(None, (_sum(usage, name) for name in names)), 0)


def _sum(usage: Any, *names: str) -> int:
    counts = (usage.get(name) for name in names if isinstance(usage, dict))
    return sum(number for number in counts if isinstance(number, int) and number > 0)
