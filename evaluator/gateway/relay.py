"""Sends a model call to its provider, with the real key, a concurrency limit and retries.

Retries are made here because a framework that sees a failure starts the whole task again, which
runs its tools again.
"""

import asyncio
import contextlib
import dataclasses
import functools
import itertools
import math
import time
from collections import defaultdict
from collections.abc import AsyncIterator

import aiohttp

from evaluator.eventstream import is_event_stream
from evaluator.gateway.destinations import Destination
from evaluator.gateway.messages import ProviderReply, ProviderRequest, end_to_end_headers
from evaluator.gateway.outcome import CallOutcome, RetryPolicy, WaitingClient
from evaluator.gateway.provider_errors import ProviderError, diagnose
from evaluator.gateway.providers import machine_proxy
from evaluator.gateway.replies import summarize_reply
from evaluator.gateway.sockets import CONNECT_SECONDS, keep_alive_socket
from evaluator.gateway.throttle import ConcurrencyLimiter
from evaluator.secrets import Redactor
from evaluator.text import listing

_TRIES_AT_A_NEW_ADDRESS = 3


class ProviderRelay:
    """Forwards calls to one provider, and retries those that fail for a transient reason."""

    def __init__(
        self,
        client: aiohttp.ClientSession,
        redactor: Redactor,
        retry_policy: RetryPolicy,
    ) -> None:
        self._client = client
        self._redactor, self._retry_policy = redactor, retry_policy
        self._limiter = ConcurrencyLimiter()
        self._reached = False

    async def answer(
        self, call: ProviderRequest, to: Destination, caller: WaitingClient
    ) -> CallOutcome:
        """Send the call, and retry it until it succeeds or the retry policy gives up."""
        if unset := to.unset:
            one = len(unset) == 1
            message = (
                f"A call was made to {call.provider}, and {listing(unset)} "
                f"{'is' if one else 'are'} not set. Set {'it' if one else 'them'} in the "
                "workflow's `env`, or in a .env file beside the suite."
            )
            return CallOutcome(failure=ProviderError("misconfigured", message))
        if not call.uses_a_model:  # Clients carry on without a token count, so it is not retried.
            return await self._try_once(call, to, caller)
        left = self._retry_policy.retry_seconds
        failure: ProviderError | None = None
        for retry in itertools.count():
            answer = await self._try_when_allowed(
                call, to, caller, failure.message if failure else None
            )
            failure = answer.failure
            if not failure or failure.kind not in ("transient", "throttled") or caller.forwarded:
                break
            if not self._reached and retry + 1 == _TRIES_AT_A_NEW_ADDRESS:
                return CallOutcome(failure=ProviderError("misconfigured", failure.message))
            pause = max(failure.retry_after, self._retry_policy.pause(retry))
            if pause >= left:
                return dataclasses.replace(answer, failure=self._after_last_try(failure, retry + 1))
            left -= pause
            caller.on_delay(failure.message)
            with caller.session.waiting():
                await asyncio.sleep(pause)
        return answer

    def _after_last_try(self, failure: ProviderError, tries: int) -> ProviderError:
        said = failure.message.rstrip(".")
        if failure.retry_after <= self._retry_policy.retry_seconds:
            return ProviderError("permanent", f"{said}. That was try {tries}, and the last.")
        return ProviderError(
            "exhausted" if failure.kind == "throttled" else "permanent",
            f"{said}. It asks for a wait of {failure.retry_after:,.0f} s, "
            "which is more than CREWGATE_RETRY_SECONDS allows.",
        )

    async def _try_when_allowed(
        self, call: ProviderRequest, to: Destination, caller: WaitingClient, earlier: str | None
    ) -> CallOutcome:
        caller.on_delay(earlier or f"{call.provider} was too busy to take the call in time.")
        async with self._limiter.turn(caller.session) as cuts:
            caller.on_delay(earlier)
            answer = await self._try_once(call, to, caller)
            if not (failure := answer.failure):
                self._limiter.succeeded()
            elif failure.kind == "throttled":
                worth_it = failure.retry_after < self._retry_policy.retry_seconds
                self._limiter.throttled(cuts, failure.retry_after if worth_it else 0)
            elif failure.kind != "refused":
                self._limiter.failed()
            return answer

    async def _try_once(
        self, call: ProviderRequest, to: Destination, caller: WaitingClient
    ) -> CallOutcome:
        try:
            reply = await self._fetch(call, to, caller)
        except (aiohttp.ClientError, OSError, ValueError) as error:
            malformed = isinstance(error, ValueError | aiohttp.NonHttpUrlClientError)
            message = self._redactor.text(_explain(error, call, to))
            return CallOutcome(
                failure=ProviderError("misconfigured" if malformed else "transient", message)
            )
        summary = summarize_reply(reply.body)
        if reply.status >= 300 or summary.error:  # Some providers repeat the key in an error.
            summary.error = self._redactor.data(summary.error)
            if not is_event_stream(reply.body):
                body = self._redactor.text(reply.body.decode(errors="replace")).encode()
                reply = dataclasses.replace(reply, body=body)
        failure = diagnose(to, reply, summary, expects_json=call.expects_json)
        return CallOutcome(reply=reply, summary=summary, failure=failure)

    async def _fetch(
        self, call: ProviderRequest, to: Destination, caller: WaitingClient
    ) -> ProviderReply:
        url, headers = await to.credentials.authorise(call, to.url(call))
        # The crew chooses whom its own connections trust, so a real key never travels on one.
        send = caller.send
        if to.endpoint or to.moved_to or not send:
            proxy = machine_proxy(url)
            send = functools.partial(self._client.request, allow_redirects=False, proxy=proxy)
        async with send(call.method, url, headers=headers, data=call.body or None) as response:
            self._reached = True
            head = ProviderReply(
                status=response.status, headers=end_to_end_headers(response.headers), body=b""
            )
            is_stream = head.status < 300 and head.is_stream
            held_until = (
                time.monotonic() + self._retry_policy.hold_seconds if is_stream else math.inf
            )
            body, sent = bytearray(), 0
            async for piece in response.content.iter_any():
                body += piece
                if is_stream and body[-20:].rstrip().endswith(b"data: [DONE]"):
                    break  # A client disconnects at this line, so count the call before sending it.
                if time.monotonic() >= held_until:
                    caller.forwarded = True
                    await caller.forward(dataclasses.replace(head, body=bytes(body[sent:])))
                    sent = len(body)
            return dataclasses.replace(head, body=bytes(body))


@contextlib.asynccontextmanager
async def open_relays(
    redactor: Redactor, retry_policy: RetryPolicy
) -> AsyncIterator[dict[str, ProviderRelay]]:
    """Yield relays by provider, each made on first use. They share one pool of connections."""
    async with aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0, socket_factory=keep_alive_socket),
        timeout=aiohttp.ClientTimeout(sock_connect=CONNECT_SECONDS),
        cookie_jar=aiohttp.DummyCookieJar(),
    ) as client:
        yield defaultdict(lambda: ProviderRelay(client, redactor, retry_policy))


def _explain(error: Exception, call: ProviderRequest, to: Destination) -> str:
    why = (str(error) or type(error).__name__).rstrip(".")
    if isinstance(error, aiohttp.ClientPayloadError):
        return f"{to.name} broke off its reply: {why}"
    address = (to.endpoint and to.endpoint.url) or (call.url and call.url.origin())
    return (
        f"{to.name} could not be reached at {address}: {why}. "
        f"Check the network and {to.address_variable}."
    )
