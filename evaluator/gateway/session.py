"""The gateway's record of one trial's model calls and its requests to other services."""

import contextlib
import secrets
import time
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass, field

from evaluator.gateway.messages import ProviderReply, ProviderRequest
from evaluator.gateway.model_calls import body_fields
from evaluator.gateway.proxy.exchange import ServiceExchange, ServiceReply
from evaluator.trace import Usage
from evaluator.trace.messages import mappings

_STILL_DOWN_SECONDS = 10
_STORED_ITEMS = ("item_reference", "reasoning")


@dataclass(kw_only=True)
class ModelExchange:
    """One model request and its reply, including any retries that the gateway made."""

    provider: str
    generates: bool
    """Whether the request asks a model for text, as opposed to embeddings or a token count."""
    span: int | None
    """The id of the span that made the request, if the worker could tell."""
    started: float
    ended: float | None = None
    path: str = ""
    model: str = ""
    """The model as the reply named it, or else as the request did."""
    requested_model: str = ""
    request: bytes = b""
    reply: ProviderReply | None = None
    replayed: bool = False
    """Whether a recording answered. If so, `usage` is that of the recorded call."""
    usage: Usage | None = None
    """The tokens and cost of the call. It is None unless a model answered."""
    fault: str | None = None
    """The message of a failure that was the provider's fault."""
    fatal: bool = False
    """Whether the fault is one that waiting will not fix: a key, an address, a quota or an outage.
    """
    given_up: bool = False
    """Whether the gateway gave up, because its retries failed or the fault was not worth one."""
    lacked_a_key: bool = False
    """Whether the call failed for want of a key or an address that the gateway was not given."""
    refusal: str | None = None
    """The provider's reason for rejecting the request, which counts as the crew's failure."""

    @property
    def embeds(self) -> bool:
        """Whether the request asks for embeddings. Vertex AI says so only in the model's name."""
        return not self.generates and "embed" in f"{self.path} {self.model}".lower()


@dataclass(kw_only=True)
class GatewaySession:
    """One trial's access to the gateway: its token, its callbacks and the calls it has made."""

    admit: Callable[[Usage], bool] = lambda _: True
    """Decides whether a call may be made, given the usage so far plus that call."""
    on_usage: Callable[[Usage], object] = lambda _: None
    """Called with the usage so far, after each reply."""
    on_wait: Callable[[bool], object] = lambda _: None
    """Called with True when a call starts to wait in a queue or for a retry, and False when none
    is.
    """
    on_over_budget: Callable[[], object] = lambda: None
    """Called when a call is refused because the run's budget is spent."""
    recorded: Callable[[ProviderRequest], ProviderReply | None] = lambda _: None
    """Returns the recorded reply to a request, or None if there is none."""
    recorded_providers: frozenset[str] = frozenset()
    """In a replay, the providers whose calls the recording holds."""
    on_must_restart: Callable[[], object] = lambda: None
    """Called when `must_restart` is set."""
    divert: (
        Callable[[ProviderRequest, int | None], Awaitable[ProviderRequest | ProviderReply]] | None
    ) = None
    """Given a request and its span's id, returns a request to send instead, or a reply to give."""
    edit_reply: Callable[[ModelExchange], Awaitable[ProviderReply | None]] | None = None
    """Returns a reply to give in place of the model's, or None. The exchange keeps the model's."""
    recorded_service: Callable[[ServiceExchange], ServiceReply | None] | None = None
    """In a replay, returns the reply to a request to a recorded host, or None if there is none."""
    token: str = field(default_factory=lambda: secrets.token_hex(16))
    exchanges: list[ModelExchange] = field(default_factory=list)
    requests: list[ServiceExchange] = field(default_factory=list)
    usage: Usage = field(default_factory=Usage)
    in_flight: int = 0
    over_budget: bool = False
    """Whether a call was refused because the run's budget is spent."""
    must_restart: bool = False
    """Whether a replay needed a live request that only a wholly live trial can make."""
    _waiting: int = 0

    def open(self, call: ProviderRequest, span: int | None) -> ModelExchange:
        """Start the record of a call, and add it to `exchanges`."""
        exchange = ModelExchange(
            provider=call.provider,
            generates=call.generates,
            span=span,
            model=call.model,
            requested_model=call.model,
            path=call.path,
            request=call.body,
            started=time.monotonic(),
        )
        self.exchanges.append(exchange)
        return exchange

    def refers_to_a_replayed_reply(self, call: ProviderRequest) -> bool:
        """Return whether a call to the Responses API names a replayed reply, or a part of one."""
        replayed = [each.reply.body for each in self.exchanges if each.replayed and each.reply]
        fields = body_fields(call.body) if replayed else {}
        names = [fields.get("previous_response_id")] + [
            item.get("id")
            for item in mappings(fields.get("input"))
            if item.get("type") in _STORED_ITEMS and not item.get("encrypted_content")
        ]
        return any(f'"{name}"'.encode() in body for name in names if name for body in replayed)

    def recent_outage(self, call: ProviderRequest) -> str | None:
        """Return the fault of a call to the same model that the gateway gave up moments ago.

        A framework starts its task again after a failed call. Failing its next call at once keeps
        it from running its tools a second time.
        """
        since = time.monotonic() - _STILL_DOWN_SECONDS
        for exchange in reversed(self.exchanges):
            same = (exchange.provider, exchange.model) == (call.provider, call.model)
            if same and exchange.given_up and (exchange.ended or 0) > since:
                return exchange.fault
        return None

    @contextlib.contextmanager
    def waiting(self) -> Iterator[None]:
        """Mark a call as waiting, so that the time is not counted against the trial."""
        self._waiting += 1
        if self._waiting == 1:
            self.on_wait(True)
        try:
            yield
        finally:
            self._waiting -= 1
            if not self._waiting:
                self.on_wait(False)
