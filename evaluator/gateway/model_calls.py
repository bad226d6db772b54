"""Recognises a model call by its shape, whichever host it is sent to.

A path is not enough, because a tool may well post to `/messages` or `/api/chat` at its own service.
Treating that as a model call would replay it and hide it from `hosts`, so the body must fit too.
"""

import json
import re
from typing import Any

_CLOUD_MODEL = r"/(publishers/[^/]+/models|endpoints)/[^/]+"
_REQUIRED_FIELDS = {
    r"/chat/completions$": ("messages",),
    r"/completions$": ("model", "prompt"),
    r"/responses(/input_tokens)?$": ("model", "input"),
    r"/responses$": ("model", "previous_response_id"),
    r"/messages$": ("model", "messages", "max_tokens"),
    r"/messages/count_tokens$": ("model", "messages"),
    r":(generateContent|streamGenerateContent|countTokens)$": ("contents",),
    r":embedContent$": ("content",),
    r":batchEmbedContents$": ("requests",),
    rf"{_CLOUD_MODEL}:(rawPredict|streamRawPredict)$": ("messages",),
    r"/(publishers/[^/]+|v1beta)/models/[^/]+:predict$": ("instances",),
    r"/model/.+/converse(-stream)?$": ("messages",),
    r"/model/.+/count-tokens$": ("input",),
    r"/model/.*(anthropic|amazon|cohere|meta|mistral|stability|bedrock)[.:].+/invoke[\w-]*$": (),
    r"/api/chat$": ("model", "messages"),
    r"/api/(generate|embeddings)$": ("model", "prompt"),
    r"/(api/embed|embeddings|audio/speech)$": ("model", "input"),
    r"/deployments/[^/]+/embeddings$": ("input",),
    r"/images/(generations|edits)$": ("prompt",),
    r"/audio/(transcriptions|translations)$": ("model", "file"),
}
"""For each path, the fields that the body of a call to a model's API always has."""

_FORM_FIELD = re.compile(rb'form-data; name="(\w+)[^\r]*\r\n(?:[^\r]+\r\n)*\r\n([^\r]{0,200})')


def has_model_path(method: str, path: str) -> bool:
    """Return whether a request could be a model call, before its body has been read."""
    return method == "POST" and any(re.search(pattern, path) for pattern in _REQUIRED_FIELDS)


def has_model_shape(method: str, path: str, body: bytes) -> bool:
    """Return whether a request's path and body are both those of a model's API."""
    shapes = [fields for pattern, fields in _REQUIRED_FIELDS.items() if re.search(pattern, path)]
    given = body_fields(body).keys() if method == "POST" and shapes else ()
    return bool(given) and any(set(fields).issubset(given) for fields in shapes)


def is_listing(path: str) -> bool:
    """Return whether the path is one at which a model's server describes its models."""
    return path.endswith(("/models", "/api/tags", "/api/show"))


def body_fields(body: bytes) -> dict[str, Any]:
    """Return the fields of a JSON object, or the start of each field of a multipart form."""
    if body.startswith(b"--"):
        found = _FORM_FIELD.findall(body)
        return {name.decode(): value.decode(errors="replace") for name, value in found}
    try:
        parsed = json.loads(body)
    except (ValueError, RecursionError):
        return {}
    return parsed if isinstance(parsed, dict) else {}
