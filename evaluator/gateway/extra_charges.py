"""Finds what a reply shows of searches, images and other services that are billed separately."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from evaluator.gateway.prices import ExtraCharges, TokenCounts
from evaluator.trace.messages import mappings

_BILLED_BY_THE_PROMPT = re.compile(r"gemini-[12]\.")
"""These models bill one search for a grounded prompt. Later ones bill each query."""
_ALWAYS_SEARCHES = re.compile(r"-search-(preview|api)|:online$")

_Parts = Sequence[Mapping[str, Any]]


def extra_charges(parts: _Parts, model: str, tokens: TokenCounts) -> ExtraCharges:
    """Read the charges from the JSON objects of a reply, whole or streamed."""
    items = _output_items(parts)
    searches = max(
        items["web_search_call"],
        _anthropic_searches(parts),
        _gemini_searches(parts, model),
        int(bool(_ALWAYS_SEARCHES.search(model))),
    )
    # The image tool of the Responses API is billed apart, and its tokens are in no count.
    images = items["image_generation_call"] + (0 if tokens.output else _images(parts))
    return ExtraCharges(
        web_searches=searches,
        file_searches=items["file_search_call"],
        images=images,
        has_unknown=bool(items["code_interpreter_call"]),
    )


def _output_items(parts: _Parts) -> defaultdict[str, int]:
    """Count the Responses API's items by type. A stream ends by listing them all again."""
    counts: defaultdict[str, int] = defaultdict(int)
    outputs = [items for part in parts if (items := mappings(part.get("output")))]
    for item in outputs[-1] if outputs else ():
        # Opening a page that a search found is an item of the same type, and is not billed.
        actions = [action.get("type") for action in mappings([item.get("action")])]
        counts[str(item.get("type"))] += actions in ([], ["search"])
    return counts


def _anthropic_searches(parts: _Parts) -> int:
    usages = mappings([part.get("usage") for part in parts])
    tools = mappings([usage.get("server_tool_use") for usage in usages])
    counts = (tool.get("web_search_requests") for tool in tools)
    return max((count for count in counts if isinstance(count, int)), default=0)


def _gemini_searches(parts: _Parts, model: str) -> int:
    candidates = [candidate for part in parts for candidate in mappings(part.get("candidates"))]
    groundings = mappings([candidate.get("groundingMetadata") for candidate in candidates])
    queries = {str(query) for each in groundings for query in each.get("webSearchQueries") or ()}
    return min(len(queries), 1) if _BILLED_BY_THE_PROMPT.search(model) else len(queries)


def _images(parts: _Parts) -> int:
    """Count the images in a reply of OpenAI's Images API, of Imagen or of a Bedrock image model."""
    listed = (
        item
        for part in parts
        for key in ("data", "predictions")
        for item in mappings(part.get(key))
    )
    encoded = (part["images"] for part in parts if isinstance(part.get("images"), list))
    is_image = {"b64_json", "url", "bytesBase64Encoded"}.intersection
    return sum(bool(is_image(item)) for item in listed) + sum(map(len, encoded))
