import asyncio
import contextlib
import json
from dataclasses import dataclass

import aiohttp
import pytest

from evaluator.gateway import Gateway, GatewaySession
from evaluator.gateway.ledger import UsageLedger
from evaluator.gateway.outcome import RetryPolicy
from tests.support.lab import KEY
from tests.support.providers import serving


@dataclass
class Got:
    status: int
    headers: dict
    text: str


@dataclass
class Desk:
    """A serving gateway, and a client that calls it as a trial's would."""

    gateway: Gateway
    client: aiohttp.ClientSession
    stack: contextlib.ExitStack

    def session(self, **callbacks):
        session = GatewaySession(**callbacks)
        self.stack.enter_context(self.gateway.open_session(session))
        return session

    def post(self, session, path="/chat/completions", **body):
        variables = self.gateway.variables(session, self.gateway.port)
        return self.client.post(
            variables["OPENAI_BASE_URL"] + path,
            headers={"Authorization": f"Bearer {variables['OPENAI_API_KEY']}"},
            data=json.dumps({"model": "gpt-4o-mini", **body}),
        )

    async def call(self, session, path="/chat/completions", **body):
        async with self.post(session, path, **body) as reply:
            return Got(reply.status, reply.headers, await reply.text())


@pytest.fixture
def through():
    """Run `scenario(desk)` against a provider that `handler` plays."""

    def run(handler, scenario, *, environ=None, prices=None, retry_seconds=0.05, hold_seconds=5):
        async def main(url):
            provider = {"OPENAI_BASE_URL": f"{url}/v1", "OPENAI_API_KEY": KEY}
            gateway = Gateway.for_environment(
                provider | (environ or {}), ledger=UsageLedger(prices or {})
            )
            gateway.retry_policy = RetryPolicy(
                retry_seconds=retry_seconds, hold_seconds=hold_seconds
            )
            async with gateway.serve(), aiohttp.ClientSession() as client:
                with contextlib.ExitStack() as stack:
                    return await scenario(Desk(gateway, client, stack))

        with serving(handler) as url:
            return asyncio.run(asyncio.wait_for(main(url), 60))

    return run


@pytest.fixture
def one_call(through):
    """What the client got, and the gateway's record of it."""

    def run(handler, body=None, **settings):
        async def scenario(desk):
            session = desk.session()
            return await desk.call(session, **body or {}), session.exchanges[0]

        return through(handler, scenario, **settings)

    return run
