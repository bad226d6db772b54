"""The proxy's record of the requests that a trial made to services."""

import contextlib
import dataclasses
import email.policy
import json
import time
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal
from urllib.parse import parse_qsl, unquote, urlsplit

from evaluator.gateway.messages import Headers
from evaluator.worker.hosts import HostMode, host_label
from evaluator.worker.jsonable import to_jsonable

LARGEST_TRACED_BODY = 2**16
LARGEST_RECORDED_BODY = 8 * 2**20
LARGEST_RECORDING = 32 * 2**20
"""The most that one trial's requests to recorded hosts and their replies may come to."""

ExchangeState = Literal[
    "waiting",  # No reply has begun.
    "streaming",  # The reply has begun, and has not ended.
    "answered",
    "replayed",
    "blocked",
    "not_recorded",  # A replay had no answer for it, so it was not sent.
    "unreachable",  # The server could not be reached, or it broke off its reply.
    "abandoned",  # The client disconnected before any reply began.
    "distrusted",  # The client would not accept the proxy's certificate.
]


def header_value(headers: Headers, name: str) -> str:
    """Return the first header with that lower-case name, or an empty string."""
    return next((value for key, value in headers if key.lower() == name), "")


def parse_body(headers: Headers, body: bytes) -> Any:
    """Return a body as JSON data, as a form's fields, or else as text."""
    text, content_type = body.decode(errors="replace"), header_value(headers, "content-type")
    with contextlib.suppress(ValueError, RecursionError):
        data = json.loads(text)
        if (
            to_jsonable(data) == data
        ):  # Otherwise it is too deep to store, or holds NaN or the like.
            return data
    if "x-www-form-urlencoded" in content_type and "=" in text:
        return group_fields(parse_qsl(text, keep_blank_values=True))
    if "multipart/form-data" in content_type and (fields := _form_parts(content_type, body)):
        return group_fields(fields)
    # A multipart body's boundary is random, and would make every upload look different.
    boundary = content_type.partition("boundary=")[2].partition(";")[0].strip('"')
    return text.replace(boundary, "boundary") if boundary else text


def _form_parts(content_type: str, body: bytes) -> list[tuple[str, Any]]:
    """Return the fields of a multipart form. A file's value has its `filename` and `content`."""
    head = f"Content-Type: {content_type}\r\n\r\n".encode(errors="replace")
    fields: list[tuple[str, Any]] = []
    for part in email.message_from_bytes(head + body, policy=email.policy.HTTP).iter_parts():
        content = part.get_payload(decode=True)  # It is None if the file is itself an email.
        text = (content if isinstance(content, bytes) else bytes(part)).decode(errors="replace")
        name, filename = part.get_param("name", "", "content-disposition"), part.get_filename()
        fields.append((str(name), {"filename": filename, "content": text} if filename else text))
    return fields


def group_fields(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Return a query's or a form's fields by name. A repeated name has a list of values."""
    grouped: dict[str, list[Any]] = {}
    for name, value in pairs:
        grouped.setdefault(name, []).append(value)
    return {name: values if values[1:] else values[0] for name, values in grouped.items()}


@dataclass(frozen=True, kw_only=True)
class ServiceRequest:
    """An HTTP request from a trial to a service."""

    method: str
    url: str
    headers: Headers
    body: bytes
    is_complete: bool = True
    """Whether `body` is the whole body. Only the start of a large one is kept."""

    @cached_property
    def content(self) -> Any:
        return parse_body(self.headers, self.body)

    @property
    def is_readable(self) -> bool:
        """Whether all that was sent can be searched: the body is whole, and is plain text."""
        try:
            self.body.decode()
        except UnicodeDecodeError:
            return False
        return self.is_complete and not header_value(self.headers, "content-encoding")

    def cut_to(self, size: int) -> "ServiceRequest":
        """Return the request with at most that much of its body."""
        if len(self.body) <= size:
            return self
        return dataclasses.replace(self, body=self.body[:size], is_complete=False)

    def describe(self) -> dict[str, Any]:
        """Return the request as JSON data, without its headers."""
        url = urlsplit(self.url)
        return {
            "method": self.method,
            "url": to_jsonable(f"{url.scheme}://{url.netloc}{unquote(url.path)}"),
            "query": group_fields(parse_qsl(url.query, keep_blank_values=True)),
            "body": self.content,
        }


@dataclass(frozen=True, kw_only=True)
class ServiceReply:
    """A service's complete reply, with any compression removed."""

    status: int
    headers: Headers
    body: bytes


@dataclass(kw_only=True)
class ServiceExchange:
    """One request to a service and what came of it, or one connection that could not be read."""

    host: str
    port: int
    mode: HostMode
    span: int | None
    """The id of the span that made it. It is None for a child process, and 0 outside any span."""
    request: ServiceRequest | None = None
    """It is None if the proxy passed the connection on without reading it."""
    is_model_call: bool = False
    is_setup: bool = False
    """Whether the case's `setup` function made it, before the crew started."""
    state: ExchangeState = "waiting"
    error: str | None = None
    status: int | None = None
    reply_bytes: int = 0
    reply: ServiceReply | None = None
    """The reply, if its host is recorded and it is not too large."""
    started: float = field(default_factory=time.monotonic)
    ended: float | None = None
    silent_since: float | None = None
    """When the proxy began to wait for the rest of a reply, if it is still waiting."""

    @property
    def label(self) -> str:
        return host_label(self.host, self.port)

    def end(self, state: ExchangeState, error: str | None = None) -> None:
        self.state, self.error, self.ended = state, error, time.monotonic()
