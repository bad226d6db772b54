"""What the gateway knows of each trial's model calls."""

import contextlib
import secrets
import time
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass, field

from evaluator.gateway.messages import ProviderReply, ProviderRequest
from evaluator.trace import Usage

_STILL_DOWN_SECONDS = 10


@dataclass(kw_only=True)
class ModelExchange:
    """One request and its reply, however many tries that took."""

    provider: str
    generates: bool
    """It asks a model for text, as opposed to embeddings or a token count."""
    span: int | None
    """The span that made it, if the worker could tell."""
    started: float
    ended: float | None = None
    path: str = ""
    model: str = ""
    request: bytes = b""
    reply: ProviderReply | None = None
    replayed: bool = False
    """A recording answered it. Its `usage` is what the recorded call took."""
    usage: Usage | None = None
    """Set when a model did the work."""
    fault: str | None = None
    """The provider's failure."""
    fatal: bool = False
    """The fault is one that waiting will not mend: a key, an address, a quota or an outage."""
    given_up: bool = False
    """The fault outlasted the gateway's retries, or was not worth any."""
    refusal: str | None = None
    """The provider's objection to the request, which is the crew's failure."""


@dataclass(kw_only=True)
class GatewaySession:
    """A trial's right to use the gateway, and its account there."""

    admit: Callable[[Usage], bool] = lambda _: True
    """Given the usage so far with one more call counted, whether that call may be made."""
    on_usage: Callable[[Usage], object] = lambda _: None
    """Told the usage so far, after each reply."""
    on_wait: Callable[[bool], object] = lambda _: None
    """Told True when a call starts to wait for its turn or a retry, and False when none is."""
    on_over_budget: Callable[[], object] = lambda: None
    """Told when `broke` is set."""
    recorded: Callable[[ProviderRequest], ProviderReply | None] = lambda _: None
    """The reply from a recording, if one holds this call."""
    divert: (
        Callable[[ProviderRequest, int | None], Awaitable[ProviderRequest | ProviderReply]] | None
    ) = None
    """Given a model call and the span that made it, the call to make instead, or its reply."""
    token: str = field(default_factory=lambda: secrets.token_hex(16))
    exchanges: list[ModelExchange] = field(default_factory=list)
    usage: Usage = field(default_factory=Usage)
    in_flight: int = 0
    over_budget: bool = False
    """A call was refused because the run's budget is spent."""
    _waiting: int = 0

    def open(self, call: ProviderRequest, span: int | None) -> ModelExchange:
        exchange = ModelExchange(
            provider=call.provider,
            generates=call.generates,
            span=span,
            model=call.model,
            path=call.path,
            request=call.body,
            started=time.monotonic(),
        )
        self.exchanges.append(exchange)
        return exchange

    def recent_outage(self, call: ProviderRequest) -> str | None:
        """Right after we give up, the framework starts its task again. That must get nowhere."""
        since = time.monotonic() - _STILL_DOWN_SECONDS
        for exchange in reversed(self.exchanges):
            same = (exchange.provider, exchange.model) == (call.provider, call.model)
            if same and exchange.given_up and (exchange.ended or 0) > since:
                return exchange.fault
        return None

    @contextlib.contextmanager
    def waiting(self) -> Iterator[None]:
        self._waiting += 1
        if self._waiting == 1:
            self.on_wait(True)
        try:
            yield
        finally:
            self._waiting -= 1
            if not self._waiting:
                self.on_wait(False)
