"""Finds the failures of a trial's services, which are not the crew's fault."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from evaluator.checks.request_spans import TracedRequest, requests_in
from evaluator.trace import Span
from evaluator.worker.hosts import LOCALHOST, HostPattern, canonical_host

# Libraries contact these by themselves, and carry on unchanged when they get no answer.
_TELEMETRY_AND_METADATA = (
    *("telemetry.crewai.com", "*.i.posthog.com", "*.ingest.*sentry.io", "*.scarf.sh"),
    *("*.smith.langchain.com", "169.254.169.254", "metadata.google.internal"),
)
_ALSO_USED_BY_TOOLS = ("raw.githubusercontent.com", "*.posthog.com", "*.sentry.io")
"""These are ignored only outside a tool, since a tool may depend on them."""
_VERSION_CHECK = re.compile(r"/pypi/[\w.-]+/json")
"""The path at which a library, CrewAI among them, asks a package index for its newest release."""


@dataclass(frozen=True, kw_only=True)
class ServiceOutage:
    """A request that failed because its service answered 5xx, or did not answer."""

    host: str
    """The host as messages name it, with its port unless that is the usual one."""
    port: int
    cause: str
    recovered: bool
    """Whether the same request succeeded later in the trial."""

    @property
    def what_happened(self) -> str:
        """The cause without the host that it starts with, such as "answered 500."."""
        return self.cause.removeprefix(self.host).strip()

    @property
    def message(self) -> str:
        return f"{self.cause} A service's failure is not counted against the crew."


def find_outages(spans: Sequence[Span]) -> list[ServiceOutage]:
    """Return the trial's outages in order. A 4xx is the crew's own doing, and is not one."""
    return _failed_requests(spans, to_apps=False)


def find_failed_app_request(spans: Sequence[Span]) -> ServiceOutage | None:
    """Return a request that one of the trial's own apps failed, and never answered later.

    That is no outage, since an app is part of what is tested and the crew may have broken it.
    """
    failures = _failed_requests(spans, to_apps=True)
    return next((each for each in failures if not each.recovered), None)


def _failed_requests(spans: Sequence[Span], *, to_apps: bool) -> list[ServiceOutage]:
    tools = [span for span in spans if span.kind == "tool"]
    requests = [pair for pair in requests_in(spans) if not pair[1].model_call]
    last_answered = {
        key: position
        for position, (span, request) in enumerate(requests)
        if span.status == "ok" or _is_client_error(request)
        for key in (_address(request), _identity(request))
    }
    outages = []
    for position, (span, request) in enumerate(requests):
        if span.status != "failed" or _is_client_error(request) or request.app != to_apps:
            continue
        recovered = last_answered.get(_identity(request), -1) > position
        # A crew that starts a server of its own asks until that is listening.
        is_up_now = last_answered.get(_address(request), -1) > position
        was_starting = is_up_now and not request.status and _is_local(request)
        if not (was_starting or is_incidental(span, request, tools)):
            cause = span.error or f"{request.label} failed."
            outages.append(
                ServiceOutage(
                    host=request.label, port=request.port, cause=cause, recovered=recovered
                )
            )
    return outages


def _identity(request: TracedRequest) -> tuple[object, ...]:
    """The body counts, since one address may take many orders, or every query of an API."""
    return *_address(request), repr(request.body)


def _address(request: TracedRequest) -> tuple[object, ...]:
    host = canonical_host(request.host)
    return host, request.port, request.method, request.path, repr(request.query)


def _is_client_error(request: TracedRequest) -> bool:
    return request.status is not None and 400 <= request.status < 500


def _is_local(request: TracedRequest) -> bool:
    return canonical_host(request.host) == LOCALHOST


def is_incidental(span: Span, request: TracedRequest, tools: Sequence[Span]) -> bool:
    """Return whether a request is a library's own business, on which the crew does not depend."""
    in_tool = any(tool.id == span.parent for tool in tools)
    if not in_tool and _VERSION_CHECK.fullmatch(request.path or ""):
        return True
    hosts = (*_TELEMETRY_AND_METADATA, *(() if in_tool else _ALSO_USED_BY_TOOLS))
    return any(HostPattern(host).matches(request.host, request.port) for host in hosts)
