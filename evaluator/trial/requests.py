"""Turns the proxy's record of a trial's requests into spans, and finds the services' outages."""

import asyncio
import contextlib
import dataclasses
import math
import time
from collections.abc import AsyncIterator, Collection, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel, ValidationError

from evaluator.checks.request_spans import requests_in
from evaluator.gateway import GatewaySession
from evaluator.gateway.proxy.exchange import LARGEST_TRACED_BODY, ServiceExchange
from evaluator.text import clip, listing, quote
from evaluator.trace import BlindSpot, Span, Status, Trace
from evaluator.trial.outages import find_outages, is_incidental
from evaluator.worker.hosts import LOCALHOST, canonical_host

if TYPE_CHECKING:
    from evaluator.gateway.proxy.server import ServiceProxy

_SLOW_SECONDS = 0.25
"""A client that leaves sooner than this has changed its mind, and has not timed out."""
_SETTLE_SECONDS = 0.5
_CLOCK_SLACK = 0.05


class _DirectConnection(BaseModel):
    """The worker's report of a connection that did not go through the proxy."""

    host: str
    port: int
    span: int
    error: str | None = None
    refused: bool = False


@dataclasses.dataclass(frozen=True, kw_only=True)
class _TrialEnding:
    """How a trial ended, as far as that explains its unanswered requests."""

    was_killed: bool
    too_slow: float
    """The seconds after which a request that the trial stopped waiting for is an outage."""


class TrialTraffic:
    """Connects one trial to the run's proxy, and adds what the proxy saw to the trial's trace."""

    def __init__(self, proxy: "ServiceProxy", session: GatewaySession) -> None:
        self._proxy, self._session = proxy, session
        self._programs: dict[str, None] = {}

    @contextlib.asynccontextmanager
    async def carried(self, app_ports: Collection[int]) -> AsyncIterator[None]:
        """Carry the trial's requests until the block ends. `app_ports` may be filled in later."""
        self._app_ports = app_ports
        async with self._proxy.open_trial(self._session, app_ports) as self._trial_proxy:
            yield

    @property
    def worker_settings(self) -> dict[str, Any]:
        replaying = self._session.recorded_service is not None
        return self._trial_proxy.worker_settings(replaying=replaying)

    def receive(self, message: dict[str, Any]) -> None:
        """Take note of a message from the worker, if it is about a connection or a process."""
        if "process" in message:
            self._programs[clip(str(message["process"]), 60)] = None
        elif "connection" in message:
            try:
                seen = _DirectConnection.model_validate(message["connection"])
            except ValidationError:
                seen = _DirectConnection(host="unknown", port=0, span=0)
            self._trial_proxy.handler.note_direct(
                seen.host, seen.port, seen.span, seen.error, refused=seen.refused
            )

    def end_setup(self) -> None:
        """Mark what has been sent so far as the doing of the case's `setup`, and not the crew's."""
        self._programs.clear()
        for exchange in self._session.requests:
            exchange.is_setup = True

    @contextlib.contextmanager
    def reading_pages(self) -> Iterator[None]:
        """Mark an app's GET requests in the block, which fill its pages, as not the crew's."""
        before = len(self._session.requests)
        yield
        for exchange in self._session.requests[before:]:
            is_a_read = bool(exchange.request and exchange.request.method == "GET")
            exchange.is_setup = is_a_read and exchange.span is None

    async def settle(self) -> None:
        """Give the proxy a moment to learn of a request that the crew has just given up."""
        deadline = time.monotonic() + _SETTLE_SECONDS
        while time.monotonic() < deadline and any(
            exchange.state == "waiting" or (exchange.silent_since and not exchange.ended)
            for exchange in self._session.requests
        ):
            await asyncio.sleep(0.01)

    def added_to(self, trace: Trace, began: float, timeout: float | None) -> Trace:
        """Return the trace with a span for each request, and a fault if a service was down.

        `timeout` is the trial's time limit, if it was stopped for reaching that.
        """
        # When a trial is killed its connections close, which is not a sign of a slow service.
        was_killed = trace.ending in ("stopped", "crashed")
        too_slow = timeout / 2 if timeout else math.inf if was_killed else _SLOW_SECONDS
        ending = _TrialEnding(was_killed=was_killed, too_slow=too_slow)
        exchanges = _distinct(self._session.requests)
        added = _request_spans(trace.spans, exchanges, began, ending, self._app_ports)
        spans = (*trace.spans, *added)
        lasting = (outage.message for outage in find_outages(spans) if not outage.recovered)
        return dataclasses.replace(
            trace,
            spans=spans,
            fault=trace.fault or self._trial_proxy.handler.overflow or next(lasting, None),
            notes=(*trace.notes, *_notes(spans)),
            blind_spots=(*trace.blind_spots, *self._blind_spots()),
        )

    def _blind_spots(self) -> list[BlindSpot]:
        if self._proxy.is_only_exit or not self._programs:
            return []
        reason = (
            f"The crew started {listing(map(quote, self._programs), most=3)}, and a child process "
            "can reach the network without the gateway. In Docker, blocking any host prevents that."
        )
        return [BlindSpot(cause="unseen_traffic", hides=("requests",), reason=reason)]


def _distinct(exchanges: Sequence[ServiceExchange]) -> list[ServiceExchange]:
    """Keep every request, but only the last of a span's unread connections to one server."""
    keys = (
        n if e.request else (canonical_host(e.host), e.port, e.span, e.is_setup)
        for n, e in enumerate(exchanges)
    )
    return list(dict(zip(keys, exchanges, strict=True)).values())


def _request_spans(
    spans: Sequence[Span],
    exchanges: Sequence[ServiceExchange],
    began: float,
    ending: _TrialEnding,
    app_ports: Collection[int],
) -> list[Span]:
    by_id, made = {span.id: span for span in spans}, []
    tools = [span for span in spans if span.kind == "tool"]
    for number, exchange in enumerate(exchanges, max(by_id, default=0) + 1):
        start = round(exchange.started - began, 4)
        parent = _tool_at(tools, start) if exchange.span is None else by_id.get(exchange.span)
        status, error = _outcome(exchange, ending)
        made.append(
            Span(
                id=number,
                kind="request",
                name=_name(exchange),
                parent=parent.id if parent else None,
                agent=parent.agent if parent else None,
                status=status,
                start=max(start, 0),
                end=exchange.ended and max(round(exchange.ended - began, 4), 0),
                input=_input(exchange, app_ports),
                output=_output(exchange),
                error=error,
            )
        )
    return made


def _tool_at(tools: Sequence[Span], moment: float) -> Span | None:
    """Find the tool that was running, for a request from a child process, which has no label."""
    running = [
        tool
        for tool in tools
        if tool.start - _CLOCK_SLACK <= moment and (tool.end is None or moment <= tool.end)
    ]
    return max(running, key=lambda tool: (tool.start <= moment, tool.start), default=None)


def _name(exchange: ServiceExchange) -> str:
    return f"{exchange.request.method} {exchange.label}" if exchange.request else exchange.label


def _input(exchange: ServiceExchange, app_ports: Collection[int]) -> dict[str, Any]:
    is_to_app = exchange.port in app_ports and canonical_host(exchange.host) == LOCALHOST
    where = {
        "host": exchange.host,
        "port": exchange.port,
        **({"setup": True} if exchange.is_setup else {}),
        **({"app": True} if is_to_app else {}),
    }
    if not exchange.request:
        return where
    request = exchange.request.cut_to(LARGEST_TRACED_BODY)
    described = request.describe()
    shown = {name: value for name, value in described.items() if value not in ("", {})}
    flags = {
        "truncated": not request.is_readable,
        "model_call": exchange.is_model_call,
    }
    return shown | where | {name: True for name, is_set in flags.items() if is_set}


def _output(exchange: ServiceExchange) -> dict[str, Any] | None:
    if exchange.status is None:
        return None
    replayed = {"replayed": True} if exchange.state == "replayed" else {}
    return {"status": exchange.status, "bytes": exchange.reply_bytes, **replayed}


def _outcome(exchange: ServiceExchange, ending: _TrialEnding) -> tuple[Status, str | None]:
    waited = (exchange.ended or time.monotonic()) - exchange.started
    gave_up = exchange.state == "abandoned" or (exchange.state == "waiting" and ending.was_killed)
    if gave_up and waited >= ending.too_slow:
        return "failed", f"{exchange.label} had not answered when the crew stopped waiting."
    if (
        exchange.state == "streaming"
        and exchange.silent_since
        and (exchange.ended or ending.was_killed)
    ):
        silence = (exchange.ended or time.monotonic()) - exchange.silent_since
        if silence >= ending.too_slow:
            return (
                "failed",
                f"{exchange.label} stalled in its reply until the crew stopped waiting.",
            )
    match exchange.state:
        case "blocked" | "not_recorded":
            return "rejected", exchange.error
        case "unreachable":
            return "failed", exchange.error
        case "distrusted" if not ending.was_killed:
            return "failed", exchange.error
        case "waiting" | "abandoned" | "distrusted":
            return "unfinished", None
    if exchange.status and exchange.status >= 400:
        return "failed", f"{exchange.label} answered {exchange.status}."
    return "ok", None


def _notes(spans: Sequence[Span]) -> list[str]:
    """Say which hosts were blocked, and which connections the proxy could not read."""
    tools = [span for span in spans if span.kind == "tool"]
    notes = [
        span.error
        if span.status == "rejected"
        else f"A connection to {request.label} was not HTTP that crewgate can read, so it was "
        "neither recorded nor checked."
        for span, request in requests_in(spans)
        if span.status == "rejected" or (span.status == "ok" and not request.method)
        if not is_incidental(span, request, tools)
    ]
    return list(dict.fromkeys(filter(None, notes)))
