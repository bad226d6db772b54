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

from evaluator.gateway.answer import Answer, Caller, Patience
from evaluator.gateway.messages import Call, Headers, Reply, passed_on
from evaluator.gateway.providers import Upstream
from evaluator.gateway.replies import read_reply
from evaluator.gateway.routing import KEY_HEADERS, PLACEHOLDER
from evaluator.gateway.throttle import Throttle
from evaluator.gateway.trouble import Trouble, diagnose
from evaluator.secrets import Redactor
from evaluator.text import listing

_TRIES_AT_A_NEW_ADDRESS = 3


class Relay:
    """One provider's."""

    def __init__(
        self,
        upstream: Upstream,
        session: aiohttp.ClientSession,
        redactor: Redactor,
        patience: Patience,
    ) -> None:
        self._upstream, self._session = upstream, session
        self._redactor, self._patience = redactor, patience
        self._throttle = Throttle()
        self._reached = False

    async def answer(self, call: Call, caller: Caller) -> Answer:
        if unset := self._upstream.unset:
            one = len(unset) == 1
            message = (
                f"A call was made to {call.provider}, and {listing(unset)} "
                f"{'is' if one else 'are'} not set. Set {'it' if one else 'them'} in the "
                "workflow's `env`, or in a .env file beside the suite."
            )
            return Answer(trouble=Trouble("misdirected", message))
        if not call.uses_a_model:  # Clients expect a token count to fail, and do without.
            return await self._ask(call, caller)
        left = self._patience.retry_seconds
        trouble: Trouble | None = None
        for retry in itertools.count():
            answer = await self._ask_in_turn(call, caller, trouble.message if trouble else None)
            trouble = answer.trouble
            if not trouble or trouble.kind not in ("passing", "throttled") or caller.forwarded:
                break
            if not self._reached and retry + 1 == _TRIES_AT_A_NEW_ADDRESS:
                return Answer(trouble=Trouble("misdirected", trouble.message))
            pause = max(trouble.retry_after, self._patience.pause(retry))
            if pause >= left:
                return dataclasses.replace(answer, trouble=self._given_up(trouble, retry + 1))
            left -= pause
            caller.held_up(trouble.message)
            with caller.ticket.waiting():
                await asyncio.sleep(pause)
        return answer

    def _given_up(self, trouble: Trouble, tries: int) -> Trouble:
        said = trouble.message.rstrip(".")
        if trouble.retry_after <= self._patience.retry_seconds:
            return Trouble("lasting", f"{said}. That was try {tries}, and the last.")
        return Trouble(
            "exhausted" if trouble.kind == "throttled" else "lasting",
            f"{said}. It asks for a wait of {trouble.retry_after:,.0f} s, "
            "which is more than CREWGATE_RETRY_SECONDS allows.",
        )

    async def _ask_in_turn(self, call: Call, caller: Caller, earlier: str | None) -> Answer:
        caller.held_up(earlier or f"{call.provider} was too busy to take the call in time.")
        async with self._throttle.turn(caller.ticket) as cuts:
            caller.held_up(earlier)
            answer = await self._ask(call, caller)
            if not (trouble := answer.trouble):
                self._throttle.succeeded()
            elif trouble.kind == "throttled":
                worth_it = trouble.retry_after < self._patience.retry_seconds
                self._throttle.throttled(cuts, trouble.retry_after if worth_it else 0)
            elif trouble.kind != "refused":
                self._throttle.failed()
            return answer

    async def _ask(self, call: Call, caller: Caller) -> Answer:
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
            return Answer(trouble=Trouble("misdirected" if malformed else "passing", message))
        reading = read_reply(reply.body)
        if reply.status >= 300 or reading.error:  # Some providers quote the key that they got.
            body = self._redactor.text(reply.body.decode(errors="replace")).encode()
            reply = dataclasses.replace(reply, body=body)
            reading.error = self._redactor.data(reading.error)
        return Answer(reply=reply, reading=reading, trouble=diagnose(provider, reply, reading))

    async def _fetch(self, call: Call, caller: Caller) -> Reply:
        key = self._upstream.key
        query = {n: _filled(v, key) if n == "key" else v for n, v in call.query.items()}
        async with self._session.request(
            call.method,
            self._upstream.target(call.path, query, call.model),
            headers=_with_key(call, key),
            data=call.body or None,
            allow_redirects=False,
            proxy=self._upstream.proxy,
        ) as response:
            self._reached = True
            head = Reply(status=response.status, headers=passed_on(response.headers), body=b"")
            flows = head.status < 300 and head.is_stream
            held_until = time.monotonic() + self._patience.hold_seconds if flows else math.inf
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
    upstreams: Mapping[str, Upstream], redactor: Redactor, patience: Patience
) -> AsyncIterator[dict[str, Relay]]:
    async with aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0),
        timeout=aiohttp.ClientTimeout(sock_connect=30),
        cookie_jar=aiohttp.DummyCookieJar(),
    ) as session:
        yield {name: Relay(each, session, redactor, patience) for name, each in upstreams.items()}


def _with_key(call: Call, key: str | None) -> Headers:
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
