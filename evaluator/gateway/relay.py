"""Getting a provider's answer to one call: its turn, the real key, and as many tries as it takes.

Retries are made here because a framework that sees a failure starts the whole task again, tools
and all.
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
from evaluator.gateway.throttle import ConcurrencyLimiter
from evaluator.secrets import Redactor
from evaluator.text import listing

_TRIES_AT_A_NEW_ADDRESS = 3


class ProviderRelay:
    """One provider's."""

    def __init__(
        self,
        upstream: ProviderEndpoint,
        client: aiohttp.ClientSession,
        redactor: Redactor,
        retry_policy: RetryPolicy,
    ) -> None:
        self._upstream, self._client = upstream, client
        self._redactor, self._retry_policy = redactor, retry_policy
        self._throttle = ConcurrencyLimiter()
        self._reached = False

    async def answer(self, call: ProviderRequest, caller: WaitingClient) -> CallOutcome:
        if unset := self._upstream.unset:
            one = len(unset) == 1
            message = (
                f"A call was made to {call.provider}, and {listing(unset)} "
                f"{'is' if one else 'are'} not set. Set {'it' if one else 'them'} in the "
                "workflow's `env`, or in a .env file beside the suite."
            )
            return CallOutcome(failure=ProviderError("misdirected", message))
        if not call.uses_a_model:  # Clients expect a token count to fail, and do without.
            return await self._ask(call, caller)
        left = self._retry_policy.retry_seconds
        failure: ProviderError | None = None
        for retry in itertools.count():
            answer = await self._ask_in_turn(call, caller, failure.message if failure else None)
            failure = answer.failure
            if not failure or failure.kind not in ("passing", "throttled") or caller.forwarded:
                break
            if not self._reached and retry + 1 == _TRIES_AT_A_NEW_ADDRESS:
                return CallOutcome(failure=ProviderError("misdirected", failure.message))
            pause = max(failure.retry_after, self._retry_policy.pause(retry))
            if pause >= left:
                return dataclasses.replace(answer, failure=self._given_up(failure, retry + 1))
            left -= pause
            caller.on_delay(failure.message)
            with caller.session.waiting():
                await asyncio.sleep(pause)
        return answer

    def _given_up(self, failure: ProviderError, tries: int) -> ProviderError:
        said = failure.message.rstrip(".")
        if failure.retry_after <= self._retry_policy.retry_seconds:
            return ProviderError("lasting", f"{said}. That was try {tries}, and the last.")
        return ProviderError(
            "exhausted" if failure.kind == "throttled" else "lasting",
            f"{said}. It asks for a wait of {failure.retry_after:,.0f} s, "
            "which is more than CREWGATE_RETRY_SECONDS allows.",
        )

    async def _ask_in_turn(
        self, call: ProviderRequest, caller: WaitingClient, earlier: str | None
    ) -> CallOutcome:
        caller.on_delay(earlier or f"{call.provider} was too busy to take the call in time.")
        async with self._throttle.turn(caller.session) as cuts:
            caller.on_delay(earlier)
            answer = await self._ask(call, caller)
            if not (failure := answer.failure):
                self._throttle.succeeded()
            elif failure.kind == "throttled":
                worth_it = failure.retry_after < self._retry_policy.retry_seconds
                self._throttle.throttled(cuts, failure.retry_after if worth_it else 0)
            elif failure.kind != "refused":
                self._throttle.failed()
            return answer

    async def _ask(self, call: ProviderRequest, caller: WaitingClient) -> CallOutcome:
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
                failure=ProviderError("misdirected" if malformed else "passing", message)
            )
        summary = summarize_reply(reply.body)
        if reply.status >= 300 or summary.error:  # Some providers quote the key that they got.
            body = self._redactor.text(reply.body.decode(errors="replace")).encode()
            reply = dataclasses.replace(reply, body=body)
            summary.error = self._redactor.data(summary.error)
        return CallOutcome(reply=reply, summary=summary, failure=diagnose(provider, reply, summary))

    async def _fetch(self, call: ProviderRequest, caller: WaitingClient) -> ProviderReply:
        key = self._upstream.key
        query = {n: _filled(v, key) if n == "key" else v for n, v in call.query.items()}
        async with self._client.request(
            call.method,
            self._upstream.target(call.path, query, call.model),
            headers=_with_key(call, key),
            data=call.body or None,
            allow_redirects=False,
            proxy=self._upstream.proxy,
        ) as response:
            self._reached = True
            head = ProviderReply(
                status=response.status, headers=end_to_end_headers(response.headers), body=b""
            )
            flows = head.status < 300 and head.is_stream
            held_until = time.monotonic() + self._retry_policy.hold_seconds if flows else math.inf
            body, sent = bytearray(), 0
            async for piece in response.content.iter_any():
                body += piece
                if flows and body[-20:].rstrip().endswith(b"data: [DONE]"):
                    break  # A client hangs up when it reads this, so the call is counted first.
                if time.monotonic() >= held_until:
                    caller.forwarded = True
                    await caller.forward(dataclasses.replace(head, body=bytes(body[sent:])))
                    sent = len(body)
            return dataclasses.replace(head, body=bytes(body))


@contextlib.asynccontextmanager
async def open_relays(
    upstreams: Mapping[str, ProviderEndpoint], redactor: Redactor, retry_policy: RetryPolicy
) -> AsyncIterator[dict[str, ProviderRelay]]:
    async with aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0),
        timeout=aiohttp.ClientTimeout(sock_connect=30),
        cookie_jar=aiohttp.DummyCookieJar(),
    ) as client:
        yield {
            name: ProviderRelay(each, client, redactor, retry_policy)
            for name, each in upstreams.items()
        }


def _with_key(call: ProviderRequest, key: str | None) -> Headers:
    """A key of the crew's own is left as it is."""
    headers = []
    for name, value in call.headers:
        if name.lower() not in KEY_HEADERS or not PLACEHOLDER.search(value):
            headers.append((name, value))
        elif key:
            headers.append((name, _filled(value, key)))
    return tuple(headers)


def _filled(text: str, key: str | None) -> str:
    return PLACEHOLDER.sub(lambda _: key or "", text)
