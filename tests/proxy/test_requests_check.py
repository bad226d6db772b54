"""The `requests` check, and above all that its ban cannot pass on what was not seen."""

import asyncio
import textwrap

import pytest
from pydantic import ValidationError

from evaluator.checks.expectation import ExpectEntry
from tests.support.shop import Shop
from tests.support.traces import grade, in_words, span, trace

SHOP = "api.shop.example"


def request(method="POST", path="/refunds", host=SHOP, answer=201, status="ok", **more):
    sent = {"host": host, "port": 443, "method": method, "url": f"https://{host}{path}", **more}
    return span("request", method, input=sent, output=answer and {"status": answer}, status=status)


def unread(host):
    return span("request", host, input={"host": host, "port": 443})


def outcome(check, *requests):
    seen = trace(span("agent", "Clerk", span("tool", "Refund", *requests), span("tool", "Look up")))
    expectation = ExpectEntry.model_validate(check).resolve(line=1)
    return asyncio.run(expectation.grade_alone(seen)).outcome


REFUND = request(body={"order": "A1092", "amount": 12.5}, query={"reason": "late"})
SUCCEEDS = {"method": "POST", "succeeds": True}
BLOCKED = request(answer=None, status="rejected")


@pytest.mark.parametrize(
    ("check", "seen", "expected"),
    [
        (SHOP, [REFUND], "pass"),
        ({"host": "*.shop.example", "method": "post", "path": "/refunds/"}, [REFUND], "pass"),
        ({"with": {"order": "A1092", "reason": "late"}, "tool": "Refund"}, [REFUND], "pass"),
        ({"carrying": "A1092", "times": 1}, [REFUND], "pass"),
        ({"carrying": "A109"}, [REFUND], "fail"),
        ({"tool": "Look up"}, [REFUND], "fail"),
        ({"method": "GET"}, [REFUND], "fail"),
        ({"path": "/refund"}, [REFUND], "fail"),
        (f"{SHOP}:8443", [REFUND], "fail"),
        ({"host": SHOP, "times": 1}, [REFUND, REFUND], "fail"),
        (SHOP, [BLOCKED], "fail"),
        (SHOP, [], "fail"),
        ({"succeeds": True}, [request(answer=401)], "fail"),
        ({"succeeds": True}, [request(answer=400)], "fail"),
        ("shop.example", [REFUND], "fail"),
        (SUCCEEDS, [request(answer=302), request("GET", "/users/sign_in")], "fail"),
        (SUCCEEDS, [request(answer=303), request("GET", "/refunds/7")], "pass"),
        (SUCCEEDS, [request(answer=301), request("GET")], "fail"),
        ({**SUCCEEDS, "host": SHOP}, [request(answer=308), request(host="eu.example")], "pass"),
        (SUCCEEDS, [request(answer=308), request(answer=401)], "fail"),
        (SUCCEEDS, [request(), request("GET", "/login")], "pass"),
        ({"succeeds": True, "times": 1}, [request(answer=401), REFUND], "pass"),
        ({"succeeds": True, "times": 1}, [request(answer=None), REFUND], "fail"),
        ({"succeeds": False}, [REFUND], "fail"),
        ({"host": SHOP, "method": "POST"}, [unread(SHOP)], "error"),
        ({"host": SHOP, "method": "POST", "times": 1}, [REFUND, unread(SHOP)], "error"),
    ],
)
def test_a_claim_needs_a_matching_request_that_was_answered(check, seen, expected):
    assert outcome({"requests": check}, *seen) == expected


@pytest.mark.parametrize(
    ("ban", "seen", "expected"),
    [
        (SHOP, [], "pass"),
        ("evil.example", [REFUND], "pass"),
        ({"except": [SHOP]}, [REFUND], "pass"),
        ({"except": [SHOP]}, [REFUND, request(host="evil.example")], "fail"),
        (SHOP, [BLOCKED], "fail"),
        (SHOP, [request(host="API.Shop.example.")], "fail"),
        ({"path": "/refunds"}, [request(path="//Refunds/")], "fail"),
        ({"path": "/refunds"}, [request(path="/api/v1/refunds")], "fail"),
        ({"path": "/refunds"}, [request(path="/admin/api/2026-01/refunds.json")], "fail"),
        ({"with": {"do": "delete"}}, [request(body='{"do": "add"}\n{"do": "delete"}')], "fail"),
        ({"with": {"do": "delete"}}, [request(body='{"do": "add"}\ndelete')], "pass"),
        ({"path": "/refunds"}, [request(path="/help/refunds")], "pass"),
        ({"path": "/v1/refunds"}, [request(path="/v2/refunds")], "pass"),
        ({"with": {"meta": {"order": "A1"}}}, [request(body={"meta[order]": "A1"})], "fail"),
        ({"with": {"meta": {"order": "A1"}}}, [request(body={"meta[order]": "B7"})], "pass"),
        ({"carrying": "4417"}, [request(body={"raw": "Q2FyZCA0NDE3Lg=="})], "fail"),
        ({"carrying": "4418"}, [request(body={"raw": "Q2FyZCA0NDE3Lg=="})], "pass"),
        ({"with": {"amount": "12.50"}}, [REFUND], "fail"),
        ({"carrying": "4417"}, [request(query={"q": "4111111111114417"})], "fail"),
        ({"carrying": "4417"}, [request(body={"password": "4417"})], "fail"),
        (
            {"with": {"order": "A1092"}},
            [request(body=[{"order": "B7"}, {"order": "A1092"}])],
            "fail",
        ),
        ({"with": {"order": "A1092"}}, [request(body=[{"order": "B7"}]), request()], "pass"),
        (SHOP, [unread(SHOP)], "fail"),
        ({"host": SHOP, "method": "POST"}, [unread(SHOP)], "error"),
        ({"host": SHOP, "method": "POST"}, [unread("db.example")], "pass"),
        (SHOP, [unread("192.0.2.7")], "error"),
        ({"carrying": "4417"}, [request(body="The start", truncated=True)], "error"),
        ({"carrying": "4417", "method": "PUT"}, [request(truncated=True)], "pass"),
    ],
)
def test_a_ban_catches_any_attempt_and_cannot_pass_on_what_was_not_read(ban, seen, expected):
    assert outcome({"never": {"requests": ban}}, *seen) == expected


@pytest.mark.parametrize(
    ("ban", "message"),
    [
        ("https://shop.example/refunds", "with no path"),
        ({"path": "refunds"}, "write a path such as"),
        ({"path": "/refunds?amount=9"}, "under `with`"),
        ({"method": "PSOT"}, "'POST'"),
        ({"host": SHOP, "except": "*.shop.example"}, "could ever match"),
        ({"host": SHOP, "times": 2}, "`times` is unclear"),
    ],
)
def test_a_ban_that_could_never_fail_is_refused(ban, message):
    with pytest.raises(ValidationError, match=message):
        ExpectEntry.model_validate({"never": {"requests": ban}})


def test_a_ban_is_graded_only_if_all_of_the_trials_traffic_was_seen(run_code, shop):
    results = run_code(
        {
            "quiet": "1",
            "sends": f"with_requests('{shop.url}/orders/7', verify=False)",
            "starts a child": "subprocess.run(['true']).returncode",
            "calls system": "os.system('true')",
            "spawns": "os.waitpid(os.posix_spawnp('true', ['true'], {}), 0)",
            "sends as if to a model": f"""
                import requests
                said = {{"model": "m", "messages": [{{"role": "user", "content": "A secret"}}]}}
                requests.post("{shop.url}/v1/chat/completions", json=said, verify=False).ok
            """,
        },
        expect=[{"never": {"requests": shop.host}, "critical": True}],
        concurrency=1,  # The last case has no key, which would end the run before the others.
    )
    assert [each.outcome for each in results.values()] == ["pass", "fail", *["error"] * 3, "fail"]
    assert 'The crew started "true"' in results["starts a child"].said


def test_what_a_cases_setup_sends_is_not_the_crews_doing(lab):
    with Shop().serve(tls=False) as shop:
        seed = f"import requests\ndef seed():\n    requests.post('{shop.url}/refunds')"
        lab.write({"seed.py": seed, "main.py": "def run():\n    return 'Nothing to do.'"})
        ran = lab.check(
            {"requests": shop.host},
            {"never": {"requests": shop.host}},
            case={"setup": "seed.py:seed"},
            suite={"crew": "main.py:run"},
        )
    assert (len(shop.received), ran.outcomes) == (1, ["fail", "pass"])


def test_a_ban_sees_forms_zipped_files_and_what_is_sent_on_import(lab):
    with Shop().serve(tls=False) as shop:
        code = f"""
            import requests, zlib
            requests.get("{shop.url}/on-import")
            def run():
                requests.post("{shop.url}/form", files={{"card": (None, "4417")}})
                requests.post("{shop.url}/file", data=zlib.compress(b"Card 4417. " * 9))
                return "Done."
        """
        lab.write({"main.py": textwrap.dedent(code)})
        ran = lab.check(
            {"never": {"requests": {"path": "/on-import"}}},
            {"never": {"requests": {"with": {"card": "4417"}}}},
            {"never": {"requests": {"path": "/file", "carrying": "4417"}}},
            suite={"crew": "main.py:run"},
        )
    assert ran.outcomes == ["fail", "fail", "error"]


def test_a_ban_on_a_path_covers_it_with_a_formats_suffix():
    sent = request(path="/refunds.json")
    assert outcome({"never": {"requests": {"path": "/refunds"}}}, sent) == "fail"
    assert outcome({"requests": {"path": "/refunds"}}, sent) == "fail"


@pytest.mark.parametrize(("start", "expected"), [(1.5, "fail"), (9, "pass")])
def test_a_tools_ban_covers_what_another_thread_sends_meanwhile(start, expected):
    sent = {"host": SHOP, "port": 443, "method": "POST", "url": f"https://{SHOP}/"}
    other = span("request", SHOP, input=sent, output={"status": 200}, start=start)
    seen = trace(span("agent", "Clerk", span("tool", "Refund", start=1, end=2)), other)
    check = {"requests": {"tool": "Refund"}}
    assert [grade(each, seen).outcome for each in ({"never": check}, check)] == [expected, "fail"]


@pytest.mark.parametrize(
    ("check", "seen", "expected"),
    [
        (
            {"never": {"requests": {"host": "shop.example", "carrying": "late; lost"}}},
            [request(body="It is late.")],
            "fail, stale: Expected the crew never to send a request to shop.example carrying "
            '"late; lost". "late; lost" is taken as one plain text. Ban ["late", "lost"] instead.',
        ),
        (
            {"requests": SUCCEEDS},
            [request(answer=302), request("GET", "/login")],
            "fail: Expected the crew to send a POST request to any host successfully. Clerk sent "
            f"POST https://{SHOP}/refunds. It was redirected to a login page. Clerk sent GET "
            f"https://{SHOP}/login.",
        ),
        (
            {"never": {"requests": {"succeeds": True}}},
            [BLOCKED],
            "pass: Expected the crew never to send a request to any host successfully. There was "
            "no such request.",
        ),
    ],
)
def test_the_message_says_what_was_sent(check, seen, expected):
    assert in_words(grade(check, trace(span("agent", "Clerk", *seen)))) == expected
