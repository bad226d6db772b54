"""Reads the spans of kind `request`, which describe what a trial sent to other services."""

import itertools
import math
import re
from collections.abc import Iterable
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError

from evaluator.trace import Span, Trace
from evaluator.worker.hosts import host_label

_MOVED = (301, 307, 308)
_REDIRECTS = (*_MOVED, 302, 303)
_LOGIN = re.compile(r"/(?:(?:log|sign)[-_]?in|sso|authorize)\b", re.IGNORECASE)


class TracedRequest(BaseModel):
    """The input and output of a request span. One that was not read has only a host and a port."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    host: str
    port: int
    method: str = ""
    url: str = ""
    query: dict[str, Any] = {}
    body: Any = None
    truncated: bool = False
    """Whether `body` is not all that was sent, because that was long, compressed or binary."""
    model_call: bool = False
    setup: bool = False
    """Whether `setup` sent it, or an app as it started or filled a page, and not the crew."""
    app: bool = False
    """Whether it went to one of the trial's own apps."""
    status: int | None = None
    replayed: bool = False

    @property
    def label(self) -> str:
        return host_label(self.host, self.port)

    @property
    def path(self) -> str:
        return "/" + self.url.split("/", 3)[-1] if self.url.count("/") > 2 else "/"


def requests_in(spans: Iterable[Span]) -> list[tuple[Span, TracedRequest]]:
    """Return each request span with its contents, in the order in which they began."""
    found = []
    for span in sorted((s for s in spans if s.kind == "request"), key=lambda span: span.start):
        try:
            found.append((span, TracedRequest.model_validate(span.input | (span.output or {}))))
        except (ValidationError, TypeError):  # The worker's spans are untrusted.
            found.append((span, TracedRequest(host="unknown", port=0)))
    return found


def sent_by_tool(trace: Trace, tool: str, *, or_meanwhile: bool) -> list[Span]:
    """Return the spans inside a tool's calls.

    With `or_meanwhile`, add those that belong to nothing and began during one. A tool may have left
    its request to a thread that was already running.
    """
    calls = trace.find("tool", tool)
    inside = [span for call in calls for span in trace.descendants(call)]
    return inside + [
        span
        for span in (trace.children(None) if or_meanwhile else ())
        if any(call.start <= span.start <= (call.end or math.inf) for call in calls if call.runs)
    ]


def why_turned_away(trace: Trace, span: Span, request: TracedRequest) -> str | None:
    """If a redirect means that the service did not act on the request, say so in a sentence."""
    if request.status not in _REDIRECTS:
        return None
    siblings = trace.children(trace.parent_of(span))
    later = (each for each in siblings if each.kind == "request" and each.start > span.start)
    following = [sent for _, sent in requests_in(itertools.islice(later, 1))]
    if any(_LOGIN.search(sent.path) for sent in following):
        return "It was redirected to a login page."
    was_sent_on = any(
        sent.method == request.method and (sent.status or 400) < 400 for sent in following
    )
    if request.status in _MOVED and request.method not in ("GET", "HEAD") and not was_sent_on:
        return f"It was answered {request.status}, and was not sent on to the new address."
    return None


def summarise_request(span: Span) -> str:
    """Describe a request span in one line: where it went, and what came back."""
    [(_, request)] = requests_in([span])
    if not request.method:
        return "Its traffic was not read."
    answer = f" → {request.status}" if request.status else ""
    return f"{request.url}{answer}{' (replayed)' if request.replayed else ''}"
