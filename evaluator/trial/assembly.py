"""Builds a trial's spans from the worker's untrusted messages and the gateway's own record."""

import dataclasses
import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from pydantic import TypeAdapter, ValidationError

from evaluator.gateway import ModelExchange
from evaluator.gateway.prices import TokenCounts, price_usage
from evaluator.gateway.providers import PROVIDERS
from evaluator.suite.prices import Prices
from evaluator.text import clip
from evaluator.trace import BlindSpot, Member, Notice, Raised, Span, Usage
from evaluator.trial.traffic import ProviderHistory, request_body, schema_descriptions, with_traffic

LARGEST_TRACE = 64 * 2**20
MOST_SPANS = 20_000
DEEPEST = 100

_SPAN, _MEMBER = TypeAdapter(Span), TypeAdapter(Member)
_BLIND_SPOT, _NOTICE = TypeAdapter(BlindSpot), TypeAdapter(Notice)

# For a call that bypassed the gateway, the framework's error message is the only evidence.
NO_PROVIDER = "LLM Provider NOT provided"
"""LiteLLM's words for a model name that it cannot use. No call is made, so it is no outage."""

_SOUNDS_LIKE_AN_OUTAGE = re.compile(
    r"\b(40[1238]|429|5\d\d)\b|rate.?limit|throttl|authenticat|credential|api.?key|connect"
    r"|timed? ?out|unavailable|overloaded",
    re.IGNORECASE,
)
_MODEL_KEY = re.compile("|".join(key for provider in PROVIDERS for key in provider.key_variables))


class SpanCollector:
    """Collects one trial's messages. Each span arrives as a series of updates to its fields."""

    def __init__(self) -> None:
        self._fields: dict[int, dict[str, Any]] = {}
        self._size = 0
        self.members: dict[Member, None] = {}
        self.fingerprints: dict[str, set[str]] = {}
        self.blind_spots: dict[BlindSpot, None] = {}
        self.notices: dict[Notice, None] = {}
        self.pauses: dict[str, str | None] = {}
        """What each paused run is waiting for, or None once it has been resumed."""
        self.model_calls = 0
        self.fault: str | None = None

    @property
    def overflowed(self) -> bool:
        return self._size > LARGEST_TRACE or len(self._fields) > MOST_SPANS

    def add(self, message: dict[str, Any], size: int) -> None:
        self._size += size
        try:
            if self.overflowed:
                self.fault = (
                    f"The trace passed the limit of {LARGEST_TRACE >> 20} MB or {MOST_SPANS:,} "
                    "spans. Give the crew smaller inputs, or stub the tools that return the most."
                )
            elif change := message.get("span"):
                self._fields.setdefault(int(change["id"]), {}).update(change)
                self.model_calls += change.get("kind") == "model"
            elif "member" in message:
                self.members[_MEMBER.validate_python(message["member"])] = None
            elif "fingerprint" in message:
                what, digest = map(str, message["fingerprint"])
                self.fingerprints.setdefault(what, set()).add(digest)
            elif "blind_spot" in message:
                self.blind_spots[_BLIND_SPOT.validate_python(message["blind_spot"])] = None
            elif "notice" in message:
                self.notices[_NOTICE.validate_python(message["notice"])] = None
            elif "pause" in message:
                key, waiting_for = message["pause"]
                self.pauses[str(key)] = None if waiting_for is None else str(waiting_for)
            elif "fault" in message:
                self.fault = self.fault or str(message["fault"])
        except (TypeError, ValueError, LookupError, OverflowError):
            self.fault = "The trial sent a damaged message."

    def spans(self) -> list[Span]:
        """Return the spans in order, each after its parent, so that they always form a tree."""
        spans = []
        depths: dict[int | None, int] = {}
        for number in sorted(n for n, fields in self._fields.items() if not fields.get("in_setup")):
            try:
                span = _SPAN.validate_python(self._fields[number] | {"id": number})
            except ValidationError:
                self.fault = "The trial sent a damaged span."
                continue
            depth = depths.get(span.parent, DEEPEST)
            depths[number] = 0 if depth == DEEPEST else depth + 1
            spans.append(span if depths[number] else dataclasses.replace(span, parent=None))
        return spans


@dataclasses.dataclass(frozen=True, kw_only=True)
class ReconciledSpans:
    """A trial's spans after the gateway's record is merged in, and the problems that it shows."""

    spans: tuple[Span, ...]
    fault: str | None
    refusal: str | None
    notes: tuple[str, ...]
    bypassed: tuple[Span, ...]
    """The model calls that bypassed the gateway."""
    exchanges: dict[int, list[ModelExchange]]
    """The requests of each call that did pass through it, by the id of its span."""


def reconcile(
    spans: Sequence[Span],
    exchanges: Sequence[ModelExchange],
    began: float,
    *,
    raised: Raised | None = None,
    prices: Prices | None = None,
    members: Sequence[Member] = (),
) -> ReconciledSpans:
    """Give each model span the gateway's figures, and make a span for each call that has none."""
    by_id = {span.id: span for span in spans}
    attempts: dict[int, list[ModelExchange]] = {}
    labelled = {exchange.span for exchange in exchanges}
    for exchange in exchanges:
        span = _span_for(exchange, by_id, attempts, labelled, began)
        by_id[span.id] = span
        attempts.setdefault(span.id, []).append(exchange)

    bypassed = [
        s for s in spans if s.kind == "model" and s.id not in attempts and s.end is not None
    ]
    for span in bypassed:
        by_id[span.id] = _from_framework(span, prices)
    history = ProviderHistory()
    described: dict[int | None, set[str]] = defaultdict(set)
    for number, tries in attempts.items():
        known = described[by_id[number].parent]
        body = request_body(tries[-1])
        also = (*schema_descriptions(body), *history.added_to(tries[-1], body))
        new = tuple(text for text in also if text not in known)
        known.update(new)
        by_id[number] = dataclasses.replace(_from_gateway(by_id[number], tries), also_sent=new)

    last_tries = [(by_id[number], tries[-1]) for number, tries in attempts.items()]
    outages = _unrecovered_faults(last_tries) + [
        f"A call to {span.name}, which bypassed the gateway, failed: "
        f"{clip(span.error, 400).rstrip('.')}. Such a crew needs its key listed under `env`."
        for span in bypassed
        if span.error
        and _SOUNDS_LIKE_AN_OUTAGE.search(span.error)
        and NO_PROVIDER not in span.error
    ]
    last_exchanges = {span.id: last for span, last in last_tries}
    seen = with_traffic(list(by_id.values()), last_exchanges, members)
    return ReconciledSpans(
        spans=tuple(map(_count_unfinished_call, seen)),
        fault=next(iter(outages), None)
        or _missing_key(raised)
        or _missing_events(spans, exchanges),
        refusal=_unrecovered_refusal(last_tries),
        notes=tuple(
            f"Calls to {name} bypassed the gateway. Their usage is the framework's own count."
            for name in dict.fromkeys(span.name for span in bypassed if span.status == "ok")
        ),
        bypassed=tuple(by_id[span.id] for span in bypassed),
        exchanges=attempts,
    )


def _span_for(
    exchange: ModelExchange,
    spans: dict[int, Span],
    attempts: dict[int, list[ModelExchange]],
    labelled: set[int | None],
    began: float,
) -> Span:
    """Find the model span that a call belongs to, or make a new one.

    `labelled` holds the spans that a request named. No other request can be theirs.
    """
    start = round(exchange.started - began, 4)
    named = spans.get(exchange.span or 0)
    if named and named.kind == "model":
        return named
    for span in spans.values():
        last = attempts[span.id][-1] if span.id in attempts else None
        if span.input is None and last and last.fault and _is_same_call(last, exchange):
            return span  # The client is retrying a call that has no event of its own.
        # For a client that we could not label, take the first call that still lacks its reply.
        unanswered = span.kind == "model" and not (span.id in labelled or (last and last.usage))
        if not exchange.span and exchange.generates and unanswered and _overlaps(span, start):
            return span
    functions = [span for span in spans.values() if span.kind == "function"]
    named = named or min(functions, key=lambda span: _distance(span, start), default=None)
    return Span(
        id=max(spans, default=0) + 1,
        kind="model",
        parent=named.id if named else None,
        agent=named.agent if named else None,
        status="failed",
        start=start,
        end=None if exchange.ended is None else round(exchange.ended - began, 4),
    )


def _is_same_call(one: ModelExchange, other: ModelExchange) -> bool:
    return (one.span, one.generates) == (other.span, other.generates)


def _overlaps(span: Span, moment: float, slack: float = 0.5) -> bool:
    """Return whether the span was open at that moment.

    The slack is there because the worker's clock and ours are aligned by a message, which takes a
    moment to arrive.
    """
    return span.start - slack <= moment and (span.end is None or moment <= span.end + slack)


def _distance(span: Span, moment: float) -> float:
    return max(span.start - moment, 0, 0 if span.end is None else moment - span.end)


def _from_gateway(span: Span, tries: list[ModelExchange]) -> Span:
    last, answered = tries[-1], [exchange.usage for exchange in tries if exchange.usage]
    return dataclasses.replace(
        span,
        name=last.model or span.name,
        provider=last.provider,
        embeds=last.embeds,
        usage=sum(answered, Usage()) if answered else None,
        status="ok" if last.usage and span.input is None else span.status,
        error=last.fault or last.refusal or span.error,
    )


def _from_framework(span: Span, prices: Prices | None) -> Span:
    if not span.usage:
        return span
    tokens = TokenCounts(input=span.usage.input_tokens, output=span.usage.output_tokens)
    return dataclasses.replace(span, usage=price_usage(None, [span.name], tokens, prices))


def _count_unfinished_call(span: Span) -> Span:
    """Count a call that was cut off as made, as the limit that stopped the trial did."""
    cut_off = span.kind == "model" and span.status == "unfinished" and not span.usage
    return dataclasses.replace(span, usage=Usage(calls=1)) if cut_off else span


def _unrecovered_faults(last_tries: list[tuple[Span, ModelExchange]]) -> list[str]:
    """Return the provider's faults, except where the client then succeeded on another API.

    A client that is told a model is not on one of its provider's APIs may find it on another.
    """
    answered = {(s.agent, e.provider): e.path for s, e in last_tries if e.generates and e.usage}

    def moved(span: Span, failed: ModelExchange) -> bool:
        path = answered.get((span.agent, failed.provider), failed.path)
        return failed.generates and not failed.given_up and path != failed.path

    return [e.fault for span, e in last_tries if e.fault and not moved(span, e)]


def _unrecovered_refusal(last_tries: list[tuple[Span, ModelExchange]]) -> str | None:
    """Report a rejected request unless the agent's reworded retry succeeded."""
    latest = {(span.agent, exchange.generates): exchange for span, exchange in last_tries}
    return next((exchange.refusal for exchange in latest.values() if exchange.refusal), None)


def _missing_key(raised: Raised | None) -> str | None:
    """Recognise a client of the crew's own that raised for a missing key before making any call."""
    if not (raised and (key := _MODEL_KEY.search(raised.message))):
        return None
    return (
        f"The crew stopped because {key[0]} is not set: {clip(raised.message, 300).rstrip('.')}. "
        "Set it in the workflow's `env`, or in a .env file beside the suite."
    )


def _missing_events(spans: Sequence[Span], exchanges: Sequence[ModelExchange]) -> str | None:
    """Return a fault if the gateway saw model calls that the framework did not report."""
    kinds = {span.kind for span in spans} - {"turn", "crew", "flow"}
    if not any(exchange.generates and exchange.usage for exchange in exchanges):
        return None
    # A flow's step may call a model by itself, but a crew only does so through its agents.
    if kinds and ("task" not in kinds or {"agent", "model"} <= kinds):
        return None
    return (
        "The gateway saw model calls, but the framework reported no agent making them, so the "
        "trace cannot be trusted. This version of the framework may be too new for crewgate."
    )
