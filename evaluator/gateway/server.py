"""The gateway's HTTP server, which finds each call's trial, applies its limits and answers it."""

import contextlib
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from evaluator.gateway.ledger import UsageLedger
from evaluator.gateway.messages import ProviderReply, ProviderRequest, end_to_end_headers
from evaluator.gateway.outcome import CallOutcome, RetryPolicy, StreamForwarder, WaitingClient
from evaluator.gateway.provider_errors import ProviderError, diagnose
from evaluator.gateway.providers import PROVIDERS, ProviderEndpoint
from evaluator.gateway.replies import summarize_reply
from evaluator.gateway.routing import crew_variables, route
from evaluator.gateway.session import GatewaySession, ModelExchange
from evaluator.secrets import Redactor
from evaluator.trace import Usage
from evaluator.worker.protocol import SPAN_HEADER

if TYPE_CHECKING:
    from aiohttp.web import BaseRequest

    from evaluator.gateway.relay import ProviderRelay


@dataclass
class Gateway:
    """The local server that stands between every trial and the model providers.

    It adds the real key to each call, counts usage, retries failures and replays recordings.
    """

    upstreams: dict[str, ProviderEndpoint]
    redactor: Redactor
    ledger: UsageLedger = field(default_factory=UsageLedger)
    retry_policy: RetryPolicy = field(default_factory=RetryPolicy)
    port: int = 0
    admit: Callable[[], bool] = lambda: True
    """Whether the run can afford one more live call."""
    _sessions: dict[str, GatewaySession] = field(default_factory=dict)
    _relays: dict[str, "ProviderRelay"] = field(default_factory=dict)

    @classmethod
    def for_environment(
        cls,
        environ: Mapping[str, str],
        *,
        redactor: Redactor | None = None,
        ledger: UsageLedger | None = None,
        admit: Callable[[], bool] = lambda: True,
    ) -> "Gateway":
        """Create a gateway with the providers' keys and addresses that `environ` holds."""
        return cls(
            {provider.name: provider.upstream(environ) for provider in PROVIDERS},
            redactor or Redactor.for_environment(environ),
            ledger or UsageLedger(),
            RetryPolicy.for_environment(environ),
            admit=admit,
        )

    @contextlib.asynccontextmanager
    async def serve(self) -> AsyncIterator[None]:
        """Listen on loopback, and accept only calls that carry an open session's token."""
        # Imported here, so that the worker can be starting meanwhile: aiohttp takes 0.15 s.
        from evaluator.gateway.relay import open_relays
        from evaluator.gateway.responder import listening

        async with (
            open_relays(self.upstreams, self.redactor, self.retry_policy) as self._relays,
            listening(self.handle) as self.port,
        ):
            yield

    @contextlib.contextmanager
    def open_session(self, session: GatewaySession) -> Iterator[None]:
        """Accept the session's calls until the block ends."""
        self._sessions[session.token] = session
        try:
            yield
        finally:
            del self._sessions[session.token]

    def variables(self, session: GatewaySession, port: int) -> dict[str, str]:
        """Return the variables that send a client's calls to the gateway at that loopback port."""
        return crew_variables(self.upstreams, f"http://127.0.0.1:{port}", session.token)

    def lacked_a_key(self, exchange: ModelExchange) -> bool:
        """Return whether the call failed because its provider's key or address was not set."""
        upstream = self.upstreams[exchange.provider]
        turned_away = exchange.reply is not None and exchange.reply.status in (401, 403)
        return bool(exchange.fault and (upstream.unset or (turned_away and not upstream.key)))

    async def handle(self, request: "BaseRequest", forward: StreamForwarder) -> CallOutcome:
        """Answer a request that was addressed to the gateway."""
        to = route(request.path, request.headers)
        if not (to and to.token in self._sessions and to.provider in self.upstreams):
            return _refusing(404, "There is no such trial, provider or path.")
        caller = WaitingClient(session=self._sessions[to.token], forward=forward)
        call = ProviderRequest(
            provider=to.provider,
            method=request.method,
            path=to.path,
            query=dict(request.query),
            headers=end_to_end_headers(request.headers),
            body=await request.read(),
        )
        span = _span_id(request.headers.get(SPAN_HEADER, ""))
        return await self._answer(call, caller, span)

    async def _answer(
        self, call: ProviderRequest, caller: WaitingClient, span: int | None
    ) -> CallOutcome:
        if not call.uses_a_model:  # It is not counted, and the reply is passed on as it is.
            answer = await self._relays[call.provider].answer(call, caller)
            return CallOutcome(reply=answer.reply)
        session, given = caller.session, None
        if session.divert:
            instead = await session.divert(call, span)
            call, given = (call, instead) if isinstance(instead, ProviderReply) else (instead, None)
        if not session.admit(session.usage + Usage(calls=session.in_flight + 1)):
            return _refusing(400, "The trial has reached a limit.")
        if recorded := given or session.recorded(call):
            return self._replay(recorded, session, session.open(call, span))
        if not self.admit():
            session.over_budget = True
            session.on_over_budget()
            return _refusing(400, "The run has reached its budget.")
        return await self._call_provider(call, caller, session.open(call, span))

    def _replay(
        self, reply: ProviderReply, session: GatewaySession, exchange: ModelExchange
    ) -> CallOutcome:
        exchange.reply, summary = reply, summarize_reply(reply.body)
        failure = diagnose(self.upstreams[exchange.provider].provider, reply, summary)
        self.ledger.record_replayed(session, exchange, summary, failure)
        return CallOutcome(reply=reply)

    async def _call_provider(
        self, call: ProviderRequest, caller: WaitingClient, exchange: ModelExchange
    ) -> CallOutcome:
        # If the client disconnects between retries, the provider's last failure is the cause.
        caller.on_delay = lambda why: setattr(exchange, "fault", why)
        with self.ledger.track_call(caller.session, exchange):
            if outage := caller.session.recent_outage(call):
                exchange.fault = outage
                return CallOutcome(failure=ProviderError("permanent", outage))
            answer = await self._relays[call.provider].answer(call, caller)
        exchange.reply = answer.reply
        self.ledger.record_live(caller.session, exchange, answer.summary, answer.failure)
        return answer


def _refusing(status: int, message: str) -> CallOutcome:
    return CallOutcome(reply=ProviderReply.refusing(status, message))


def _span_id(header: str) -> int | None:
    return int(header) if header.isdecimal() and len(header) < 10 else None
