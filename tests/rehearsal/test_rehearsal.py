"""`crewgate run --rehearse`, on real crews with no key."""

import json

import pytest
import yaml
from click.testing import CliRunner

from evaluator.cli import crewgate
from evaluator.report.reading import read_trace
from tests.support.crews import BILLING, CANCEL, LOOK_UP, SHIPPING, TRIAGE, billing_alone, desk
from tests.support.environments import crew_python
from tests.support.frameworks import copy_example, framework_python
from tests.support.lab import Lab
from tests.support.projects import OBJECT
from tests.support.providers import providers_python
from tests.support.shop import Shop

NEVER_TRUE = {"output": {"contains": "no stock answer says this"}}
SUITE = {"cases": [{"name": "first", "inputs": {"message": "TODO"}, "expect": [NEVER_TRUE]}]}
STRUCTURED = """
from pydantic import BaseModel
class Ticket(BaseModel):
    orders: list[str]
    urgency: int
"""


def trace_of(lab, report):
    return read_trace(lab.folder / ".crewgate" / "rehearsal" / report.cases[0].trace)


def test_stock_answers_delegate_end_reasoning_and_fit_the_result(every_lab):
    tasks = '[task("Is order A1092 pending?", triage, output_pydantic=Ticket)]'
    lab = desk(every_lab, triage="reasoning=True", extra=STRUCTURED, tasks=tasks)
    report = lab.rehearse(SUITE)

    assert (report.exit_code, report.cases[0].stopped_by) == (0, None), report.problem
    assert report.handoffs == [(TRIAGE, BILLING), (TRIAGE, SHIPPING)]
    assert {a.name: a.ran for a in report.agents} == dict.fromkeys(
        (TRIAGE, BILLING, SHIPPING), True
    )
    assert {tool.name: tool.ran for tool in report.tools} == {LOOK_UP: False, CANCEL: False}
    assert report.cases[0].model_calls < 10
    assert trace_of(lab, report).result == {"orders": ["scripted"], "urgency": 1}
    assert [(model.provider, model.unset) for model in report.models] == [
        ("openai", ["OPENAI_API_KEY"])
    ]


def test_the_command_exits_0_and_is_never_shown_or_stored_as_a_pass(lab, monkeypatch):
    desk(lab).write({"crewgate.yaml": json.dumps(SUITE), ".crewgate/report.json": "the last run"})
    monkeypatch.chdir(lab.folder)
    kept = ["--recordings", "kept", "--history", "kept", "--write-history", "--tier", "nightly"]
    ran = CliRunner().invoke(crewgate, ["run", "--rehearse", "--python", str(crew_python()), *kept])

    assert ran.exit_code == 0, ran.output
    assert "no check was graded" in ran.output
    assert "Replace each TODO" in ran.output
    assert "Set OPENAI_API_KEY" in ran.output
    stored = (lab.folder / ".crewgate/rehearsal/rehearsal.json").read_text()
    assert not {"pass", "passed", "passes", "✓", "verdict"} & {*(ran.output + stored).split()}
    assert (lab.folder / ".crewgate/report.json").read_text() == "the last run"
    assert not (lab.folder / "kept").exists()
    assert not (lab.folder / ".crewgate/rehearsal/report.json").exists()
    trace = ran.output.partition("crewgate show ")[2].split()[0]
    assert BILLING in CliRunner().invoke(crewgate, ["show", trace]).output


def test_the_variables_that_start_up_needs_get_stand_ins_and_are_named(lab):
    needs = """
assert os.environ["SHOP_URL"].startswith("https://")
int(os.environ["_".join(["PAGE", "SIZE"])])
if not os.getenv("serper_key"):
    raise ValueError("no search")
"""
    report = desk(lab, extra=needs).rehearse(SUITE | {"env": ["SHOP_URL"]})
    assert report.exit_code == 0, report.problem
    assert [(each.name, each.is_listed) for each in report.variables] == [
        ("SHOP_URL", True),
        ("PAGE_SIZE", False),
        ("serper_key", False),
    ]
    assert "List PAGE_SIZE and serper_key under `env`" in " ".join(report.next_steps)


def test_a_project_that_fails_before_any_model_call_exits_3_with_the_cause(lab):
    report = desk(lab, extra='raise RuntimeError("NOT_A_VARIABLE is broken")').rehearse(SUITE)
    assert (report.exit_code, report.variables) == (3, [])
    assert "NOT_A_VARIABLE is broken" in report.problem
    assert "crewgate run" not in " ".join(report.next_steps)


def test_an_entry_point_that_calls_no_model_has_not_been_rehearsed(lab):
    lab.write({"app.py": "def run(message): return 'Hello'"})
    report = lab.rehearse(SUITE | {"crew": "app.py:run"})
    assert report.exit_code == 3
    assert 'without calling a model. Its answer was "Hello".' in report.problem


def test_what_a_stock_answer_breaks_is_noted_and_is_no_failure(lab):
    parses = "def run(message):\n    return int(crew.kickoff().raw)\n"
    billing_alone(lab, extra=parses)
    report = lab.rehearse(SUITE | {"crew": "crew.py:run"})
    assert (report.exit_code, report.problem) == (0, None)
    assert "ValueError" in report.cases[0].stopped_by


CLOUD_CLIENTS = """
import urllib.request
import boto3, openai
from azure.identity import DefaultAzureCredential, get_bearer_token_provider
from google import genai

def run(message):
    try:
        urllib.request.urlopen(message)
    except OSError:
        pass
    said = [{"role": "user", "content": [{"text": "Hello"}]}]
    boto3.client("bedrock-runtime").converse(modelId="amazon.nova-pro-v1:0", messages=said)
    with genai.Client(vertexai=True, project="shop", location="europe-west4") as google:
        google.models.generate_content(model="gemini-2.5-flash", contents="Hello")
    token = get_bearer_token_provider(DefaultAzureCredential(), "https://scope.invalid/.default")
    azure = openai.AzureOpenAI(
        azure_endpoint="https://llm.invalid", api_version="1", azure_ad_token=token()
    )
    return azure.chat.completions.create(model="desk", messages=[]).choices[0].message.content
"""


def test_no_host_is_contacted_and_no_client_asks_a_metadata_address(tmp_path, zygotes):
    lab = Lab(tmp_path, zygotes, providers_python())
    lab.write({"app.py": CLOUD_CLIENTS})
    with Shop().serve(tls=False) as shop:
        case = {"name": "first", "inputs": {"message": shop.url}, "expect": [NEVER_TRUE]}
        suite = {"crew": "app.py:run", "hosts": {shop.host: "live"}, "cases": [case]}
        report = lab.rehearse(suite, {"OPENAI_BASE_URL": shop.url, "OPENAI_API_KEY": "a real key"})

    assert (report.problem, report.cases[0].stopped_by) == (None, None)
    assert (report.hosts, shop.received) == ([shop.host], [])
    assert {span.input["host"] for span in trace_of(lab, report).find("request")} <= {
        *("localhost", "llm.invalid", "europe-west4-aiplatform.googleapis.com"),
        "bedrock-runtime.us-east-1.amazonaws.com",
    }
    assert [(model.provider, model.name, model.unset[:1]) for model in report.models] == [
        ("bedrock", "amazon.nova-pro-v1:0", ["AWS_ACCESS_KEY_ID"]),
        ("vertex", "gemini-2.5-flash", ["GOOGLE_APPLICATION_CREDENTIALS"]),
        ("llm.invalid", "desk", []),
    ]


@pytest.mark.parametrize("framework", ["openai-agents", "langgraph", "autogen"])
def test_another_frameworks_transfer_is_taken(tmp_path, zygotes, framework):
    lab = Lab(tmp_path, zygotes, framework_python(framework))
    copy_example(f"support-{framework}", lab)
    report = lab.rehearse(yaml.safe_load((tmp_path / "crewgate.yaml").read_text()))
    assert (report.problem, report.cases[0].stopped_by) == (None, None)
    assert report.handoffs


def test_a_crew_does_not_wait_for_its_own_rate_limit(lab):
    crew = """
        from crewai import Agent, Crew, Task
        clerk = Agent(role="Clerk", goal="Answer", backstory="")
        tasks = [Task(description=d, expected_output="A line", agent=clerk) for d in "ABC"]
        crew = Crew(agents=[clerk], tasks=tasks, max_rpm=1)
    """
    lab.write({"crew.py": crew})
    case = {"name": "three tasks", "expect": [{"output": {"contains": "stock"}}]}
    (rehearsed,) = lab.rehearse({"budget": {"trial": {"seconds": 50}}, "cases": [case]}).cases
    assert (rehearsed.model_calls, rehearsed.stopped_by) == (3, None)


def test_a_crew_that_sleeps_after_its_answer_is_not_waited_for(lab, monkeypatch):
    monkeypatch.setattr("evaluator.rehearsal.trials.SECONDS_AFTER_A_MODEL", 0.1)
    lab.write({"main.py": f"{OBJECT}\ncrew.kickoff()\nimport time\ntime.sleep(40)"})
    report = lab.rehearse({"crew": "main.py", "cases": [{"name": "waits", "expect": [NEVER_TRUE]}]})
    assert report.exit_code == 0
    assert "a rehearsal's limit of 0.1 s" in report.cases[0].stopped_by
