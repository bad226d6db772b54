import json

import pytest

from evaluator.secrets import Redactor, is_secret
from evaluator.text import clip, quote

KEY = "abc/def+0123456789-xyz"
REDACTOR = Redactor.for_environment(
    {
        "SERPER_API_KEY": KEY,
        "DATABASE_URL": "postgres://app:hunter22@db/app",
        "SEARCH_URL": "https://search.example/v1?api-version=2024-10-21&api-key=in-the-query",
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
