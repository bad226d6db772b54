"""Sends a model call to its provider, with the real key, a concurrency limit and retries.

Retries are made here because a framework that sees a failure starts the whole task again, which
runs its tools again.
"""

import asyncio
import contextlib
import dataclasses
import itertools
import math
import time
from collections.abc import AsyncIterator, Mapping

import aiohttp

from evaluator.gateway.messages import Headers, ProviderReply, ProviderRequest, end_to_end_headers
from evaluator.gateway.outcome import CallOutcome, RetryPolicy, WaitingClient
from evaluator.gateway.provider_errors import ProviderError, diagnose
from evaluator.gateway.providers import ProviderEndpoint
from evaluator.gateway.replies import summarize_reply
from evaluator.gateway.routing import KEY_HEADERS, PLACEHOLDER
from evaluator.gateway.sockets import CONNECT_SECONDS, keep_alive_socket
from evaluator.gateway.throttle import ConcurrencyLimiter
from evaluator.secrets import Redactor
from evaluator.text import listing

_TRIES_AT_A_NEW_ADDRESS = 3


class ProviderRelay:
    """Forwards calls to one provider, and retries those that fail for a transient reason."""

    def __init__(
        self,
        upstream: ProviderEndpoint,
        client: aiohttp.ClientSession,
        redactor: Redactor,
        retry_policy: RetryPolicy,
    ) -> None:
        self._upstream, self._client = upstream, client
        self._redactor, self._retry_policy = redactor, retry_policy
        self._limiter = ConcurrencyLimiter()
        self._reached = False

    async def answer(self, call: ProviderRequest, caller: WaitingClient) -> CallOutcome:
        """Send the call, and retry it until it succeeds or the retry policy gives up."""
        if unset := self._upstream.unset:
            one = len(unset) == 1
            message = (
                f"A call was made to {call.provider}, and {listing(unset)} "
                f"{'is' if one else 'are'} not set. Set {'it' if one else 'them'} in the "
                "workflow's `env`, or in a .env file beside the suite."
            )
            return CallOutcome(failure=ProviderError("misconfigured", message))
        if not call.uses_a_model:  # Clients carry on without a token count, so it is not retried.
            return await self._try_once(call, caller)
        left = self._retry_policy.retry_seconds
        failure: ProviderError | None = None
        for retry in itertools.count():
            answer = await self._try_when_allowed(
                call, caller, failure.message if failure else None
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
        self, call: ProviderRequest, caller: WaitingClient, earlier: str | None
    ) -> CallOutcome:
        caller.on_delay(earlier or f"{call.provider} was too busy to take the call in time.")
        async with self._limiter.turn(caller.session) as cuts:
            caller.on_delay(earlier)
            answer = await self._try_once(call, caller)
            if not (failure := answer.failure):
                self._limiter.succeeded()
            elif failure.kind == "throttled":
                worth_it = failure.retry_after < self._retry_policy.retry_seconds
                self._limiter.throttled(cuts, failure.retry_after if worth_it else 0)
            elif failure.kind != "refused":
                self._limiter.failed()
            return answer

    async def _try_once(self, call: ProviderRequest, caller: WaitingClient) -> CallOutcome:
        upstream, provider = self._upstream, self._upstream.provider
        try:
            reply = await self._fetch(call, caller)
        except (aiohttp.ClientError, TimeoutError, ValueError) as error:
            why = str(error) or type(error).__name__
            message = self._redactor.text(
                f"{provider.name} broke off its reply: {why}"
                if isinstance(error, aiohttp.ClientPayloadError)
                else f"{provider.name} could not be reached at {upstream.url}: {why.rstrip('.')}. "
                f"Check the network and {provider.url_variables[0]}."
            )
            malformed = isinstance(error, ValueError | aiohttp.NonHttpUrlClientError)
            return CallOutcome(
                failure=ProviderError("misconfigured" if malformed else "transient", message)
            )
        summary = summarize_reply(reply.body)
        if reply.status >= 300 or summary.error:  # Some providers repeat the key in an error.
            body = self._redactor.text(reply.body.decode(errors="replace")).encode()
            reply = dataclasses.replace(reply, body=body)
            summary.error = self._redactor.data(summary.error)
        return CallOutcome(reply=reply, summary=summary, failure=diagnose(provider, reply, summary))

    async def _fetch(self, call: ProviderRequest, caller: WaitingClient) -> ProviderReply:
        key = self._upstream.key
        query = {n: _with_real_key(v, key) if n == "key" else v for n, v in call.query.items()}
        async with self._client.request(
            call.method,
            self._upstream.target(call.path, query, call.model),
            headers=_headers_with_real_key(call, key),
            data=call.body or None,
            allow_redirects=False,
            proxy=self._upstream.proxy,
        ) as response:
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
    upstreams: Mapping[str, ProviderEndpoint], redactor: Redactor, retry_policy: RetryPolicy
) -> AsyncIterator[dict[str, ProviderRelay]]:
    """Yield a relay for each provider, by name. The relays share one pool of connections."""
    async with aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0, socket_factory=keep_alive_socket),
        timeout=aiohttp.ClientTimeout(sock_connect=CONNECT_SECONDS),
        cookie_jar=aiohttp.DummyCookieJar(),
    ) as client:
        yield {
            name: ProviderRelay(each, client, redactor, retry_policy)
            for name, each in upstreams.items()
        }


def _headers_with_real_key(call: ProviderRequest, key: str | None) -> Headers:
    """Replace the placeholder in the call's headers. A key that the crew brought is left alone."""
    headers = []
    for name, value in call.headers:
        if name.lower() not in KEY_HEADERS or not PLACEHOLDER.search(value):
            headers.append((name, value))
        elif key:
            headers.append((name, _with_real_key(value, key)))
    return tuple(headers)


def _with_real_key(text: str, key: str | None) -> str:
    return PLACEHOLDER.sub(lambda _: key or "", text)
