"""Rate limits, outages and bad keys."""

import asyncio
import email.utils
import itertools
import json
import socket
import time

import pytest
from aiohttp import web

from evaluator.errors import BadUsage
from evaluator.eventstream import CONTENT_TYPE, encode_events
from evaluator.gateway import Gateway, GatewaySession
from evaluator.gateway.destinations import Destination
from evaluator.gateway.messages import ProviderReply
from evaluator.gateway.provider_errors import diagnose, retry_after
from evaluator.gateway.providers import PROVIDERS
from evaluator.gateway.replies import summarize_reply
from evaluator.gateway.throttle import ConcurrencyLimiter
from tests.support.providers import GIVEN, MADE, Providers, RoughProviders, error

OPENAI = Destination(name="openai", endpoint=PROVIDERS[0].upstream({}))
QUOTA = "You exceeded your current quota."
NOT_SERVED = {"error": {"message": "Not in this location.", "status": "FAILED_PRECONDITION"}}


def at_first(*failures):
    """A provider that fails in these ways, and then recovers."""
    left = list(failures)
    return Providers(lambda _: left.pop(0)() if left else None)


def in_stream(event):
    return web.Response(text=f"data: {event}\n\n", content_type="text/event-stream")


def gemini_quota(period):
    details = [{"violations": [{"quotaId": f"GenerateRequestsPer{period}PerProject"}]}]
    return error(429, QUOTA, details=details)


def test_passing_failures_are_retried_out_of_the_crews_sight(through):
    hosts = at_first(
        lambda: error(500),
        lambda: gemini_quota("Minute"),
        lambda: in_stream('{"type": "error", "error": {"type": "overloaded_error"}}'),
        lambda: web.Response(status=502, text="<html>Bad gateway</html>"),
    )

    async def scenario(desk):
        waits = []
        session = desk.session(on_wait=waits.append)
        assert (await desk.call(session)).status == 200
        [exchange] = session.exchanges
        assert (exchange.fault, session.usage.calls, session.usage.tokens) == (
            None,
            1,
            GIVEN + MADE,
        )
        assert waits == 4 * [True, False]

    through(hosts.handle, scenario)


def diagnosis(response):
    reply = ProviderReply(
        status=response.status, headers=tuple(response.headers.items()), body=response.body
    )
    return diagnose(OPENAI, reply, summarize_reply(reply.body))


def failed_response(code):
    event = {"type": "response.failed", "response": {"error": {"code": code, "message": "No."}}}
    return in_stream(json.dumps(event))


def cut_short(**fields):
    choice = {"message": {"content": "The order is"}, "finish_reason": "error", **fields}
    return web.json_response({"choices": [choice]})


@pytest.mark.parametrize(
    ("response", "kind"),
    [
        (error(429, f"{QUOTA} See error-code#token-limit", code="insufficient_quota"), "throttled"),
        (error(402, metadata={"limit_source": "openrouter_in_flight_budget"}), "throttled"),
        (error(429, "Request too large for gpt-4o on tokens per min (TPM): Limit 9"), "permanent"),
        (error(403, metadata={"flagged_input": "My API key expired"}), "refused"),
        (error(503, headers={"x-should-retry": "false"}), "permanent"),
        (failed_response("rate_limit_exceeded"), "throttled"),
        (failed_response("invalid_prompt"), "refused"),
        (failed_response("server_error"), "transient"),
        (in_stream('{"type": "error", "error": {"type": "rate_limit_error"}}'), "throttled"),
        (in_stream('{"type": "error", "code": "context_length_exceeded"}'), "refused"),
        (
            in_stream('{"text": "Your credit balance is too low"}\ndata: {"error": "Oh"}'),
            "transient",
        ),
        (in_stream("[DONE]"), "transient"),
        (cut_short(error={"code": 429, "message": "Busy."}), "throttled"),
        (cut_short(), "transient"),
    ],
)
def test_where_the_status_misleads_the_error_itself_decides(response, kind):
    assert diagnosis(response).kind == kind


@pytest.mark.parametrize(
    "reply",
    [
        {"choices": [{"message": {"content": None, "refusal": "No."}, "finish_reason": "stop"}]},
        {"type": "message", "content": [], "stop_reason": "refusal"},
        {"promptFeedback": {"blockReason": "SAFETY"}},
    ],
)
def test_a_model_that_declines_has_still_answered(reply):
    assert diagnosis(web.json_response(reply)) is None


def test_a_stream_that_breaks_off_while_it_is_held_is_asked_for_again(one_call):
    hosts, broken = Providers(), []

    async def breaks_once(request):
        if broken:
            return await hosts.handle(request)
        broken.append(web.StreamResponse(headers={"content-type": "text/event-stream"}))
        await broken[0].prepare(request)
        await broken[0].write(b'data: {"half": "a reply"}\n\n')
        request.transport.close()
        return broken[0]

    got, exchange = one_call(breaks_once, {"stream": True})
    assert "half" not in got.text
    assert exchange.usage.tokens == GIVEN + MADE


def test_retry_after_holds_back_every_call_to_that_provider(through):
    arrivals = []
    hosts = at_first(lambda: error(429, headers={"Retry-After": "0.2"}))

    async def timed(request):
        arrivals.append(time.monotonic())
        return await hosts.handle(request)

    async def scenario(desk):
        waiting = asyncio.Event()
        first = asyncio.create_task(desk.call(desk.session(on_wait=lambda _: waiting.set())))
        await waiting.wait()
        await asyncio.gather(first, desk.call(desk.session()))

    through(timed, scenario, retry_seconds=1)
    assert [later - arrivals[0] >= 0.19 for later in arrivals[1:]] == [True, True]


@pytest.mark.parametrize(
    ("header", "value", "body", "seconds"),
    [
        ("Retry-After", "7", b"", 7),
        ("retry-after-ms", "250", b"", 0.25),
        ("Retry-After", email.utils.formatdate(2_000_000_030, usegmt=True), b"", 30),
        ("Retry-After", "soon", b'{"retryDelay": "12.5s"}', 12.5),
        ("Retry-After", "-3", b"", 0),
        ("Retry-After", "nan", b"", 0),
    ],
)
def test_each_spelling_of_a_wait_is_read(monkeypatch, header, value, body, seconds):
    monkeypatch.setattr(time, "time", lambda: 2_000_000_000)
    assert retry_after(ProviderReply(status=429, headers=((header, value),), body=body)) == seconds


@pytest.mark.parametrize(
    ("reply", "advice"),
    [
        (lambda: error(401), "Check OPENAI_API_KEY"),
        (lambda: error(400, "API key not valid."), "Check OPENAI_API_KEY"),
        (lambda: error(429, QUOTA, code="insufficient_quota"), "quota and billing"),
        (lambda: error(400, "Your credit balance is too low."), "quota and billing"),
        (lambda: error(400, "You have reached your specified API usage limits."), "quota and"),
        (lambda: error(429, "This would exceed your account's monthly spend limit."), "quota and"),
        (lambda: web.json_response(NOT_SERVED, status=400), "region and billing"),
        (lambda: gemini_quota("Day"), "quota and billing"),
        (lambda: error(429, headers={"Retry-After": "3600"}), "a wait of 3,600 s"),
        (lambda: error(404), "the model's name"),
        (lambda: web.Response(text="<html>Welcome</html>"), "OPENAI_BASE_URL"),
    ],
)
def test_what_waiting_cannot_mend_is_tried_once(one_call, reply, advice):
    hosts = Providers(lambda _: reply())
    got, exchange = one_call(hosts.handle, retry_seconds=120)
    assert (len(hosts.seen), exchange.fatal, exchange.refusal) == (1, True, None)
    assert advice in exchange.fault
    assert got.status in (400, 401, 404, 424)  # No client retries these.


@pytest.mark.parametrize(
    "reply",
    [
        lambda: error(400, "Too long."),
        lambda: in_stream('{"error": {"code": 400, "message": "Too long."}}'),
    ],
)
def test_a_refused_request_is_the_crews_and_reaches_it_as_sent(one_call, reply):
    got, exchange = one_call(Providers(lambda _: reply()).handle)
    assert (exchange.fault, exchange.refusal) == (None, "openai answered 400: Too long.")
    assert got.text == reply().text


def test_an_address_where_nothing_listens_is_hopeless(one_call):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        _, exchange = one_call(Providers().handle, environ={"OPENAI_BASE_URL": url})
    assert exchange.fatal
    assert f"could not be reached at {url}" in exchange.fault


def test_a_clients_retries_do_not_multiply_ours(through):
    hosts = Providers(lambda _: error(429, "Rate limit reached."))

    async def scenario(desk):
        session = desk.session()
        got = await desk.call(session)
        tries = len(hosts.seen)
        assert (got.status, got.headers["x-should-retry"]) == (424, "false")
        assert "rate limit" not in got.text.lower()
        assert (await desk.call(session)).status == 424
        assert 9 <= len(hosts.seen) == tries <= 10
        assert all("Rate limit reached" in e.fault and not e.fatal for e in session.exchanges)

    through(hosts.handle, scenario)


@pytest.mark.parametrize(
    ("reply", "calls"), [(lambda: error(402), 1), (lambda: error(503), 10)], ids=["quota", "outage"]
)
def test_a_provider_that_had_worked_can_stop_the_run_too(through, reply, calls):
    hosts = Providers()

    async def scenario(desk):
        await desk.call(desk.session())
        hosts.intercept = lambda _: reply()
        for _ in range(calls):
            assert desk.gateway.ledger.working == {"openai"}
            await desk.call(session := desk.session())
        assert session.exchanges[0].fatal
        assert not desk.gateway.ledger.working

    through(hosts.handle, scenario, retry_seconds=0)


def test_losses_with_answers_between_them_are_no_outage(through):
    replies = itertools.cycle([lambda: None, lambda: error(503)])

    async def scenario(desk):
        for _ in range(30):
            await desk.call(session := desk.session())
            assert not session.exchanges[0].fatal

    through(Providers(lambda _: next(replies)()).handle, scenario, retry_seconds=0)


def test_a_client_that_tires_of_our_waiting_is_not_to_blame(through):
    hosts = Providers(lambda _: error(503, headers={"Retry-After": "30"}))

    async def scenario(desk):
        waits = asyncio.Queue()
        session = desk.session(on_wait=waits.put_nowait)
        call = asyncio.create_task(desk.call(session))
        assert await waits.get()
        call.cancel()
        assert not await waits.get()
        assert "answered 503" in session.exchanges[0].fault

    through(hosts.handle, scenario, retry_seconds=120)


def test_concurrency_settles_near_what_the_provider_allows(through):
    hosts = RoughProviders(at_once=4, failing=0.1, seconds=0.005)

    async def trial(desk):
        session = desk.session()
        return [(await desk.call(session)).status for _ in range(10)]

    async def scenario(desk):
        return await asyncio.gather(*(trial(desk) for _ in range(20)))

    assert through(hosts.handle, scenario, retry_seconds=2) == 20 * [10 * [200]]
    assert hosts.failed
    assert hosts.throttled < 80


def test_the_limit_is_cut_once_a_burst_and_grows_only_while_it_is_used():
    async def burst(throttle, size, outcome):
        async def call():
            async with throttle.turn(GatewaySession()) as cuts:
                await asyncio.sleep(0)
                outcome(cuts)

        await asyncio.gather(*(call() for _ in range(size)))
        return throttle.limit

    async def scenario(throttle):
        rough = itertools.cycle([throttle.succeeded, throttle.succeeded, throttle.failed])

        assert await burst(throttle, 8, lambda cuts: throttle.throttled(cuts, 0)) == 4
        for _ in range(30):
            assert await burst(throttle, 3, lambda _: throttle.succeeded()) == 4
        assert await burst(throttle, 200, lambda _: next(rough)()) == 4
        assert await burst(throttle, 200, lambda _: throttle.succeeded()) > 4

    asyncio.run(scenario(ConcurrencyLimiter()))


@pytest.mark.parametrize("text", ["soon", "-1", "inf"])
def test_a_mistaken_retry_time_is_refused(text):
    with pytest.raises(BadUsage, match="CREWGATE_RETRY_SECONDS"):
        Gateway.for_environment({"CREWGATE_RETRY_SECONDS": text})


@pytest.mark.parametrize(
    ("exception", "kind"),
    [
        ("throttlingException", "throttled"),
        ("validationException", "refused"),
        ("modelStreamErrorException", "transient"),
    ],
)
def test_an_error_inside_bedrocks_stream_is_not_taken_for_an_answer(exception, kind):
    stream = encode_events([{"messageStart": {}}, {exception: {"message": "It went wrong."}}])
    found = diagnosis(web.Response(body=stream, content_type=CONTENT_TYPE))
    assert (found.kind, "It went wrong." in found.message) == (kind, True)


def test_a_stream_of_bedrocks_that_is_damaged_or_cut_short_is_tried_again():
    stream = encode_events([{"messageStart": {}}, {"messageStop": {}}])
    for body in (stream[:-1] + b"?", stream[:-5]):
        assert diagnosis(web.Response(body=body, content_type=CONTENT_TYPE)).kind == "transient"
