"""The outcome of a model call, the client that waits for it, and the policy for retrying it."""

import dataclasses
import math
import random
from collections.abc import Awaitable, Callable, Mapping
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from evaluator.errors import BadUsage
from evaluator.gateway.messages import ProviderReply
from evaluator.gateway.provider_errors import ProviderError
from evaluator.gateway.replies import ReplySummary
from evaluator.gateway.session import GatewaySession
from evaluator.text import quote

if TYPE_CHECKING:
    from aiohttp import ClientResponse

_RETRIES = 8

StreamForwarder = Callable[[ProviderReply], Awaitable[None]]
RequestSender = Callable[..., AbstractAsyncContextManager["ClientResponse"]]
"""Takes a method, a URL, `headers` and `data`, and yields the response. It follows no redirect."""


@dataclass(frozen=True, kw_only=True)
class RetryPolicy:
    """How long the gateway keeps retrying a model call that fails."""

    retry_seconds: float = 120
    """The total time that one call may spend in pauses. Each pause is twice the one before."""
    hold_seconds: float = 5
    """How long a streamed reply is buffered, so that it can be retried if it breaks off."""

    @classmethod
    def for_environment(cls, environ: Mapping[str, str]) -> "RetryPolicy":
        """Read the policy from CREWGATE_RETRY_SECONDS. Raises BadUsage if that is no number."""
        if not (text := environ.get("CREWGATE_RETRY_SECONDS", "").strip()):
            return cls()
        try:
            seconds = float(text)
        except ValueError:
            seconds = math.nan
        if not 0 <= seconds < math.inf:
            raise BadUsage(f"CREWGATE_RETRY_SECONDS is {quote(text)}. Give a number, such as 120.")
        return cls(retry_seconds=seconds)

    def pause(self, retry: int) -> float:
        """Return the pause before a retry. It is jittered, so that calls do not retry together."""
        return math.ldexp(self.retry_seconds, retry - _RETRIES) * random.uniform(0.5, 1)


@dataclass(frozen=True, kw_only=True)
class CallOutcome:
    """The result of a model call: the provider's reply, a failure, or both."""

    reply: ProviderReply | None = None
    """The provider's reply, or None if it sent no complete one."""
    summary: ReplySummary = dataclasses.field(default_factory=ReplySummary)
    failure: ProviderError | None = None


@dataclass(kw_only=True)
class WaitingClient:
    """The client in a trial that is waiting for the reply to a model call."""

    session: GatewaySession
    forward: StreamForwarder
    """Sends the client the next piece of a streamed reply, once buffering has ended."""
    send: RequestSender | None = None
    """Sends a request as the client itself would have, with its own trust and its own proxy."""
    on_delay: Callable[[str | None], object] = lambda _: None
    """Called with the reason that the provider is delaying the call, or None if it is not."""
    forwarded: bool = False
    """Whether part of the reply has been sent, after which the call cannot be retried."""
