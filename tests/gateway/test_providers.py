"""Each provider's real client, under real CrewAI, through the gateway to a stand-in."""

import pytest

from evaluator.gateway.providers import PROVIDERS
from evaluator.report.reading import read_trace
from tests.support.crews import LOOK_UP, PENDING, billing_alone
from tests.support.environments import crew_python
from tests.support.lab import Lab
from tests.support.providers import GIVEN, MADE, Providers, error, providers_python

LOOKED_UP = {"calls": {"tool": LOOK_UP, "with": {"order_id": "A1092"}, "times": 1}}
CHAT = "/chat/completions"
GEMINI = "/v1beta/models/gemini-2.5-flash:"

# A case's name, the `LLM` that it builds or the `MODEL` that it sets, and where its calls go.
# No model is a Llama, for which LiteLLM would download a tokenizer.
LATEST = {
    "chat": ({"model": "gpt-4o-mini"}, f"/openai/v1{CHAT}"),
    "chat stream": ({"model": "gpt-4o-mini", "stream": True}, f"/openai/v1{CHAT}"),
    "responses": ({"model": "gpt-4o-mini", "api": "responses"}, "/openai/v1/responses"),
    "azure": ({"model": "azure/gpt-4o"}, f"/azure{CHAT}"),
    "azure responses": (
        {"model": "azure/gpt-4o", "api": "responses"},
        "/azure/openai/v1/responses",
    ),
    "anthropic": ({"model": "anthropic/claude-sonnet-4-5"}, "/anthropic/v1/messages"),
    "anthropic stream": ({"model": "claude-sonnet-4-5", "stream": True}, "/anthropic/v1/messages"),
    "anthropic by MODEL": ("anthropic/claude-sonnet-4-5", "/anthropic/v1/messages"),
    "gemini": ({"model": "gemini/gemini-2.5-flash"}, f"/gemini{GEMINI}generateContent"),
    "groq by MODEL": ("groq/qwen/qwen3-32b", f"/groq/v1{CHAT}"),
    "openrouter": ({"model": "openrouter/openai/gpt-4o"}, f"/openrouter/v1{CHAT}"),
    "ollama": ({"model": "ollama/qwen3"}, f"/ollama/v1{CHAT}"),
    "ollama by MODEL": ("ollama/qwen3", f"/ollama/v1{CHAT}"),
    **{
        name: ({"model": f"{name}/{model}"}, f"/{name}/v1{CHAT}")
        for name, model in {
            "groq": "qwen/qwen3-32b",
            "deepseek": "deepseek-chat",
            "cerebras": "qwen-3-32b",
            "dashscope": "qwen-plus",
            "deepinfra": "Qwen/Qwen3-32B",
            "hosted_vllm": "qwen3",
            "nvidia_nim": "qwen/qwen3-32b",
            "sambanova": "Qwen3-32B",
        }.items()
    },
}
THROUGH_OLD_LITELLM = {
    "azure": ("azure/gpt-4o", f"/azure/openai/deployments/gpt-4o{CHAT}"),
    "anthropic": ("anthropic/claude-sonnet-4-5", "/anthropic/v1/messages"),
    "gemini": ("gemini/gemini-2.5-flash", f"/gemini{GEMINI}generateContent"),
    "ollama": ("ollama/qwen3", "/ollama/api/generate"),
}

_CHOOSES_ITS_MODEL = """
def chosen(llm):
    if isinstance(llm, str):
        os.environ["MODEL"] = llm
    clerk = agent("Clerk", tools=[look_up], **{} if isinstance(llm, str) else {"llm": LLM(**llm)})
    return Crew(agents=[clerk], tasks=[task("Deal with order A1092.", clerk)]).kickoff()
"""


def lab_with(tmp_path, zygotes, python, preload=""):
    lab = billing_alone(Lab(tmp_path, zygotes, python), extra=preload + _CHOOSES_ITS_MODEL)
    source = (tmp_path / "crew.py").read_text().partition("\ncrew = ")[0]
    lab.write({"crew.py": source})
    return lab


def run_each(lab, llms, environ):
    cases = [{"name": name, "inputs": {"llm": llm}} for name, llm in llms.items()]
    suite = {"crew": "crew.py:chosen", "expect": [LOOKED_UP, PENDING], "cases": cases}
    return lab.run(suite, environ=environ, concurrency=4)


def set_up(url, providers=PROVIDERS):
    """Every provider has a key, and a folder of the stand-in, that are its own."""
    environ = {}
    for provider in providers:
        unversioned = provider.name in ("azure", "anthropic", "gemini", "ollama")
        environ[provider.url_variables[0]] = f"{url}/{provider.name}{'' if unversioned else '/v1'}"
        environ[provider.key_variables[0]] = f"key-of-{provider.name}"
    return environ


@pytest.mark.parametrize(
    ("python", "table"),
    [(providers_python, LATEST), (lambda: crew_python("0.203.2"), THROUGH_OLD_LITELLM)],
    ids=["latest", "0.203.2"],
)
def test_every_provider_gets_its_own_key_and_has_its_calls_traced(tmp_path, zygotes, python, table):
    # The worker imports once, for all trials, what it sees the project import.
    lab = lab_with(tmp_path, zygotes, python(), "import litellm")
    with Providers().serve() as hosts:
        ran = run_each(lab, {name: llm for name, (llm, _) in table.items()}, set_up(hosts.url))

    assert [case.name for case in ran.report.cases if case.verdict != "pass"] == [], ran.said
    calls = [seen for seen in hosts.seen if not seen.path.endswith(("okens", "/api/show"))]
    assert sorted(seen.path for seen in calls) == sorted(2 * [path for _, path in table.values()])
    for seen in calls:
        provider = seen.path.split("/")[1]
        assert seen.keys == {f"key-of-{provider}"} or (provider, seen.keys) == ("ollama", set())
        assert "crewgate" not in str(seen.headers)
    for case in ran.report.cases:
        trace = read_trace(ran.out / case.records[0].trace)
        counts = [(s.agent, s.usage.input_tokens, s.usage.output_tokens) for s in trace.model_calls]
        assert counts == 2 * [("Clerk", GIVEN, MADE)], case.name
        assert [span.status for span in trace.tool_calls] == ["ok"], case.name
        assert trace.model_calls[0].output, case.name
        assert not case.notes
    assert ran.report.usage.tokens == len(calls) * (GIVEN + MADE)
    assert {"claude-sonnet-4-5", "gemini-2.5-flash"} <= set(ran.report.models)


@pytest.mark.parametrize(
    ("llm", "named"),
    [
        ("openrouter/openai/gpt-4o", "OPENROUTER_API_KEY is not set"),
        ({"model": "azure/gpt-4o"}, "AZURE_API_KEY and AZURE_ENDPOINT are not set"),
    ],
)
def test_a_missing_key_is_named_though_another_provider_is_set_up(tmp_path, zygotes, llm, named):
    ran = run_each(lab_with(tmp_path, zygotes, providers_python()), {"the case": llm}, {})
    assert (ran.report.verdict, ran.case.failures) == ("error", [])
    assert named in ran.report.problem
    assert not ran.model.requests


def test_a_project_with_no_openai_key_runs_on_its_own_model(tmp_path, zygotes):
    lab = lab_with(tmp_path, zygotes, crew_python())
    # It picks its provider by the variables that are set, as many projects do.
    picks = '\nassert not {"GROQ_API_KEY", "OLLAMA_HOST", "AZURE_ENDPOINT"} & set(os.environ)\n'
    lab.write({"crew.py": (tmp_path / "crew.py").read_text() + picks})
    with Providers().serve() as hosts:
        environ = set_up(hosts.url, [p for p in PROVIDERS if p.name == "deepseek"])
        environ |= {"OPENAI_API_KEY": "", "OPENAI_BASE_URL": ""}
        ran = run_each(lab, {"the case": "deepseek/deepseek-chat"}, environ)
    assert ran.report.verdict == "pass", ran.said
    assert ran.report.models == ["deepseek-chat"]


def test_a_client_may_answer_a_404_by_moving_to_the_responses_api(tmp_path, zygotes):
    def responses_only(seen):
        if seen.path.endswith(CHAT):
            return error(404, "This model is only supported in v1/responses.", param="model")
        return None

    lab = lab_with(tmp_path, zygotes, crew_python())
    with Providers(responses_only).serve() as hosts:
        ran = run_each(lab, {"the case": {"model": "gpt-4o"}}, set_up(hosts.url))
    assert ran.report.verdict == "pass", ran.said
    assert ran.report.usage.live_calls == 2


def test_a_url_in_the_crews_code_is_counted_by_the_gateway(every_lab):
    with Providers().serve() as hosts:
        llm = f'llm=LLM(model="gpt-4o-mini", base_url="{hosts.url}/v1", api_key="its own")'
        ran = billing_alone(every_lab, billing=llm).check(LOOKED_UP, PENDING)
    assert ran.report.verdict == "pass", ran.said
    assert not ran.model.requests
    usage = ran.report.usage
    assert (usage.live_calls, usage.tokens) == (2, 2 * (GIVEN + MADE))
    assert usage.cost_usd == pytest.approx(2 * (GIVEN * 0.15 + MADE * 0.6) / 1e6)
    assert (ran.case.notes, hosts.seen[0].keys) == ([], {"its own"})
