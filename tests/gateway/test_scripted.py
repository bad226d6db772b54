"""The scripted model, as the gateway meets it."""

import pytest

from tests.support.model import rule, serve_script
from tests.support.providers import Providers


@pytest.fixture
def ask(through):
    def run(path, *rules):
        async def scenario(desk):
            await desk.call(session := desk.session(), path)
            return session.exchanges[0]

        with serve_script(rules) as model:
            environ = {"OPENAI_BASE_URL": model.url}
            return through(Providers().handle, scenario, environ=environ), model

    return run


def test_a_scripted_outage_is_not_waited_out(ask):
    exchange, model = ask("/chat/completions", rule(None, {"status": 503, "say": "Down."}))
    assert (exchange.fault, len(model.requests)) == ("openai answered 503: Down.", 1)


@pytest.mark.parametrize("path", ["/openai/deployments/d/chat/completions", "/openai/v1/responses"])
def test_azures_paths_are_answered(ask, path):
    exchange, _ = ask(path)
    assert (exchange.fault, exchange.model) == (None, "scripted")


def test_an_api_that_it_does_not_speak_gets_the_remedy(ask):
    exchange, _ = ask("/completions")
    assert exchange.fatal
    assert "cannot answer POST /v1/completions" in exchange.fault
