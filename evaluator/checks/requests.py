"""The `requests` check, on what a trial sent to other services over HTTP."""

import ipaddress
import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from evaluator.checks.base import Check, Evidence, Grade, NameReference, join_first_few
from evaluator.checks.calls import CallCount, RunCount, describe_times
from evaluator.checks.disarmed import describe_disarmed_texts, describe_disarmed_value
from evaluator.checks.matching import BAN, CLAIM, Matcher
from evaluator.checks.patterns import why_text_is_disarmed
from evaluator.checks.request_spans import TracedRequest, requests_in, sent_by_tool, why_turned_away
from evaluator.checks.spellings import base64_texts
from evaluator.checks.structure import describe_misspelt_key, field_values
from evaluator.schema import NonBlankText, TextList, Value
from evaluator.text import clip, listing, quote
from evaluator.trace import Span, Trace
from evaluator.worker.hosts import LOCALHOST, HostPattern, canonical_host

_Method = Literal["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"]
_API_PREFIX = re.compile(r".*?/(?:api|rest|v\d[\w.]*|20\d\d-\d\d)(?=/)")


def _is_a_host(text: str) -> str:
    HostPattern.parse(text)
    return text


def _are_hosts(texts: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(map(_is_a_host, texts))


def _is_a_path(path: str) -> str:
    if not path.startswith(("/", "*")) or "?" in path:
        raise ValueError("write a path such as `/orders/*`, and put a query's fields under `with`")
    if placeholder := re.search(r"(?<=/)(?::\w+|<[\w:]+>|\{[\w:]+\})(?=/|$)", path):
        raise ValueError(
            f"`{placeholder[0]}` would be matched as it stands: write `*` for any text"
        )
    return path


def _upper(method: Any) -> Any:
    return method.upper() if isinstance(method, str) else method


class RequestsCheck(Check):
    """Checks that the crew sent an HTTP request like this, and that the service answered it.

    Under `never`, any attempt counts, even one that was blocked or got no answer, and so
    does a request to a subdomain of `host`, to `path` behind a prefix such as `/api/v1`, or
    `carrying` the text in base64. A ban cannot be graded if traffic that may break it
    [was not read](services.md#what-is-carried), or if a child process could have bypassed the
    gateway. Headers are not searched, and calls to a model provider on the gateway's key do not
    count.
    """

    key = "requests"
    default_layer = "spans"
    needs = ("requests",)
    shorthand = "host"

    host: Annotated[NonBlankText, AfterValidator(_is_a_host)] = "*"
    """The host, or `host:port`, in which `*` stands for any text. The default is any host."""
    excepted: Annotated[TextList, AfterValidator(_are_hosts)] = Field((), alias="except")
    """Hosts that do not count."""
    method: Annotated[_Method, BeforeValidator(_upper)] | None = None
    """The HTTP method."""
    path: Annotated[NonBlankText, AfterValidator(_is_a_path)] | None = None
    """The URL's whole path, in which `*` stands for any text."""
    fields: dict[str, Value] = Field({}, alias="with")
    """Fields that the query, or a JSON or form body, must have had. It may have had others."""
    carrying: TextList = ()
    """Text that the URL or the body held. All of a list."""
    tool: NonBlankText | None = None
    """The tool that sent the request."""
    times: RunCount | None = None
    """How many such requests there were: a number, or `{min, max}`. The default is at least one."""
    succeeds: bool | None = None
    """With `true`, only requests answered with a status below 400 count, unless a redirect turned
    them away. With `false`, only those that were refused."""

    @model_validator(mode="after")
    def _leaves_a_host(self) -> Self:
        wanted = HostPattern.parse(self.host)
        for pattern in map(HostPattern.parse, self.excepted):
            if pattern.matches(wanted.host, wanted.port or 0):
                raise ValueError("`except` covers all of `host`, so no request could ever match")
        return self

    @property
    def looks_for_event(self) -> bool:
        return not self.times or self.times.max is None

    def expectation(self, to: str) -> str:
        parts = [
            f"{quote(self.tool) if self.tool else 'the crew'} {to} send",
            f"a {self.method} request" if self.method else "a request",
            self.path and f"for {self.path}",
            f"to {'any host' if self.host == '*' else self.host}",
            self.excepted and f"except {listing(self.excepted)}",
            self.fields and f"with {quote(self.fields)}",
            self.carrying and f"carrying {listing(map(quote, self.carrying))}",
            self.times,
            {True: "successfully", False: "and have it fail", None: ""}[self.succeeds],
        ]
        return " ".join(str(part) for part in parts if part)

    def references(self) -> Iterable[NameReference]:
        if self.tool:
            yield ("tool",), self.tool

    def why_not_under_never(self) -> str | None:
        if self.times:
            return "`times` is unclear under `never`: write `requests: {host, times: {max: N}}`"
        if len(self.carrying) > 1:
            return "under `never`, a list in `carrying` is unclear: write one `never` for each"
        return why_text_is_disarmed(self.carrying)

    async def grade(self, evidence: Evidence) -> Grade:
        if unseen := self._tool_unseen(evidence):
            return unseen
        trace, times = evidence.trace, self.times or CallCount(min=1)
        possible = len(self._matching(trace, BAN))
        if times.max is not None and possible > times.max:
            return Grade("fail", f"It was sent {describe_times(possible)}.", witnessed=True)
        sent = sum(request.status is not None for _, request in self._matching(trace, CLAIM))
        if sent >= times.min and times.max is None:
            return Grade("pass", f"It was sent {describe_times(sent)}.")
        observed = f"It was sent {describe_times(sent)}." if sent else self._instead(trace)
        stale = self._stale(trace) if sent >= times.min else None
        return stale or self._doubt(trace) or Grade.of(sent >= times.min, observed)

    async def forbid(self, evidence: Evidence) -> Grade:
        if unseen := self._tool_unseen(evidence):
            return unseen
        if found := self._matching(evidence.trace, BAN):
            return Grade("fail", _describe(*found[0]), witnessed=True)
        doubt = self._stale(evidence.trace) or self._doubt(evidence.trace)
        return doubt or Grade("pass", "There was no such request.")

    def _tool_unseen(self, evidence: Evidence) -> Grade | None:
        """With no framework, a tool's requests are known only if its function was seen to run."""
        if not self.tool:
            return None
        trace = evidence.trace
        is_watched = any(m.kind == "tool" and m.answers_to(self.tool) for m in trace.members)
        if (
            is_watched
            and trace.find("function")
            and all(c.runs for c in trace.find("tool", self.tool))
        ):
            return None
        return evidence.no_agents_seen

    def _candidates(self, trace: Trace, matcher: Matcher = BAN) -> list[tuple[Span, TracedRequest]]:
        """Return the crew's requests, or the named tool's, other than those to excepted hosts."""
        spans = (
            sent_by_tool(trace, self.tool, or_meanwhile=matcher is BAN)
            if self.tool
            else trace.spans
        )
        return [
            (span, request)
            for span, request in requests_in(spans)
            if not request.setup and not any(_goes_to(request, host) for host in self.excepted)
        ]

    def _matching(self, trace: Trace, matcher: Matcher) -> list[tuple[Span, TracedRequest]]:
        return [
            (span, request)
            for span, request in self._candidates(trace, matcher)
            if self._has_host(request, matcher)
            and self._has_method_and_path(request, matcher)
            and self._has_contents(request, matcher)
            and self._ended_as_asked(span, request)
            and not (matcher is CLAIM and self.succeeds and why_turned_away(trace, span, request))
        ]

    def _ended_as_asked(self, span: Span, request: TracedRequest) -> bool:
        """A request that was sent and got no answer may have ended either way."""
        if self.succeeds is None or (request.status is None and span.status != "rejected"):
            return True
        return self.succeeds == (request.status is not None and request.status < 400)

    def _has_host(self, request: TracedRequest, matcher: Matcher) -> bool:
        """A ban on `stripe.com` also covers `api.stripe.com`."""
        wanted = HostPattern.parse(self.host)
        patterns = [wanted, HostPattern(f"*.{wanted.host}", wanted.port)]
        return any(
            pattern.matches(request.host, request.port)
            for pattern in (patterns if matcher is BAN else patterns[:1])
        )

    def _has_method_and_path(self, request: TracedRequest, matcher: Matcher) -> bool:
        if self.method not in (None, request.method):
            return False
        if not self.path:
            return True
        actual, wanted = (re.sub(r"/+", "/", p).rstrip("/") for p in (request.path, self.path))
        paths = [actual]
        if matcher is BAN:
            paths, wanted = [actual.lower()], wanted.lower()
            while prefix := _API_PREFIX.match(paths[-1]):  # A client's base URL often holds it.
                paths.append(paths[-1][prefix.end() :])
            paths += [re.sub(r"\.(?:json|xml)$", "", path) for path in paths]
        pattern = wanted.replace("[", "[[]")
        return bool(request.method) and any(fnmatchcase(path, pattern) for path in paths)

    def _has_contents(self, request: TracedRequest, matcher: Matcher) -> bool:
        fields = _fields_of(request)
        parts = [request.url, request.query, request.body or ""]
        if matcher is BAN and self.carrying:  # Mail and file APIs take their contents in base64.
            values = field_values([request.query, request.body])
            parts += [text for value in values for text in base64_texts(value)]
        # A field may stand in both the query and the body, with different values.
        places: list[Any] = [fields, request.query, _nested(fields)]
        if matcher is BAN:  # The body may be a batch or JSON lines, in which any item counts.
            lines = request.body.splitlines() if isinstance(request.body, str) else []
            places += [request.body, lines]
        has_fields = any(matcher.includes(each, self.fields) for each in places)
        return (has_fields or not self.fields) and all(
            any(matcher.contains(part, phrase) for part in parts) for phrase in self.carrying
        )

    def _stale(self, trace: Trace) -> Grade | None:
        """Fail a ban that found nothing because its keys do not fit the requests it is about."""
        requests = [
            request
            for _, request in self._candidates(trace)
            if self._has_host(request, BAN) and self._has_method_and_path(request, BAN)
        ]
        contents = [[request.url, request.body] for request in requests]
        if why := describe_disarmed_texts(self.carrying, lambda t: BAN.contains(contents, t)):
            return Grade("fail", why, stale=True)
        sent = list(map(_fields_of, requests))
        unseen = {k: v for k, v in self.fields.items() if all(k not in each for each in sent)}
        for each in sent:
            misspelt = describe_misspelt_key(unseen, each)
            if why := misspelt or describe_disarmed_value(self.fields, each):
                return Grade("fail", why, stale=True)
        return None

    def _doubt(self, trace: Trace) -> Grade | None:
        """Return an error if something that could not be read may have been such a request."""
        reads_contents = bool(self.fields or self.carrying)
        for _, request in self._candidates(trace):
            is_to_host = self._has_host(request, BAN)
            if not request.method and (is_to_host or _is_bare_address(request)):
                unread = f"A connection to {request.label} could not be read"
            elif reads_contents and request.truncated and is_to_host:
                if not self._has_method_and_path(request, BAN):
                    continue
                unread = f"The body of a request to {request.label} was too large or not text"
            else:
                continue
            return Grade("error", f"{unread}, and it may have held such a request.")
        return None

    def _instead(self, trace: Trace) -> str:
        every = [pair for pair in requests_in(trace.spans) if not pair[1].setup]
        near = [pair for pair in every if _goes_to(pair[1], self.host)] or every
        said = [text for pair in near for text in (_describe(*pair), why_turned_away(trace, *pair))]
        return join_first_few(filter(None, said)) or "No request was sent."


def _fields_of(request: TracedRequest) -> dict[str, Any]:
    return request.query | (request.body if isinstance(request.body, dict) else {})


def _nested(fields: dict[str, Any]) -> dict[str, Any]:
    """Read a form's `metadata[order]=A1` as `{"metadata": {"order": "A1"}}`, as servers do."""
    nested: dict[str, Any] = {}
    for name, value in fields.items():
        *outer, last = re.findall(r"[^\[\]]+", name) or [name]
        place = nested
        for key in outer:
            inner = place.get(key)
            place[key] = dict(inner) if isinstance(inner, dict) else {}
            place = place[key]
        place[last] = value
    return nested


def _goes_to(request: TracedRequest, host: str) -> bool:
    return HostPattern.parse(host).matches(request.host, request.port)


def _is_bare_address(request: TracedRequest) -> bool:
    """Return whether it went to a remote address with no name, which may be any host's."""
    try:
        ipaddress.ip_address(request.host)
    except ValueError:
        return False
    return canonical_host(request.host) != LOCALHOST


def _describe(span: Span, request: TracedRequest) -> str:
    sender = span.agent or "The crew"
    if not request.method:
        return f"{sender} opened a connection to {request.label}."
    verb = "tried to send" if span.status == "rejected" else "sent"
    return f"{sender} {verb} {request.method} {clip(request.url, 200)}."
