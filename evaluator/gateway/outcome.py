"""An answer to a call, the side that waits for it, and how long that may go on."""

import dataclasses
import math
import random
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass

from evaluator.errors import BadUsage
from evaluator.gateway.messages import ProviderReply
from evaluator.gateway.provider_errors import ProviderError
from evaluator.gateway.replies import ReplySummary
from evaluator.gateway.session import GatewaySession
from evaluator.text import quote

_RETRIES = 8

StreamForwarder = Callable[[ProviderReply], Awaitable[None]]


@dataclass(frozen=True, kw_only=True)
class RetryPolicy:
    retry_seconds: float = 120
    """The most that one call's pauses may come to. They double, and are scaled to fit."""
    hold_seconds: float = 5
    """How long a stream is held back, so that one which breaks off can be tried again."""

    @classmethod
    def for_environment(cls, environ: Mapping[str, str]) -> "RetryPolicy":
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
        """Jittered, so that calls which failed together do not return together."""
        return math.ldexp(self.retry_seconds, retry - _RETRIES) * random.uniform(0.5, 1)


@dataclass(frozen=True, kw_only=True)
class CallOutcome:
    reply: ProviderReply | None = None
    """None if the provider sent no whole one."""
    summary: ReplySummary = dataclasses.field(default_factory=ReplySummary)
    failure: ProviderError | None = None


@dataclass(kw_only=True)
class WaitingClient:
    """The side that waits for an answer."""

    session: GatewaySession
    forward: StreamForwarder
    """Takes the next piece of a stream that can be held no longer."""
    on_delay: Callable[[str | None], object] = lambda _: None
    """Told how the provider has delayed the call, or None if it has not."""
    forwarded: bool = False
