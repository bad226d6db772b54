"""A service's failure is an error that names its host, and the crew's own mistakes are not."""

from aiohttp import web

from evaluator.github.incident import incident_title
from evaluator.github.result_key import ResultKey
from evaluator.trial.outages import find_outages
from tests.proxy.test_requests_check import request
from tests.support.shop import Shop, closed_port
from tests.support.traces import span, trace

SAYS_PENDING = [{"output": {"contains": "pending"}}]


def test_whose_fault_each_kind_of_failed_request_is(run_code):
    with Shop().serve(tls=False) as shop:
        results = run_code(
            {
                "503": f"with_requests('{shop.url}/status/503')",
                "503 that the tool hides": f"with_requests('{shop.url}/status/503') and 'pending'",
                "uncaught": f"with_urllib('{shop.url}/status/500')",
                "timeout": f"raised(with_httpx, '{shop.url}/slow', timeout=1)",
                "broken off": f"raised(with_requests, '{shop.url}/broken')",
                "404": f"with_requests('{shop.url}/status/404')",
                "429": f"with_urllib('{shop.url}/status/429')",
            },
            expect=SAYS_PENDING,
        )
    assert [results.pop(name).outcome for name in ("404", "429")] == ["fail", "fail"]
    for each in results.values():
        assert (each.outcome, each.case.trials, each.case.verdict) == ("error", 0, "error")
        assert [(f.service, f.message.split()[0]) for f in each.case.ungraded] == [(shop.host,) * 2]
    assert run_code.report.services_down == [shop.host]


def test_a_trial_that_times_out_waiting_for_a_service_is_an_error(run_code):
    with Shop().serve(tls=False) as shop:
        code = {"waits": f"with_urllib('{shop.url}/slow')"}
        result = run_code(code, suite={"budget": {"trial": {"seconds": 2}}})["waits"]
    assert (result.trace.ending, result.outcome) == ("stopped", "error")
    assert f"{shop.host} had not answered" in result.said


def test_an_outage_that_a_retry_got_past_can_pass_but_cannot_fail(run_code):
    seen = []

    def fail_each_first_try(request):
        seen.append(request.path)
        return web.Response(status=503) if seen.count(request.path) % 2 else None

    with Shop(fail_each_first_try).serve(tls=False) as shop:
        retry = f"[with_requests('{shop.url}/orders/%d') for _ in range(2)][-1]"
        results = run_code(
            {"passes": retry % 1, "fails": retry % 2},
            expect={"passes": SAYS_PENDING, "fails": [{"output": {"contains": "shipped"}}]},
        )
    assert (results["passes"].outcome, results["fails"].outcome) == ("pass", "error")
    assert [span.status for span in results["passes"].requests] == ["failed", "ok"]


def test_waiting_for_the_crews_own_server_to_start_is_no_outage(run_code):
    port = closed_port()
    code = f"""
        import http.server, threading
        before = raised(with_httpx, "http://127.0.0.1:{port}/")
        handler = http.server.SimpleHTTPRequestHandler
        server = http.server.HTTPServer(("127.0.0.1", {port}), handler)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        before, "clients.py" in with_httpx("http://127.0.0.1:{port}/")
    """
    result = run_code({"own": code}, expect=SAYS_PENDING)["own"]
    assert (result.output, result.outcome) == ("('ConnectError', True)", "fail")


def test_a_nightly_incident_names_the_service_that_was_down(run_code):
    host = f"localhost:{closed_port()}"
    run_code({"down": f"raised(with_urllib, 'http://{host}/')"}, tier="nightly")
    key = ResultKey.model_construct(suite="crewgate.yaml", variant="", tier="nightly")
    assert incident_title(run_code.report, key).endswith(f"({host} was down)")


def test_a_stalled_or_dropped_reply_is_an_outage_but_a_quiet_event_stream_is_not(run_code):
    with Shop().serve(tls=False) as shop:
        code = f"""
            def get(path, method="GET"):
                request = urllib.request.Request("{shop.url}" + path, method=method)
                return urllib.request.urlopen(request, timeout=1)
            events = get("/stalled/text/event-stream")
            raised(get("/stalled/application/json").read)
            events.close()
            raised(get, "/dropped", "DELETE")
            raised(get, "/dropped/nonsense?api_key=hard-coded-key")
        """
        result = run_code({"faults": code})["faults"]
    assert result.outcome == "error"
    assert [span.error for span in result.requests] == [
        None,
        f"{shop.host} stalled in its reply until the crew stopped waiting.",
        f"{shop.host} could not be reached: Server disconnected.",
        f"{shop.host} sent a reply that is not valid HTTP.",
    ]
    assert [each.method for each in shop.received[:4]] == ["GET", "GET", "DELETE", "GET"]


def outages_among(*requests):
    return find_outages(trace(span("tool", "Refund", *requests)).spans)


def test_another_order_sent_to_the_same_address_does_not_make_up_for_an_outage():
    lost = request(body={"order": 1}, answer=503, status="failed")
    assert [o.recovered for o in outages_among(lost, request(body={"order": 1}))] == [True]
    assert [o.recovered for o in outages_among(lost, request(body={"order": 2}))] == [False]


def test_a_tool_that_reads_a_telemetry_companys_api_depends_on_it():
    hosts = ("us.sentry.io", "o1.ingest.us.sentry.io", "us.posthog.com", "us.i.posthog.com")
    failed = (request(host=host, answer=503, status="failed") for host in hosts)
    assert [outage.host for outage in outages_among(*failed)] == ["us.sentry.io", "us.posthog.com"]
