"""Recognises the credentials in an HTTP request or reply by the names that they travel under."""

import dataclasses
import re
from collections.abc import Iterable, Iterator
from typing import Any

from evaluator.secrets import MASK
from evaluator.trace import Span, Trace

# This is narrower than the rule for variables, since `key` and `next_page_token` are usually data.
_FIELD = re.compile(
    r"(?:.*(?:(?:api|access|secret|private|subscription)key(?:id)?|secret|password|passwd"
    r"|(?:access|refresh|id|auth|api|bearer|session|security|csrf)token|credentials?)"
    r"|token|jwt|authorization|sessionid|(?:client)?assertion)"
)
_QUERY_FIELD = re.compile(rf"{_FIELD.pattern}|key|appid|auth|sig|.*signature")
_HEADER = re.compile(rf"{_FIELD.pattern}|.*(?:token|auth|authorization|signature|cookie)|xkey")
_NAMES_BY_PART = {"query": _QUERY_FIELD, "body": _FIELD}
_FIELD_IN_TEXT = re.compile(
    r'(?P<start>"(?P<key>[\w-]{1,60})" ?: ?"'
    r"|<(?:\w{1,20}:)?(?P<tag>[\w-]{1,60})(?: [^<>]{0,300})?>)"
    r'(?P<value>[^"<\s][^"<]*)'
)
"""A field in a body that is kept as text: XML, lines of JSON, or the start of a long JSON body."""
_SHORTEST_COOKIE = 12
"""A shorter cookie is more likely a preference, such as `en-US`, than a session."""
_DEEPEST = 50


def without_credentials(trace: Trace) -> Trace:
    """Mask the passwords and keys that a trace's spans sent, for storing it once it is graded."""

    def masked(span: Span) -> Span:
        if span.kind == "request" and isinstance(span.input, dict):
            return dataclasses.replace(span, input=mask_credentials(span.input))
        if span.kind in ("agent", "handoff") and isinstance(span.input, dict):  # A graph's state.
            span = dataclasses.replace(span, input=mask_fields(span.input))
        return dataclasses.replace(
            span, also_sent=each(span.also_sent), also_yielded=each(span.also_yielded)
        )

    def each(values: tuple[Any, ...]) -> tuple[Any, ...]:
        return tuple(map(mask_fields, values))

    spans = tuple(map(masked, trace.spans))
    return dataclasses.replace(trace, spans=spans, also_yielded=each(trace.also_yielded))


def mask_fields(value: Any) -> Any:
    """Mask the credential fields in a JSON value, at any depth."""
    return _masked(value, _FIELD, _DEEPEST)


def mask_credentials(message: dict[str, Any]) -> dict[str, Any]:
    """Mask the credential fields in a message's `query` and `body`, and leave its other parts."""
    return {
        part: _masked(data, _NAMES_BY_PART[part], _DEEPEST) if part in _NAMES_BY_PART else data
        for part, data in message.items()
    }


def credentials_in(message: dict[str, Any], headers: Iterable[tuple[str, str]]) -> Iterator[str]:
    """Yield the credentials in a message's `query` and `body`, and in its headers."""
    for part, names in _NAMES_BY_PART.items():
        yield from _in_fields(message.get(part), names)
    for name, value in headers:
        if name.lower() in ("cookie", "set-cookie"):
            cookies = value.split(";")[: 1 if name.lower() == "set-cookie" else None]
            values = (cookie.partition("=")[2].strip('"') for cookie in cookies)
            yield from (cookie for cookie in values if len(cookie) >= _SHORTEST_COOKIE)
        elif is_credential_header(name):
            yield value.rpartition(" ")[2]  # This leaves out a scheme such as `Bearer`.


def is_credential_header(name: str) -> bool:
    return _is_named(name, _HEADER)


def _is_named(name: str, names: re.Pattern[str]) -> bool:
    return bool(names.fullmatch(re.sub(r"[\W_]", "", name.lower())))


def _in_fields(data: Any, names: re.Pattern[str]) -> Iterator[str]:
    waiting = [("", data)]
    while waiting:
        name, value = waiting.pop()
        if isinstance(value, dict):
            waiting += value.items()
        elif isinstance(value, list):
            waiting += [(name, item) for item in value]
        elif isinstance(value, str) and _is_named(name, names):
            yield value
        elif isinstance(value, str) and not name:
            found = _FIELD_IN_TEXT.finditer(value)
            yield from (field["value"] for field in found if _is_credential(field))


def _is_credential(field: re.Match[str]) -> bool:
    return _is_named(field["key"] or field["tag"], _FIELD)


def _masked(value: Any, names: re.Pattern[str], depth: int, name: str = "") -> Any:
    if not depth or (isinstance(value, str) and _is_named(name, names)):
        return MASK
    if isinstance(value, str) and not name:
        return _FIELD_IN_TEXT.sub(lambda f: f["start"] + MASK if _is_credential(f) else f[0], value)
    if isinstance(value, dict):
        return {key: _masked(item, names, depth - 1, key) for key, item in value.items()}
    if isinstance(value, list):
        return [_masked(item, names, depth - 1, name) for item in value]
    return value
