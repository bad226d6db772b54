"""Model calls that reach the proxy obey `hosts` as well as the gateway's own rules."""

from tests.support.providers import GIVEN, MADE, Providers

ASK = """
    import openai
    said = [{"role": "user", "content": "Hello"}]
    client = openai.OpenAI(base_url="%s/v1", api_key=%s, max_retries=0)
    raised(client.chat.completions.create, model="gpt-4o-mini", messages=said)
"""


def test_a_model_at_a_fixed_url_is_counted_unless_its_host_is_blocked(run_code):
    with Providers().serve() as own, Providers().serve() as other, Providers().serve() as set_up:
        results = run_code(
            {
                "listed": ASK % (own.url, "'its-own'"),
                "blocked": ASK % (other.url, "'its-own'"),
                "provider": ASK % (set_up.url, None),
                "provider, on another key": ASK % (set_up.url, "'its-own'"),
            },
            suite={"hosts": {"*": "block", own.url: "live"}},
            environ={"OPENAI_BASE_URL": f"{set_up.url}/v1"},
        )
    assert [len(model.seen) for model in (own, other, set_up)] == [1, 0, 2]
    assert [each.trace.usage.tokens // (GIVEN + MADE) for each in results.values()] == [1, 0, 1, 1]
    assert results["blocked"].output == "PermissionDeniedError"
    assert [len(each.requests) for each in results.values()] == [1, 1, 0, 1]
