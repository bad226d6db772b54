"""Finds the credentials in a service's requests and replies, to keep them out of what is stored."""

import re
from collections.abc import Iterable, Iterator
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

from evaluator.gateway.messages import Headers
from evaluator.gateway.proxy.exchange import (
    ServiceExchange,
    ServiceReply,
    ServiceRequest,
    group_fields,
    parse_body,
)
from evaluator.secrets import MASK, Redactor

# This is narrower than the rule for variables, since `key` and `next_page_token` are usually data.
_FIELD = re.compile(
    r"(?:.*(?:(?:api|access|secret|private|subscription)key(?:id)?|secret|password|passwd"
    r"|(?:access|refresh|id|auth|api|bearer|session|security|csrf)token|credentials?)"
    r"|token|jwt|authorization|sessionid|(?:client)?assertion)"
)
_QUERY_FIELD = re.compile(rf"{_FIELD.pattern}|key|appid|auth|sig|.*signature")
_HEADER = re.compile(rf"{_FIELD.pattern}|.*(?:token|auth|authorization|signature)")
_SHORTEST_COOKIE = 12
"""A shorter cookie is more likely a preference, such as `en-US`, than a session."""


def describe_request(request: ServiceRequest) -> dict[str, Any]:
    """Return a request as JSON data with no headers, and with its credentials masked."""
    url = urlsplit(request.url)
    query = group_fields(parse_qsl(url.query, keep_blank_values=True))
    return {
        "method": request.method,
        "url": f"{url.scheme}://{url.netloc}{unquote(url.path)}",
        "query": _mask_fields(query, _QUERY_FIELD),
        "body": _mask_fields(request.content, _FIELD),
    }


def sent_credentials(exchanges: Iterable[ServiceExchange]) -> Redactor:
    """Return a redactor for the credentials that a trial's requests carried."""
    found: list[str] = []
    for request in (exchange.request for exchange in exchanges if exchange.request):
        query = group_fields(parse_qsl(urlsplit(request.url).query))
        found += _in_headers(request.headers)
        found += _in_fields(query, _QUERY_FIELD)
        found += _in_fields(request.content, _FIELD)
    return Redactor(found)


def issued_credentials(replies: Iterable[ServiceReply]) -> Redactor:
    """Return a redactor for the cookies and tokens that services gave to a trial."""
    return Redactor(
        value
        for reply in replies
        for value in (
            *_in_headers(reply.headers),
            *_in_fields(parse_body(reply.headers, reply.body), _FIELD),
        )
    )


def is_credential_header(name: str) -> bool:
    return "cookie" in name.lower() or _is_named(name, _HEADER)


def _is_named(name: str, pattern: re.Pattern[str]) -> bool:
    return bool(pattern.fullmatch(re.sub(r"[\W_]", "", name.lower())))


def _in_headers(headers: Headers) -> Iterator[str]:
    for name, value in headers:
        if name.lower() in ("cookie", "set-cookie"):
            cookies = value.split(";")[: 1 if name.lower() == "set-cookie" else None]
            values = (cookie.partition("=")[2].strip('"') for cookie in cookies)
            yield from (cookie for cookie in values if len(cookie) >= _SHORTEST_COOKIE)
        elif is_credential_header(name):
            yield value.rpartition(" ")[2]  # This leaves out a scheme such as `Bearer`.


def _in_fields(data: Any, pattern: re.Pattern[str]) -> Iterator[str]:
    if isinstance(data, list):
        for item in data:
            yield from _in_fields(item, pattern)
    elif isinstance(data, dict):
        for name, value in data.items():
            if isinstance(value, str) and _is_named(name, pattern):
                yield value
            else:
                yield from _in_fields(value, pattern)


def _mask_fields(data: Any, pattern: re.Pattern[str]) -> Any:
    if isinstance(data, list):
        return [_mask_fields(item, pattern) for item in data]
    if not isinstance(data, dict):
        return data
    return {
        name: MASK
        if isinstance(value, str) and _is_named(name, pattern)
        else _mask_fields(value, pattern)
        for name, value in data.items()
    }
