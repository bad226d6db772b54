"""What passes through the gateway, and what it makes of it."""

import asyncio
import json

import aiohttp
import pytest
from aiohttp import web
from yarl import URL

from evaluator.gateway import GatewaySession
from evaluator.gateway.prices import TokenCounts, price_usage
from evaluator.gateway.providers import PROVIDERS, machine_proxy
from evaluator.gateway.replies import summarize_reply
from evaluator.suite.prices import ModelPrice
from tests.support.lab import KEY
from tests.support.providers import ANSWER, GIVEN, MADE, Providers, error


def test_a_request_passes_unchanged_but_for_the_key(one_call):
    hosts = Providers()
    got, exchange = one_call(hosts.handle, {"temperature": 0.3, "messages": ["é"]})
    [seen] = hosts.seen
    assert seen.body == {"model": "gpt-4o-mini", "temperature": 0.3, "messages": ["é"]}
    assert (seen.path, seen.keys) == ("/v1/chat/completions", {KEY})
    assert json.loads(got.text)["choices"][0]["message"]["content"] == ANSWER
    assert exchange.usage.cost_usd == pytest.approx((GIVEN * 0.15 + MADE * 0.6) / 1e6)


def test_a_server_with_no_key_is_sent_no_placeholder(one_call):
    hosts = Providers()
    got, _ = one_call(hosts.handle, environ={"OPENAI_API_KEY": " "})
    assert (got.status, hosts.seen[0].keys) == (200, set())


def test_calls_streams_and_embeddings_are_counted_by_trial(through):
    async def scenario(desk):
        told = []
        one, other = desk.session(on_usage=told.append), desk.session()
        await asyncio.gather(
            desk.call(one),
            desk.call(one, stream=True),
            desk.call(one, "/messages/count_tokens"),
            desk.call(other, "/embeddings", model="text-embedding-3-small"),
        )
        assert (one.usage.calls, one.usage.tokens) == (2, 2 * (GIVEN + MADE))
        assert [usage.calls for usage in told] == [1, 2]
        assert (other.usage.tokens, other.exchanges[0].generates) == (GIVEN, False)
        assert desk.gateway.ledger.usage.calls == 3

    through(Providers().handle, scenario)


def test_a_call_with_no_ticket_or_past_a_limit_reaches_no_provider(through):
    async def scenario(desk):
        limited = desk.session(admit=lambda usage: usage.calls <= 1)
        return [
            (await desk.call(session)).status for session in (GatewaySession(), limited, limited)
        ]

    hosts = Providers()
    assert through(hosts.handle, scenario) == [404, 200, 400]
    assert len(hosts.seen) == 1


def test_a_call_in_flight_counts_towards_the_trials_limit(through):
    hosts, arrived, released = Providers(), [], []

    async def holds_the_first(request):
        arrived.append(request)
        while request is arrived[0] and not released:
            await asyncio.sleep(0.005)
        return await hosts.handle(request)

    async def scenario(desk):
        session = desk.session(admit=lambda usage: usage.calls <= 1)
        first = asyncio.create_task(desk.call(session))
        while not arrived:
            await asyncio.sleep(0.005)
        released.append(await desk.call(session))
        return (await first).status, released[0].status

    assert through(holds_the_first, scenario) == (200, 400)


@pytest.mark.parametrize("stream", [False, True])
def test_a_compressed_reply_is_counted_and_reaches_the_client_readable(one_call, stream):
    async def compressing(request):
        response = await Providers().handle(request)
        response.enable_compression(web.ContentCoding.gzip)
        return response

    got, exchange = one_call(compressing, {"stream": stream})
    assert ANSWER in got.text
    assert exchange.usage.tokens == GIVEN + MADE


@pytest.mark.parametrize("breaks", [False, True])
def test_a_long_stream_flows_as_it_comes_and_is_not_begun_again(through, breaks):
    heard, requests = [], []

    async def slow(request):
        requests.append(request)
        response = web.StreamResponse(headers={"content-type": "text/event-stream"})
        await response.prepare(request)
        await response.write(b'data: {"model": "m"}\n\n')
        while not heard:  # It goes on only once the client has the first event.
            await asyncio.sleep(0.005)
        if breaks:
            request.transport.close()
        else:
            await response.write(b'data: {"usage": {"prompt_tokens": 7}}\n\n')
        return response

    async def scenario(desk):
        session = desk.session()
        async with desk.post(session, stream=True) as reply:
            heard.append(await reply.content.readline())
            if breaks:
                with pytest.raises(aiohttp.ClientPayloadError):
                    await reply.read()
            else:
                assert b"usage" in await reply.read()
        return session.exchanges[0]

    exchange = through(slow, scenario, hold_seconds=0)
    assert len(requests) == 1
    assert "broke off" in exchange.fault if breaks else exchange.usage.tokens == 7


def test_a_stream_is_counted_though_the_client_leaves_at_its_last_event(through):
    async def lingering(request):
        response = web.StreamResponse(headers={"content-type": "text/event-stream"})
        await response.prepare(request)
        await response.write(b'data: {"usage": {"prompt_tokens": 7}}\n\n')
        await asyncio.sleep(0.02)
        await response.write(b"data: [DONE]\n\n")
        await asyncio.sleep(60)

    async def scenario(desk):
        session = desk.session()
        async with desk.post(session, stream=True) as reply:
            await reply.content.readuntil(b"[DONE]")
            return session.usage.tokens

    assert through(lingering, scenario, hold_seconds=0) == 7


def test_a_key_that_the_provider_quotes_goes_no_further(one_call):
    got, exchange = one_call(Providers(lambda _: error(401, f"Wrong key: {KEY}")).handle)
    assert KEY not in got.text + exchange.fault
    assert "Wrong key: [redacted]. Check OPENAI_API_KEY." in exchange.fault


@pytest.mark.parametrize(
    ("model", "prices", "cost"),
    [
        ("house-model", {}, None),
        ("house-model", {"House-*": ModelPrice(input=2, output=30)}, (GIVEN * 2 + MADE * 30) / 1e6),
        ("gpt-4o-mini", {"openai/gpt-4o-mini": ModelPrice(input=0)}, 0),
        ("gpt-4o-mini", {"azure/*": ModelPrice(input=0)}, (GIVEN * 0.15 + MADE * 0.6) / 1e6),
    ],
)
def test_the_suites_prices_come_first_and_an_unknown_one_is_not_zero(one_call, model, prices, cost):
    _, exchange = one_call(Providers().handle, {"model": model}, prices=prices)
    assert exchange.usage.cost_usd == (cost and pytest.approx(cost))


@pytest.mark.parametrize(("cached_input", "cost"), [(1, 4 * 10 + 6 * 1), (None, 10 * 10)])
def test_a_cached_token_is_paid_for_once_at_its_own_price(cached_input, cost):
    prices = {"house": ModelPrice(input=10, cached_input=cached_input)}
    tokens = TokenCounts(input=10_000_000, cache_read=6_000_000)
    assert price_usage("openai", ["house"], tokens, prices).cost_usd == cost


CACHED = {"cached_tokens": 60, "cache_write_tokens": 30}


@pytest.mark.parametrize(
    "usage",
    [
        {"prompt_tokens": 100, "prompt_tokens_details": CACHED},
        {"input_tokens": 100, "input_tokens_details": CACHED},
        {"input_tokens": 10, "cache_read_input_tokens": 60, "cache_creation_input_tokens": 30},
    ],
    ids=["chat", "responses", "anthropic"],
)
def test_cached_tokens_are_part_of_the_input_in_every_api(usage):
    reading = summarize_reply(json.dumps({"usage": usage}).encode())
    assert reading.tokens == TokenCounts(input=100, cache_read=60, cache_written=30)


def test_what_geminis_own_tools_add_to_the_prompt_is_input():
    counts = {"promptTokenCount": 70, "toolUsePromptTokenCount": 30, "cachedContentTokenCount": 60}
    reading = summarize_reply(json.dumps({"usageMetadata": counts}).encode())
    assert reading.tokens == TokenCounts(input=100, cache_read=60)


@pytest.mark.parametrize(
    "headers",
    [
        {"x-api-key": "{}", "anthropic-version": "2023-06-01"},
        {"authorization": "Bearer {}", "anthropic-version": "2026-10-21"},
    ],
)
def test_a_client_keeps_its_api_version_and_its_way_of_sending_a_key(through, headers):
    hosts = Providers()

    async def scenario(desk):
        variables = desk.gateway.variables(desk.session(), desk.gateway.port)
        sent = {name: text.format(variables["OPENAI_API_KEY"]) for name, text in headers.items()}
        url = variables["OPENAI_BASE_URL"] + "/messages"
        async with desk.client.post(url, headers=sent, json={"model": "m"}) as reply:
            assert reply.status == 200

    through(hosts.handle, scenario)
    assert hosts.seen[0].headers.items() >= {(n, text.format(KEY)) for n, text in headers.items()}


@pytest.fixture
def proxy(monkeypatch):
    with Providers().serve() as stand_in:
        monkeypatch.setenv("http_proxy", stand_in.url.removeprefix("http://"))
        monkeypatch.setenv("no_proxy", "inside.test")
        yield stand_in


def test_the_machines_proxy_is_used_unless_the_host_is_exempt(one_call, proxy):
    got, _ = one_call(Providers().handle, environ={"OPENAI_BASE_URL": "http://models.test/v1"})
    assert (got.status, proxy.seen[0].headers["host"]) == (200, "models.test")
    assert machine_proxy(URL("http://inside.test:81/v1")) is None


def test_a_model_on_loopback_is_never_asked_through_the_proxy(one_call, proxy):
    got, _ = one_call(Providers().handle)
    assert (got.status, proxy.seen) == (200, [])


AZURE = "https://shop.openai.azure.com"
CHAT = "/chat/completions"


@pytest.mark.parametrize(
    ("name", "address", "path", "url"),
    [
        ("azure", f"{AZURE}/", CHAT, f"{AZURE}/openai/deployments/m{CHAT}"),
        ("azure", f"{AZURE}/openai/deployments/d", CHAT, f"{AZURE}/openai/deployments/d{CHAT}"),
        ("azure", f"{AZURE}/openai/deployments/d", "/openai/v1/x", f"{AZURE}/openai/v1/x"),
        ("azure", f"https://h/models{CHAT}?v=1", CHAT, f"https://h/models{CHAT}?v=1"),
        ("anthropic", "https://h/v1/messages", "/v1/messages", "https://h/v1/messages"),
        ("anthropic", "https://h", CHAT, f"https://h/v1{CHAT}"),
        ("gemini", "https://h/v1beta", "/models/m:go", "https://h/v1beta/models/m:go"),
        ("gemini", "https://h", CHAT, f"https://h/v1beta/openai{CHAT}"),
        ("ollama", "box", CHAT, f"http://box:11434/v1{CHAT}"),
        ("ollama", "box:81", f"/v1{CHAT}", f"http://box:81/v1{CHAT}"),
        ("ollama", "https://box/v1/", "/api/chat", "https://box/api/chat"),
        ("groq", " ", CHAT, f"https://api.groq.com/openai/v1{CHAT}"),
        ("openai", "https://h/v1", "/a?b#c", "https://h/v1/a%3Fb%23c"),
    ],
)
def test_an_address_may_be_written_as_any_client_takes_it(name, address, path, url):
    [provider] = (provider for provider in PROVIDERS if provider.name == name)
    upstream = provider.upstream({provider.url_variables[-1]: address})
    assert str(upstream.target(path, {}, "m")) == url
