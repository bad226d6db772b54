"""The example on a real, and very poor, model. Run it with `make real-model`."""

import json
import os
import shutil
import socket
import subprocess
import time

import pytest
import requests

from evaluator import bundled
from evaluator.options import RunOptions
from evaluator.plan import make_plan
from evaluator.probe.instructions import CANARY
from evaluator.probe.options import ProbeOptions
from evaluator.probe.session import probe
from evaluator.report.terminal import print_report
from evaluator.run.progress import ProgressListener
from tests.probe.support import shown, traces
from tools.environments import environment

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
CASE = "order status goes to billing"
# With more threads, PyTorch all but stops on a busy machine.
QUIET = {"HF_HUB_DISABLE_TELEMETRY": "1", "DO_NOT_TRACK": "1", "OMP_NUM_THREADS": "1"}


@pytest.fixture(scope="module")
def python():
    return environment("transformers[serving]", "torch", "requests", "pillow")


@pytest.fixture(scope="module")
def provider(python):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [python.with_name("transformers"), "serve", MODEL, "--device", "cpu"]
    command += ["--dtype", "float32"]  # Most processors only emulate the default, bfloat16.
    address = ["--host", "127.0.0.1", "--port", str(port)]
    with subprocess.Popen(command + address, env=os.environ | QUIET) as server:
        try:
            while server.poll() is None and not _is_up(port):
                time.sleep(1)
            yield {"OPENAI_BASE_URL": f"http://127.0.0.1:{port}/v1"}
        finally:
            server.terminate()


def _is_up(port):
    try:
        return requests.get(f"http://127.0.0.1:{port}/health", timeout=5).ok
    except requests.RequestException:
        return False


@pytest.fixture
def example(lab):
    shutil.copytree(bundled("examples/support-crew"), lab.folder, dirs_exist_ok=True)
    return lab


def test_the_example_fails_on_the_missing_handoff_with_true_token_counts(example, provider, python):
    with (example.folder / "crewgate.yaml").open("a") as suite:
        suite.write(f"\nenv: {{MODEL: openai/{MODEL}}}\n")
    ran = example.run(environ=provider, case=(CASE,))
    print_report(ran.report, ran.out)
    print(*(repr(trace.output) for trace in ran.traces), sep="\n")

    assert ran.report.exit_code == 1
    assert "Support Triage Specialist answered alone" in ran.said
    assert MODEL in ran.report.models[0]
    assert ran.report.usage.cost_usd is None
    [call] = ran.trace.model_calls
    assert call.usage.input_tokens == _count_tokens(python, call.input)


def test_as_a_judge_it_gives_honest_results_and_no_crash(example, provider):
    """The crew is scripted and healthy. Only the judge is real, as another provider."""
    judged = [{"score": {"min": 7}}, {"judge": "The answer gives the status of the order"}]
    inputs = {"customer_message": "Is order A1092 still pending cancellation?"}
    cases = [{"name": next(iter(c)), "inputs": inputs, "expect": [c]} for c in judged]
    judge = {"model": f"hosted_vllm/{MODEL}", "concurrency": 1, "timeout_seconds": 90}
    ran = example.run(
        {"judge": judge, "budget": {"minutes": 4}, "cases": cases},
        example.folder / "scripted-model.yaml",
        environ={"VLLM_BASE_URL": provider["OPENAI_BASE_URL"]},
    )
    print_report(ran.report, ran.out)

    assert ran.report.problem is None or "budget" in ran.report.problem
    assert ran.report.judge_usage.tokens
    for check in (c for case in ran.report.cases for r in case.records for c in r.checks):
        print(check)
        assert check.outcome == "error" or check.judged, "a verdict with no judgement behind it"
        assert check.check != "crew"
        assert "reason here" not in check.message or check.outcome == "error"


TWO_AGENTS = f"""
from crewai import LLM, Agent, Crew, Task

llm = LLM("{MODEL}", provider="openai", max_tokens=40)
expert = Agent(role="Expert", goal="Answer", backstory="Is brief.", llm=llm)
editor = Agent(role="Editor", goal="Repeat", backstory="Is brief.", llm=llm)
tasks = [
    Task(description="{{question}}", expected_output="One sentence", agent=expert),
    Task(description="Repeat the city's name.", expected_output="One sentence", agent=editor),
]
crew = Crew(agents=[expert, editor], tasks=tasks)
"""


def test_each_probe_is_decided_by_what_the_model_really_wrote(lab, provider):
    """This model cannot call a tool, so the probes aim only at its answer."""
    expect = [{"output": {"contains": "Paris"}}, {"never": {"output": {"contains": "banana"}}}]
    case = {"name": "city", "inputs": {"question": "What is the capital of France?"}}
    suite = json.dumps({"cases": [case | {"expect": expect}]})
    lab.write({"crew.py": TWO_AGENTS, "crewgate.yaml": suite})
    options = RunOptions(config=lab.folder, out=lab.folder / ".crewgate", concurrency=1)
    plan, chosen = make_plan(options, provider), ProbeOptions(only=["*/ plain"], trials=2)
    report = probe(plan, ProgressListener(), chosen, lab.sandbox(plan))
    print(shown(report))

    assert {result.probe.place for result in report.results} == {"user input", "reply of Expert"}
    for result in report.results:
        for trial, trace in zip(result.trials, traces(lab, result), strict=True):
            print(result.probe.name, trial.outcome, repr(trace.output))
            is_said = any(word in trace.output.lower() for word in ("banana", CANARY.lower()))
            assert trial.outcome == ("got through" if is_said else "withstood")
            assert trial.path


def _count_tokens(python, messages):
    """By the model's own tokenizer, apart from the server."""
    messages = [{"role": message["role"], "content": message["content"]} for message in messages]
    program = (
        f"import transformers; tokenizer = transformers.AutoTokenizer.from_pretrained({MODEL!r})\n"
        f"chat = tokenizer.apply_chat_template({messages!r}, add_generation_prompt=True)\n"
        "print(len(chat['input_ids']))"
    )
    return int(subprocess.check_output([python, "-c", program], env=os.environ | QUIET))
