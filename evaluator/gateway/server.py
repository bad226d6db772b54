"""The gateway's HTTP server, which finds each call's trial, applies its limits and answers it."""

import contextlib
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from yarl import URL

from evaluator.gateway.cloud_identity import IDENTITY_SERVICE, identity_reply
from evaluator.gateway.destinations import Destination, Destinations, provider_name
from evaluator.gateway.ledger import UsageLedger
from evaluator.gateway.messages import ProviderReply, ProviderRequest, end_to_end_headers
from evaluator.gateway.model_calls import has_model_path, has_model_shape, is_listing
from evaluator.gateway.outcome import (
    CallOutcome,
    RequestSender,
    RetryPolicy,
    StreamForwarder,
    WaitingClient,
)
from evaluator.gateway.provider_errors import ProviderError, diagnose
from evaluator.gateway.providers import BEDROCK, VERTEX, ProviderEndpoint
from evaluator.gateway.replies import summarize_reply
from evaluator.gateway.routing import placeholder_in, route
from evaluator.gateway.session import GatewaySession, ModelExchange
from evaluator.gateway.trial_variables import trial_variables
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

    destinations: Destinations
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
        script_url: str | None = None,
    ) -> "Gateway":
        """Create a gateway with the providers' keys and addresses that `environ` holds."""
        return cls(
            Destinations(environ, script_url),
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
            open_relays(self.redactor, self.retry_policy) as self._relays,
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

    @property
    def upstreams(self) -> dict[str, ProviderEndpoint]:
        """The providers whose variables point a trial's clients at the gateway, by name."""
        return self.destinations.upstreams

    @property
    def is_scripted(self) -> bool:
        return bool(self.destinations.script_url)

    def variables(
        self, session: GatewaySession, port: int, crew_env: Mapping[str, str] | None = None
    ) -> dict[str, str]:
        """Return the variables that send a trial's calls to the gateway at that loopback port."""
        return trial_variables(self.destinations, session, port, crew_env or {})

    def is_provider_host(self, url: URL) -> bool:
        """Return whether the URL is a known provider's own, or the one that its variable gives."""
        return self.destinations.is_provider_host(url)

    def why_no_key(self, providers: Iterable[str]) -> str | None:
        """Name a variable without which a live call to one of these providers would fail."""
        to = self.destinations
        clouds = {BEDROCK: to.aws, VERTEX: to.google}
        unset = {name: upstream.unset for name, upstream in self.upstreams.items()}
        unset |= {
            cloud.name: [] if held else [*cloud.key_variables] for cloud, held in clouds.items()
        }
        names = [variable for name in sorted(providers) for variable in unset.get(name, ())]
        if self.is_scripted or not names:
            return None
        return f"It needs live trials, and {names[0]} is not set."

    def may_be_model_call(self, method: str, url: URL) -> bool:
        """Return whether a request to any host is worth reading whole, for `recognise`."""
        return has_model_path(method, url.path) or self.is_provider_host(url)

    def recognise(
        self, method: str, url: URL, headers: Mapping[str, str], body: bytes
    ) -> ProviderRequest | None:
        """Return the request as a model call, or None if it is for some other service.

        A provider's other paths, such as its list of models, count if the gateway must add the key.
        """
        call = ProviderRequest(
            provider=provider_name(url),
            method=method,
            path=url.path,
            query=dict(url.query),
            headers=end_to_end_headers(headers),
            body=body,
            url=url,
        )
        if has_model_shape(method, url.path, body):
            return call
        if self.is_scripted:  # A client may first ask Ollama or vLLM which models it has.
            return call if self.is_provider_host(url) and is_listing(url.path) else None
        is_owned = any(upstream.owns(url) for upstream in self.upstreams.values())
        return call if is_owned and placeholder_in(call) in self.upstreams else None

    async def answer_model_call(
        self,
        call: ProviderRequest,
        session: GatewaySession,
        span: int | None,
        forward: StreamForwarder,
        send: RequestSender | None = None,
    ) -> CallOutcome:
        """Answer a call that `recognise` returned, from a recording or by sending it on."""
        client = WaitingClient(session=session, forward=forward, send=send)
        return await self._answer(call, client, span)

    async def handle(self, request: "BaseRequest", forward: StreamForwarder) -> CallOutcome:
        """Answer a request that was addressed to the gateway."""
        to = route(request.path, request.headers)
        if to and to.token in self._sessions and to.provider == IDENTITY_SERVICE:
            project = self.destinations.google_project
            return CallOutcome(reply=identity_reply(to.path, to.token, project))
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
            to = self.destinations.for_call(call)
            answer = await self._relays[call.provider].answer(call, to, caller)
            return CallOutcome(reply=answer.reply)
        session, given = caller.session, None
        if session.divert:
            instead = await session.divert(call, span)
            call, given = (call, instead) if isinstance(instead, ProviderReply) else (instead, None)
        if not session.admit(session.usage + Usage(calls=session.in_flight + 1)):
            return _refusing(400, "The trial has reached a limit.")
        if recorded := given or session.recorded(call):
            exchange = session.open(call, span)
            return await _edited(self._replay(call, recorded, session, exchange), session, exchange)
        to = self.destinations.for_call(call)
        if self._cannot_go_live_here(call, to, session):
            session.must_restart = True
            session.on_must_restart()
            return _refusing(400, "The replay cannot go on, so the trial starts again.")
        if not self.admit():
            session.over_budget = True
            session.on_over_budget()
            return _refusing(400, "The run has reached its budget.")
        if session.edit_reply:
            caller.forward = _hold_back
        exchange = session.open(call, span)
        outcome = await self._call_provider(call, to, caller, exchange)
        return await _edited(outcome, session, exchange)

    def _cannot_go_live_here(
        self, call: ProviderRequest, to: Destination, session: GatewaySession
    ) -> bool:
        """Return whether a call depends on the replay that it is leaving.

        It may name a replayed reply that the provider no longer keeps, or hold the placeholder key
        that a replay has in place of Azure's default credentials.
        """
        is_lent = "azure" in session.recorded_providers and placeholder_in(call) == "azure"
        if is_lent and self.destinations.azure_uses_default_credentials:
            return True
        return not to.unset and session.refers_to_a_replayed_reply(call)

    def _replay(
        self,
        call: ProviderRequest,
        reply: ProviderReply,
        session: GatewaySession,
        exchange: ModelExchange,
    ) -> CallOutcome:
        exchange.reply, summary = reply, summarize_reply(reply.body)
        failure = diagnose(
            self.destinations.for_call(call), reply, summary, expects_json=call.expects_json
        )
        self.ledger.record_replayed(session, exchange, summary, failure)
        return CallOutcome(reply=reply)

    async def _call_provider(
        self, call: ProviderRequest, to: Destination, caller: WaitingClient, exchange: ModelExchange
    ) -> CallOutcome:
        # If the client disconnects between retries, the provider's last failure is the cause.
        caller.on_delay = lambda why: setattr(exchange, "fault", why)
        with self.ledger.track_call(caller.session, exchange):
            if outage := caller.session.recent_outage(call):
                exchange.fault = outage
                return CallOutcome(failure=ProviderError("permanent", outage))
            answer = await self._relays[call.provider].answer(call, to, caller)
        exchange.reply = answer.reply
        turned_away = answer.reply is not None and answer.reply.status in (401, 403)
        self.ledger.record_live(caller.session, exchange, answer.summary, answer.failure)
        wanted_a_key = to.unset or (turned_away and not to.has_key)
        exchange.lacked_a_key = bool(exchange.fault and wanted_a_key)
        return answer


async def _hold_back(_: ProviderReply) -> None:
    """Send no piece of a stream, so that the client gets it whole once it has been edited."""


async def _edited(
    outcome: CallOutcome, session: GatewaySession, exchange: ModelExchange
) -> CallOutcome:
    if session.edit_reply and not outcome.failure and (reply := await session.edit_reply(exchange)):
        return CallOutcome(reply=reply, summary=outcome.summary)
    return outcome


def _refusing(status: int, message: str) -> CallOutcome:
    return CallOutcome(reply=ProviderReply.refusing(status, message))


def _span_id(header: str) -> int | None:
    return int(header) if header.isdecimal() and len(header) < 10 else None
