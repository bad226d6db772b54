"""Every usual client is carried, sends what it would have sent, and fails as it would have."""

import base64
import hashlib
import json
import socket
import ssl

import pytest

from evaluator.gateway.sockets import keep_alive_socket
from tests.support.shop import Shop, closed_port, company_proxy

LIBRARIES = ["urllib", "requests", "httpx", "async_httpx", "aiohttp", "botocore", "child"]
PENDING = "Order 7 is pending."


@pytest.mark.parametrize("tls", [True, False], ids=["https", "http"])
def test_each_clients_request_reaches_the_service_and_becomes_a_span(run_code, tmp_path, tls):
    with Shop().serve(tls=tls) as shop:
        url = f"{shop.url}/orders/7"
        codes = {name: f"with_{name}({url!r})" for name in LIBRARIES} | {
            "a child with an empty environment": f"with_child({url!r}, env={{}})",
            "aiohttp in a child": f"in_child('with_aiohttp(\"{url}\", trust_env=False)')",
            "requests in a child": f"in_child('with_requests(\"{url}\")')",
            "no trust in the environment": f"with_httpx({url!r}, trust_env=False, verify=False)",
        }
        results = run_code(codes, ca_bundle=shop.write_authority(tmp_path / "ca.pem"))
    assert {name: each.output for name, each in results.items()} == dict.fromkeys(codes, PENDING)
    for each in results.values():
        [span] = each.requests
        assert (span.name, span.status, span.input["url"]) == (f"GET {shop.host}", "ok", url)
    assert len(shop.received) == len(codes)
    assert not [name for r in shop.received for name in r.headers if "crewgate" in name]
    assert not [name for r in shop.received for name in r.headers if name.startswith("proxy")]


def test_the_service_gets_the_same_bytes_as_without_crewgate(run_code, shop):
    code = f"""
        import requests
        url = "{shop.url}/refunds/a%2Fb?q=x+y&q=%7Bz"
        requests.post(url, data=b"\\xff" * 300_000, headers={{"X-Mine": "1"}}, verify=False)
        requests.post(url, data=iter([b"a", b"b"] * 50_000), verify=False).status_code
    """
    result = run_code({"upload": code})["upload"]
    sized, chunked = shop.received
    assert (sized.target, sized.body) == ("/refunds/a%2Fb?q=x+y&q=%7Bz", b"\xff" * 300_000)
    sent = {"host", "user-agent", "accept", "accept-encoding", "content-length", "x-mine"}
    assert sized.headers.keys() == sent
    assert (chunked.body, result.output) == (b"ab" * 50_000, "201")
    assert [span.input["truncated"] for span in result.requests] == [True, True]


def test_a_server_is_verified_as_the_client_would_have_verified_it(run_code, shop, tmp_path):
    url, ca = f"{shop.url}/orders/7", str(shop.write_authority(tmp_path / "own.pem"))
    other = str(Shop().write_authority(tmp_path / "other.pem"))
    context = f"ssl.create_default_context(cafile={ca!r})"
    results = run_code(
        {
            "default": f"raised(with_requests, {url!r})",
            "another authority": f"raised(with_requests, {url!r}, verify={other!r})",
            "own file": f"with_requests({url!r}, verify={ca!r})",
            "own context": f"with_aiohttp({url!r}, ssl={context})",
            "own async context": f"with_async_httpx({url!r}, verify={context})",
            "unverified": f"with_requests({url!r}, verify=False)",
        }
    )
    refused = [results.pop("default"), results.pop("another authority")]
    for each in refused:
        assert (each.outcome, each.output) == ("error", "ConnectionError")
        assert f"{shop.host} has a certificate that the crew does not trust" in each.said
    assert [(each.output, each.requests[0].input["url"]) for each in results.values()] == [
        (PENDING, url)
    ] * 4
    assert len(shop.received) == 4


def test_a_client_that_cannot_be_carried_works_and_is_reported(run_code, tmp_path):
    with Shop().serve(client_certificates=True) as strict, Shop().serve() as shop:
        login = tmp_path / "client.pem"
        strict.authority.issue_cert("crew").private_key_and_cert_chain_pem.write_to_path(login)
        der = ssl.PEM_cert_to_DER_cert(shop.certificate.cert_chain_pems[0].bytes().decode())
        results = run_code(
            {
                "client certificate": (
                    f"with_requests('{strict.url}/orders/7', verify=False, cert='{login}')"
                ),
                "pinned": f"""
                    import urllib3
                    pin = "{hashlib.sha256(der).hexdigest()}"
                    pool = urllib3.PoolManager(cert_reqs="CERT_NONE", assert_fingerprint=pin)
                    pool.request("GET", "{shop.url}/orders/7").data.decode()
                """,
                "own socket": f"""
                    raw = socket.create_connection(("localhost", {shop.port}))
                    tls = ssl._create_unverified_context().wrap_socket(raw)
                    tls.sendall(b"GET /orders/7 HTTP/1.0\\r\\n\\r\\n")
                    tls.makefile().readlines()[-1]
                """,
                "websocket": f"""
                    import aiohttp
                    async def talk():
                        async with aiohttp.ClientSession() as client:
                            link = await client.ws_connect("{shop.url}/echo", ssl=False)
                            await link.send_str("hello")
                            return await link.receive_str()
                    {PENDING!r} * (asyncio.run(talk()) == "HELLO")
                """,
            }
        )
    assert len(results) == 4
    for each in results.values():
        assert (each.outcome, each.output) == ("pass", PENDING)
        assert "was not HTTP that crewgate can read" in each.case.notes[0]
    assert not [n for r in shop.received + strict.received for n in r.headers if "crewgate" in n]


def test_a_child_with_its_own_trust_costs_one_trial_and_then_works(run_code, shop, tmp_path):
    ca = str(shop.write_authority(tmp_path / "own.pem"))
    child = (
        f"import ssl, urllib.request as u; c = ssl.create_default_context(cafile={ca!r}); "
        f"print(u.urlopen('{shop.url}/orders/7', context=c).read().decode())"
    )
    code = f"subprocess.check_output([sys.executable, '-c', {child!r}], text=True)"
    result = run_code({"child": code}, concurrency=1)["child"]
    assert [record.outcome for record in result.case.records] == ["error", "pass"]
    assert f"A client of {shop.host} has certificates of its own" in result.said


@pytest.mark.parametrize("tls", [True, False], ids=["https", "http"])
def test_the_crews_own_proxy_is_still_used_with_its_login(run_code, tmp_path, tls):
    with Shop().serve(tls=tls) as shop, company_proxy(shop) as (address, heads):
        names = [name for name in LIBRARIES if name != "botocore"]
        results = run_code(
            {name: f"with_{name}('{shop.url}/orders/7')" for name in names},
            suite={"env": ["HTTP_PROXY", "HTTPS_PROXY"]},
            environ=dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY"), f"http://me:hunter2@{address}"),
            ca_bundle=shop.write_authority(tmp_path / "ca.pem"),
        )
    assert [(each.output, len(each.requests)) for each in results.values()] == [(PENDING, 1)] * 6
    start = f"CONNECT {shop.host} " if tls else f"GET {shop.url}/orders/7 "
    login = f"Basic {base64.b64encode(b'me:hunter2').decode()}"
    assert [head.startswith(start) and login in head for head in heads] == [True] * len(names)


def test_a_service_that_is_down_raises_each_librarys_usual_error(run_code):
    host = f"localhost:{closed_port()}"
    errors = {
        "urllib": "URLError",
        "requests": "ConnectionError",
        "httpx": "ConnectError",
        "async_httpx": "ConnectError",
        "aiohttp": "ClientConnectorError",
        "child": "CalledProcessError",
    }
    results = run_code({name: f"raised(with_{name}, 'https://{host}/')" for name in errors})
    assert {name: each.output for name, each in results.items()} == errors
    for each in results.values():
        assert each.outcome == "error"
        assert f"{host} could not be reached" in each.said


def test_a_download_goes_no_faster_than_the_crew_reads_it(run_code):
    with Shop().serve(tls=False) as shop:
        code = f"""
            import time
            reply = urllib.request.urlopen("{shop.url}/download/100")
            time.sleep(2)
            ahead = int(with_urllib("{shop.url}/progress"))
            json.dumps([ahead, sum(map(len, iter(lambda: reply.read(2**20), b"")))])
        """
        megabytes_ahead, size = json.loads(run_code({"download": code})["download"].output)
    assert (megabytes_ahead < 30, size) == (True, 100 * 2**20)


def test_the_gateways_connections_are_kept_alive_well_within_four_minutes():
    with keep_alive_socket((socket.AF_INET, socket.SOCK_STREAM, 0)) as made:
        assert made.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE)
        assert made.getsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE) < 120


def test_any_body_can_be_sent_and_stored_in_a_trace(run_code, shop):
    bodies = [b"NaN", b'"\\ud800"', b"[" * 900 + b"]" * 900, b"\xff\x00", b"[1]"]
    code = f"""
        import requests
        [requests.post("{shop.url}/%ff", data=each, verify=False).ok for each in {bodies!r}]
    """
    result = run_code({"odd": code})["odd"]
    assert (result.outcome, [each.body for each in shop.received]) == ("pass", bodies)
    stored = [span.input["body"] for span in result.requests]
    assert stored == [*(body.decode(errors="replace") for body in bodies[:-1]), [1]]


def test_a_trial_that_sends_more_than_can_be_traced_is_an_error(run_code, shop, monkeypatch):
    monkeypatch.setattr("evaluator.gateway.proxy.handler._MOST_REQUESTS", 2)
    result = run_code({"many": f"[with_httpx('{shop.url}/', verify=False) for _ in 'abc']"})["many"]
    assert (result.outcome, len(result.requests)) == ("error", 2)
    assert "the limit of 2 requests" in result.said
