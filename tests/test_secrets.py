import base64
import html
import json
import re
import urllib.parse

import pytest

from evaluator.report.reading import read_trace
from evaluator.report.store import ReportStore
from evaluator.secrets import Redactor, is_secret
from evaluator.text import clip, quote
from evaluator.trace import Span, Trace, Usage

KEY = "abc/def+0123456789-xyz"
REDACTOR = Redactor.for_environment(
    {
        "SERPER_API_KEY": KEY,
        "DATABASE_URL": "postgres://app:hunter22@db/app",
        "SEARCH_URL": "https://search.example/v1?api-version=2024-10-21&api-key=in-the-query",
        "GRADER_URL": "https://grader.example/api?code=function-key",
        "MAX_TOKENS": "100000",
        "USE_TOKEN": "true",
    }
)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"key={KEY}.", "key=[redacted]."),
        ("?key=abc%2Fdef%2B0123456789-xyz", "?key=[redacted]"),
        (clip(f"It sent {KEY}", 25), "It sent [redacted]…"),
        ("the password hunter22", "the password [redacted]"),
        ("https://me:other@example.com/x", "https://me:[redacted]@example.com/x"),
        ("redis://:p@ssw0rd@cache/0", "redis://:[redacted]@cache/0"),
        ('["http://shop:8080","ann@example.com"]', '["http://shop:8080","ann@example.com"]'),
        ("in-the-query of 2024-10-21", "[redacted] of 2024-10-21"),
        ("no /api?code=function-key", "no /api?code=[redacted]"),
        ("Bearer ghp_" + "a" * 36, "Bearer [redacted]"),
        ("100000 is true", "100000 is true"),
    ],
)
def test_secrets_are_masked_and_nothing_else(text, expected):
    assert REDACTOR.text(text) == expected


def test_keys_and_nested_values_are_masked():
    assert REDACTOR.data({KEY: [{"a": KEY}, 1]}) == {"[redacted]": [{"a": "[redacted]"}, 1]}


def test_settings_are_told_from_secrets():
    assert not any(
        map(is_secret, ["MODEL", "MAX_TOKENS", "KEYWORDS", "COMPASS", "TOKEN_LOG_ENABLED"])
    )
    assert all(map(is_secret, ["OPENAI_API_KEY", "DB_PASS", "SLACK_WEBHOOK_URL", "gh_token"]))
    assert is_secret("ANYTHING", "redis://:pw@host")


def test_a_variable_given_to_the_crew_is_masked_however_it_is_escaped():
    environ = {"STRIPE_SK": 'p4"ss  w0rd\\x', "MODEL": "gpt-4o-mini"}
    redactor = Redactor.for_environment(environ, given=environ)
    for text in (json.dumps(environ), repr(environ), json.dumps(repr(environ)), quote(environ)):
        assert "w0rd" not in redactor.text(text)
        assert "gpt-4o-mini" in redactor.text(text)


def test_a_path_is_no_secret_but_a_password_that_names_a_folder_is(tmp_path, monkeypatch):
    (tmp_path / "postgres").mkdir()
    monkeypatch.chdir(tmp_path)
    redactor = Redactor.for_environment({"SSH_KEY_DIR": str(tmp_path), "DB_PASSWORD": "postgres"})
    assert redactor.text(f"{tmp_path} postgres") == f"{tmp_path} [redacted]"


def test_a_secret_need_not_be_valid_utf_8():
    secret = b"caf\xe9-au-lait".decode(errors="surrogateescape")
    assert Redactor([secret]).text(secret) == "[redacted]"


def test_a_secret_that_holds_another_is_masked_whole():
    assert Redactor(["tenant", "tenant:its-password"]).text("tenant:its-password") == "[redacted]"


def test_one_line_of_a_longer_secret_is_masked():
    redactor = Redactor(["-----BEGIN KEY-----\nMIIEvQIBADANBg\n-----END KEY-----"])
    assert redactor.text("Bad line: MIIEvQIBADANBg") == "Bad line: [redacted]"


AWKWARD = "Zq/7+x y&é<k3y>=Wv~"


def lower_case_escapes(text):
    return re.sub("%..", lambda escape: escape[0].lower(), text)


@pytest.mark.parametrize(
    "spelt",
    [
        urllib.parse.quote(AWKWARD),
        urllib.parse.quote_plus(AWKWARD),
        urllib.parse.quote(AWKWARD, safe="+=&"),
        urllib.parse.quote(urllib.parse.quote(AWKWARD, safe="")),
        lower_case_escapes(urllib.parse.quote(AWKWARD, safe="")),
        json.dumps(AWKWARD)[1:-1].replace("/", "\\/"),
        json.dumps(json.dumps(AWKWARD)[1:-1].replace("/", "\\/"))[1:-1],
        AWKWARD.replace("&", "\\u0026").replace("<", "\\u003C"),
        html.escape(AWKWARD),
        AWKWARD.encode().hex(),
        base64.b64encode(AWKWARD.encode()).decode(),
        base64.urlsafe_b64encode(AWKWARD.encode()).decode().rstrip("="),
    ],
)
def test_a_secret_is_masked_however_it_is_encoded(spelt):
    assert Redactor([AWKWARD]).text(f"It sent [{spelt}].") == "It sent [[redacted]]."


@pytest.mark.parametrize("after", ["", ":", ":x"])
@pytest.mark.parametrize("before", ["", "a:", "ab:", "abc:"])
def test_a_secret_is_masked_inside_longer_base64(before, after):
    header = base64.b64encode(f"{before}{KEY}{after}".encode()).decode()
    start, _, end = REDACTOR.text(header).partition("[redacted]")
    assert len(start) <= 6
    assert len(end) <= 6


def test_a_secret_that_became_a_number_is_masked_but_a_count_that_equals_it_is_not(tmp_path):
    store = ReportStore(tmp_path, Redactor(["048151623"]))
    store.begin()
    sent = {"pin": 48151623, "as_float": 48151623.0, "other": 7, "flag": True}
    call = Span(id=1, kind="tool", input=sent, requested=sent, usage=Usage(input_tokens=48151623))
    [saved] = read_trace(tmp_path / store.write_trace(0, Trace(spans=(call,)))).spans
    assert saved.input == {"pin": "[redacted]", "as_float": "[redacted]", "other": 7, "flag": True}
    assert saved.requested == saved.input
    assert saved.usage.input_tokens == 48151623
