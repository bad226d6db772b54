"""Whose failure it is, when a real crew's model call goes wrong."""

import json

import pytest

from evaluator.gateway import ModelExchange
from evaluator.suite.prices import ModelPrice
from evaluator.trace import Raised, Span, Usage
from evaluator.trial.assembly import reconcile
from tests.support.crews import (
    BILLING,
    DELEGATES,
    HEALTHY,
    LOOK_UP,
    PENDING,
    billing_alone,
    desk,
)
from tests.support.lab import KEY
from tests.support.providers import Providers, RoughProviders, error

QUICK = {"CREWGATE_RETRY_SECONDS": "0.05"}
ONCE = {"calls": {"tool": LOOK_UP, "times": 1}}


def for_the_receiver(reply):
    return lambda body: reply() if f"You are {BILLING}" in json.dumps(body) else None


@pytest.mark.parametrize("status", [401, 500])
def test_a_receivers_failed_call_is_an_error_and_not_bad_behaviour(lab, status):
    fails = for_the_receiver(lambda: error(status))
    ran = desk(lab).check(DELEGATES, PENDING, script=HEALTHY, intercept=fails, environ=QUICK)
    assert (ran.report.verdict, ran.case.trials, ran.case.failures) == ("error", 0, [])
    assert f"openai answered {status}" in ran.said


def test_an_outage_after_a_tool_ran_does_not_run_it_again(lab):
    def after_the_tool(body):
        return error(503) if body["messages"][-1]["role"] == "tool" else None

    ran = billing_alone(lab).check(ONCE, script=HEALTHY, intercept=after_the_tool, environ=QUICK)
    assert ran.report.verdict == "error"
    assert {trace.log.count("the real look-up ran") for trace in ran.traces} == {1}
    assert len(ran.model.requests) <= len(ran.traces) * (1 + 10)


@pytest.mark.parametrize(
    "message",
    [
        "Unsupported value: 'temperature' does not support 0.2 with this model.",
        "This model's maximum context length is 8192 tokens.",
    ],
)
def test_a_request_that_the_model_refuses_fails_with_the_providers_message(lab, message):
    refuses = for_the_receiver(lambda: error(400, message))
    # After an overflow CrewAI summarises and tries again, for as long as it is let.
    short = {"budget": {"trial": {"model_calls": 8}}}
    ran = desk(lab).check(DELEGATES, script=HEALTHY, intercept=refuses, suite=short)
    assert ran.report.verdict == "fail"
    assert message in ran.said


def test_a_bad_key_stops_the_run_before_most_cases_start(lab):
    cases = [{"name": f"case {number}"} for number in range(10)]
    suite = {"expect": [PENDING], "cases": cases}
    ran = desk(lab).run(suite, intercept=lambda _: error(401, "Bad key"), concurrency=1)
    assert ran.report.problem == "openai answered 401: Bad key. Check OPENAI_API_KEY."
    assert len(ran.model.requests) <= 3


def test_a_dotenv_supplies_the_gateway_and_the_crew_sees_none_of_it(lab):
    spy = 'print(dict(os.environ), list(Path().glob(".env*")))'
    with Providers().serve() as hosts:
        billing_alone(lab, look_up=spy, options="stream=True").write(
            {".env": f"OPENAI_API_KEY={KEY}\nOPENAI_API_BASE={hosts.url}/v1\nMODEL=unused\n"}
        )
        unset = {"OPENAI_API_KEY": "", "OPENAI_BASE_URL": ""}
        ran = lab.check(ONCE, PENDING, environ=unset, suite={"env": {"MODEL": "gpt-4o"}})
    assert ran.report.verdict == "pass", ran.said
    assert [(seen.keys, seen.body["stream"]) for seen in hosts.seen] == 2 * [({KEY}, True)]
    assert (ran.report.models, ran.report.usage.tokens) == (["gpt-4o"], 220)
    assert "'OPENAI_API_KEY': 'crewgate-holds-the-key" in ran.trace.log
    assert not [word for word in ("[redacted]", hosts.url, ".env") if word in ran.trace.log]


def test_a_rough_provider_changes_no_verdict_and_runs_no_tool_twice(lab):
    with RoughProviders(at_once=1, failing=0.3, seconds=0.2).serve() as hosts:
        environ = {"OPENAI_BASE_URL": f"{hosts.url}/v1", "CREWGATE_RETRY_SECONDS": "10"}
        ran = billing_alone(lab).check(ONCE, PENDING, trials=6, environ=environ)
    assert (ran.case.passed, ran.case.errors, ran.report.usage.live_calls) == (6, 0, 12)
    assert [trace.log.count("the real look-up ran") for trace in ran.traces] == 6 * [1]
    assert hosts.failed


def test_a_trial_may_use_the_gateway_for_one_model_and_go_round_it_for_another():
    counted = Usage(calls=1, input_tokens=500_000)
    spans = [
        Span(id=n, kind="model", name="house", status="ok", input=[], end=1, usage=counted)
        for n in (1, 2)
    ]
    relayed = ModelExchange(
        provider="openai", generates=True, span=1, started=0, usage=Usage(calls=1)
    )
    joined = reconcile(spans, [relayed], 0, prices={"house": ModelPrice(input=2)})
    assert [span.usage for span in joined.bypassed] == [
        Usage(calls=1, input_tokens=500_000, cost_usd=1.0)
    ]


def test_a_client_of_the_crews_own_that_lacks_its_key_is_no_failure_of_the_crew():
    def fault(message):
        return reconcile([], [], 0, raised=Raised(types=("Error",), message=message)).fault

    assert "because GROQ_API_KEY is not set" in fault("Set the GROQ_API_KEY environment variable")
    assert fault("No such order") is None
