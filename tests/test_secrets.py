import json

import pytest

from evaluator.secrets import Redactor, is_secret
from evaluator.text import clip, quote

KEY = "abc/def+0123456789-xyz"
REDACTOR = Redactor.for_environment(
    {
        "SERPER_API_KEY": KEY,
        "DATABASE_URL": "postgres://app:hunter22@db/app",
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
