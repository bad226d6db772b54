"""Recordings of services: what is kept of them, and what a replay answers."""

import json
from datetime import date

import httpx
import pytest

from evaluator.credentials import mask_credentials
from evaluator.gateway.proxy.exchange import (
    ServiceExchange,
    ServiceReply,
    ServiceRequest,
    parse_body,
)
from evaluator.gateway.proxy.recording import CannotRecord, ServiceRecorder, ServiceReplay
from evaluator.replay import RecordingStore, RequestMatcher
from evaluator.replay.services import ServicePlayer
from evaluator.secrets import Redactor
from tests.support.model import rule, serve_script
from tests.support.needs import REPOSITORY
from tests.support.shop import COOKIE, TOKEN

SECRET, PASSWORD, WRITTEN_KEY = "from-the-environment-1", "hard-coded-password", "hard-coded-key-1"
REFUND = f"""
    import openai, requests, uuid
    shop, url = requests.Session(), "%s"
    login = shop.post(url + "/login?api_key={WRITTEN_KEY}", data={{"password": "{PASSWORD}"}})
    shop.headers["Authorization"] = "Bearer " + login.json()["access_token"]
    shop.headers["X-Shop"] = os.environ["SHOP_KEY"]
    before = shop.get(url + "/orders/7").text
    shop.post(url + "/refunds", json={{"amount": %d, "id": str(uuid.uuid4())}})
    shop.post(url + "/orders/7", files={{"receipt": b"The receipt"}})
    seen = [before, shop.get(url + "/orders/7").text, len(shop.get(url + "/download/%d").content)]
    said = [{{"role": "user", "content": f"{{seen}} {{login.text}}"}}]
    seen, openai.OpenAI().chat.completions.create(model="gpt-4o-mini", messages=said).model
"""


@pytest.fixture
def refund(run_code, tmp_path):
    """Run the refund as a nightly run does, or with `night=False` as a pull request does."""

    def run(shop, *, night, amount=9, megabytes=1, key=True):
        with serve_script([rule(None, "Done.")]) as model:
            provider = {"OPENAI_BASE_URL": model.url, "OPENAI_API_KEY": "the-key"} if key else {}
            return run_code(
                {"refund": REFUND % (shop.url, amount, megabytes)},
                suite={"hosts": {shop.host: "record"}, "env": ["SHOP_KEY"]},
                environ=provider | {"SHOP_KEY": SECRET},
                ca_bundle=shop.write_authority(tmp_path / "ca.pem"),
                recordings=tmp_path / ".crewgate/recordings",
                **{"tier": "nightly"} if night else {"trials": None},
            ).get("refund")

    return run


def test_a_replay_runs_the_tools_code_and_sends_nothing(refund, run_code, shop, tmp_path):
    night = refund(shop, night=True)
    assert "['Order 7 is pending.', 'Order 7 is refunded.', 1048576]" in night.output
    [recording] = (tmp_path / ".crewgate/recordings").iterdir()
    for secret in (SECRET, PASSWORD, WRITTEN_KEY, TOKEN, COOKIE):
        assert secret not in recording.read_text()
    assert "cookie" not in recording.read_text().lower()
    assert night.requests[0].input["query"] == {"api_key": "[redacted]"}
    assert night.requests[0].input["body"] == {"password": "[redacted]"}

    shop.received.clear()
    replay = refund(shop, night=False, key=False)
    assert (replay.outcome, replay.record.replayed, replay.output) == ("pass", True, night.output)
    assert [span.output["replayed"] for span in replay.requests] == [True] * 6

    # With no key, the live trials that a changed request calls for cannot run.
    refund(shop, night=False, key=False, amount=900)
    [case] = run_code.report.cases
    assert (case.verdict, case.replayed) == ("error", 0)
    assert f"request to {shop.host} is not in the recording" in case.divergence.what
    assert [line.count('"amount": 9') for line in case.divergence.diff.split("\n")] == [1, 1]
    assert shop.received == []


def test_a_reply_too_large_to_record_is_reported_with_the_limit(refund, run_code, shop, tmp_path):
    assert "9437184" in refund(shop, night=True, megabytes=9).output
    assert f"a reply from {shop.host} is over the limit of 8 MB" in run_code.report.notes[0]
    assert not (tmp_path / ".crewgate/recordings").exists()


def exchange(method, path, reply=None, *, at=0, body=b"", headers=()):
    url = f"https://shop.example{path}"
    return ServiceExchange(
        host="shop.example",
        port=443,
        mode="record",
        span=0,
        request=ServiceRequest(method=method, url=url, headers=headers, body=body),
        reply=None if reply is None else ServiceReply(status=200, headers=(), body=reply),
        started=at,
        ended=at + 0.5,
    )


def replay_of(records):
    matcher = RequestMatcher(recorded_days=[date(2026, 1, 1)], now=[date(2026, 1, 2)])
    replay = ServiceReplay(ServicePlayer(records, matcher), Redactor())
    return lambda *request, **more: (r := replay.answer(exchange(*request, **more))) and r.body


NIGHT = [
    exchange("GET", "/orders/7", b"pending", at=0),
    exchange("POST", "/refunds", b"done", at=1),
    exchange("GET", "/orders/7", b"refunding", at=2),
    exchange("GET", "/orders/7", b"refunded", at=3),
]


def test_a_replay_never_shows_the_effect_of_a_write_that_the_crew_no_longer_makes():
    ask = replay_of(ServiceRecorder(NIGHT, Redactor()).records())
    assert [ask("GET", "/orders/7") for _ in range(3)] == [b"pending"] * 3
    assert ask("POST", "/refunds") == b"done"
    assert [ask("GET", "/orders/7") for _ in range(3)] == [b"refunding", b"refunded", b"refunded"]


def test_a_read_that_now_follows_a_write_does_not_get_the_reply_from_before_it():
    ask = replay_of(ServiceRecorder(NIGHT[:2], Redactor()).records())
    assert [ask("POST", "/refunds"), ask("GET", "/orders/7")] == [b"done", None]


def test_a_later_write_does_not_stand_in_for_one_that_the_crew_no_longer_makes():
    note = exchange("POST", "/notes", b"noted", at=4)
    ask = replay_of(ServiceRecorder([*NIGHT[1:], note], Redactor()).records())
    assert [ask("POST", "/notes"), ask("GET", "/orders/7")] == [b"noted", None]


def test_a_tool_that_no_longer_sends_its_key_does_not_get_the_recorded_success():
    night = exchange("GET", "/me", b"Ann", headers=(("Authorization", f"Bearer {WRITTEN_KEY}"),))
    ask = replay_of(ServiceRecorder([night], Redactor()).records())
    assert ask("GET", "/me", headers=(("Authorization", "Bearer not-set"),)) == b"Ann"
    assert ask("GET", "/me", headers=(("Authorization", "Bearer None"),)) is None
    assert ask("GET", "/me") is None


def test_a_multipart_form_is_recorded_by_field_and_without_its_password():
    form = httpx.Request(
        "POST", "https://shop.example", data={"password": PASSWORD}, files={"f": ("é.txt", "Café")}
    )
    letter = httpx.Request("POST", "/", files={"f": ("a.eml", "To: Ann\n\nHi", "message/rfc822")})
    assert "To: Ann" in parse_body(tuple(letter.headers.items()), letter.read())["f"]["content"]
    night = exchange("POST", "/login", b"ok", body=form.read(), headers=tuple(form.headers.items()))
    assert ServiceRecorder([night], Redactor()).records()[0].request["body"] == {
        "password": "[redacted]",
        "f": {"filename": "é.txt", "content": "Café"},
    }


def test_credentials_are_masked_in_xml_and_in_json_that_was_cut_short():
    sent = f'<s:Login>\n <s:Password Type="text">{PASSWORD}</s:Password></s:Login>'
    reply = f"<Credentials>\n <SessionToken>{TOKEN}</SessionToken></Credentials>"
    night = exchange("POST", "/soap", reply.encode(), body=sent.encode())
    [kept] = ServiceRecorder([night], Redactor()).records()
    assert kept.request["body"] == sent.replace(PASSWORD, "[redacted]")
    assert kept.reply == reply.replace(TOKEN, "[redacted]")
    start = f'{{"api_key": "{WRITTEN_KEY}", "text": "The start of'
    assert mask_credentials({"body": start}) == {"body": start.replace(WRITTEN_KEY, "[redacted]")}


def test_a_second_refund_is_not_answered_by_the_first():
    ask = replay_of(ServiceRecorder(NIGHT, Redactor()).records())
    assert [ask("POST", "/refunds") for _ in range(2)] == [b"done", None]


def test_a_reply_that_repeats_the_requests_credential_does_not_store_it():
    login = (("Authorization", f"Bearer {WRITTEN_KEY}"),)
    echo = exchange("GET", "/me", f"You are {WRITTEN_KEY}".encode(), headers=login)
    assert ServiceRecorder([echo], Redactor()).records()[0].reply == "You are [redacted]"
    binary = exchange("GET", "/me", b"\xff" + WRITTEN_KEY.encode(), headers=login)
    with pytest.raises(CannotRecord, match="holds a secret"):
        ServiceRecorder([binary], Redactor()).records()


def test_the_released_recording_of_a_service_still_answers():
    folder = REPOSITORY / "tests/released/recording-format-2"
    ask = replay_of(RecordingStore(folder).read("refund").requests)
    assert ask("GET", "/orders/7") == b"Order 7 is pending."
    assert json.loads(ask("POST", "/refunds", body=b'{"amount": 9}')) == {"refunded": True}
    assert ask("GET", "/receipts/7") == b"\xff\xd8"
