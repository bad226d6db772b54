"""Swapping a crew's model."""

import json
from collections import Counter

import pytest
import yaml
from aiohttp import web

from evaluator.compare.comparison import compare_runs
from evaluator.compare.console import conclusion
from evaluator.compare.models import run_on_each_model
from evaluator.compare.swap import ModelSwap, check_models
from evaluator.errors import BadUsage, CannotEvaluate
from evaluator.gateway.messages import ProviderRequest
from evaluator.options import RunOptions
from evaluator.plan import make_plan
from evaluator.report.reading import read_report
from evaluator.run.progress import ProgressListener
from tests.support.crews import BILLING, HEALTHY, PENDING, TRIAGE, desk
from tests.support.lab import KEY, WarmSandbox
from tests.support.model import serve_script
from tests.support.providers import error


def call(provider, path, **body):
    parts = {"method": "POST", "query": {}, "headers": (), "body": json.dumps(body).encode()}
    return ProviderRequest(provider=provider, path=path, **parts)


@pytest.mark.parametrize(
    ("model", "provider", "path", "body"),
    [
        ("o3", "openai", "/responses", {"model": "{}", "input": "old"}),
        ("gemini/gemini-x", "gemini", "/v1beta/models/{}:streamGenerateContent", {}),
        ("azure/mine", "azure", "/openai/deployments/{}/chat/completions", {"model": "{}"}),
        ("openrouter/anthropic/claude-x", "openrouter", "/chat/completions", {"model": "{}"}),
    ],
)
def test_the_model_is_swapped_wherever_its_provider_names_it(model, provider, path, body):
    def asking(name):
        return call(provider, path.format(name), **{k: v.format(name) for k, v in body.items()})

    assert ModelSwap(model)(asking("old"), None) == asking(model.removeprefix(f"{provider}/"))


def test_embeddings_keep_their_model():
    embed = call("openai", "/embeddings", model="old")
    assert ModelSwap("o3")(embed, None) is embed


@pytest.mark.parametrize("models", [["gpt-4o", "claude-x"], ["a", ""], ["a", "../b"], ["groq/"]])
def test_names_that_cannot_work_are_refused_before_any_run(models):
    with pytest.raises(BadUsage, match="--model"):
        check_models(models)


def answer(model, text):
    choice = {
        "index": 0,
        "message": {"role": "assistant", "content": text},
        "finish_reason": "stop",
    }
    usage = {"prompt_tokens": 1000, "completion_tokens": 0, "total_tokens": 1000}
    head = {"id": "1", "object": "chat.completion", "created": 0, "model": f"{model}-0613"}
    return web.json_response(head | {"choices": [choice], "usage": usage})


@pytest.fixture
def run(lab, zygotes):
    def run(*models, agent=None, trials=1, intercept=None, expect=(PENDING,), **suite):
        suite["cases"] = [{"name": "status", "expect": list(expect)}]
        lab.write({"crewgate.yaml": yaml.safe_dump(suite, sort_keys=False)})
        config, out = lab.folder / "crewgate.yaml", lab.folder / ".crewgate"
        options = RunOptions(config=config, out=out, trials=trials, tier="nightly", concurrency=4)
        with serve_script(HEALTHY, intercept) as model:
            plan = make_plan(options, {"OPENAI_BASE_URL": model.url, "OPENAI_API_KEY": KEY})
            sandbox = WarmSandbox(zygotes.socket(lab.python), plan)
            return run_on_each_model(
                plan, models, agent, ProgressListener(), sandbox
            ), model.requests

    return run


def test_a_95_percent_model_is_told_from_a_60_percent_one_but_not_from_its_twin(lab, run):
    passes, seen = {"good": 19, "poor": 12, "twin": 19}, Counter()

    def scripted(body):
        seen[model := body["model"]] += 1
        return answer(model, "It is pending." if seen[model] <= passes[model] else "No idea.")

    desk(lab)
    prices = {"poor*": {"input": 3}, "*": {"input": 19}}
    (good, poor, twin), _ = run(*passes, trials=20, intercept=scripted, prices=prices)
    apart = compare_runs(good, poor, among=2)
    assert conclusion(apart).startswith("good passes this case more often than poor, by 35 points")
    assert (apart.first.usd_per_pass, apart.second.usd_per_pass) == pytest.approx((0.02, 0.005))
    assert apart.second.models == {"poor-0613": [TRIAGE]}
    assert conclusion(compare_runs(good, twin)).startswith(
        "The data cannot tell good and twin apart"
    )
    assert read_report(lab.folder / ".crewgate/compare/2-poor").models == ["poor-0613"]


def test_one_agents_model_is_swapped_and_neither_anothers_nor_the_judges(lab, run):
    desk(lab, triage='llm="gpt-4o"')
    checks = [PENDING, {"judge": "It is polite"}]
    _, requests = run("new", agent="billing_resolver", expect=checks, judge={"model": "judging"})
    prompts = [(body["messages"][0]["content"], body["model"]) for body in requests]
    for who, model in {TRIAGE: "gpt-4o", BILLING: "new", "the crewgate judge": "judging"}.items():
        assert {used for text, used in prompts if text.startswith(f"You are {who}")} == {model}


@pytest.mark.parametrize(
    ("model", "given", "said"),
    [
        ("new", {"agent": "Biling"}, f'"Biling" made no model call.*"{TRIAGE}" or "{BILLING}"'),
        ("claude-x", {}, "calls openai, and claude-x is anthropic's.*write openai/claude-x"),
        ("new", {"intercept": lambda _: error(400, "No stop words.")}, "no call.*No stop words"),
    ],
)
def test_a_model_that_did_not_run_is_not_scored(lab, run, model, given, said):
    desk(lab)
    with pytest.raises(CannotEvaluate, match=said):
        run(model, **given)


OWN_MODEL = """
from crewai import BaseLLM
class InProcess(BaseLLM):
    def call(self, *args, **kwargs):
        return "Final Answer: It is pending."
billing.llm = InProcess(model="local")
"""


def test_a_crew_that_bypasses_the_gateway_is_refused(lab, run):
    desk(lab, extra=OWN_MODEL)
    with pytest.raises(CannotEvaluate, match="bypass the gateway"):
        run("new")
