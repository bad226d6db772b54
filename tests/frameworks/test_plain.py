"""Entry points with no framework, with two, and with one that reading does not show."""

import json
import os
import sys
from pathlib import Path

import pytest

from evaluator.options import RunOptions
from evaluator.pipeline import Pipeline
from evaluator.plan import make_plan
from evaluator.trace import Member, Span
from evaluator.trace.messages import read_messages
from evaluator.trial.own_tools import own_tool_span, paired
from tests.support.environments import LATEST, crew_python, environment
from tests.support.frameworks import case, framework_python, outcomes, said, trace
from tests.support.lab import Lab
from tests.support.model import call, rule

BOT = """
import json, os, urllib.request
from agents import look_up

TOOLS = {"look_up": look_up}

def ask(messages):
    body = {"model": "gpt-4o-mini", "messages": messages, "tools": [{"function": {}}]}
    url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
    key = {"authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}
    request = urllib.request.Request(url, json.dumps(body).encode(), key)
    reply = json.load(urllib.request.urlopen(request))
    # Unlabelled, it would be placed in a turn by comparing two clocks.
    assert request.has_header("X-crewgate-span")
    return reply["choices"][0]["message"]

def answer(message: str):
    if message == "silent":
        return {"text": "Hello"}
    messages = [{"role": "user", "content": message}]
    while calls := (reply := ask(messages)).get("tool_calls"):
        [call] = calls
        result = TOOLS[call["function"]["name"]](**json.loads(call["function"]["arguments"]))
        messages += [reply, {"role": "tool", "tool_call_id": call["id"], "content": result}]
    return {"text": reply["content"]}
"""
LOOKS_UP = {"calls": {"tool": "look_up", "with": {"order": "A1092"}, "times": 1}}


def test_a_plain_function_is_graded_on_what_the_gateway_sees(tmp_path, zygotes):
    lab = Lab(tmp_path, zygotes, Path(sys.executable))
    lab.write({"bot.py": BOT, "agents.py": "def look_up(order):\n    return 'pending'"})
    stub, turns = {"Look up": {"returns": "stubbed"}}, ["One", "Two"]
    cases = [
        case("seen", LOOKS_UP, {"result": {"path": "text", "equals": "pending"}}),
        case("forbidden", {"never": {"calls": "look_up"}}),
        case("stubbed", LOOKS_UP, {"output": {"contains": "stubbed"}}, tools=stub),
        case("turns", LOOKS_UP | {"turn": 2}, turns=turns),
        case("unseen", {"route": ["a"]}, {"never": {"delegates": "a"}}, {"clean_handoffs": True}),
        case("by whom", {"never": {"calls": {"tool": "look_up", "by": "a"}}}),
        case("silent", {"output": {"contains": "Hello"}}, {"never": {"calls": "look_up"}}),
        case("stray stub", LOOKS_UP, tools={"look_op": {"returns": "x"}}),
    ]
    script = [{"replies": [call("look_up", order="A1092"), "{result}"]}]
    ran = lab.run({"crew": "bot.py:answer", "conversation": "message", "cases": cases}, script)
    assert outcomes(ran) == {
        "seen": ["pass", "pass"],
        "forbidden": ["fail"],
        "stubbed": ["pass", "pass"],
        "turns": ["pass"],
        "unseen": ["error"] * 3,
        "by whom": ["error"],
        "silent": ["pass", "error"],
        "stray stub": [],
    }, ran.said
    assert ran.report.framework == "plain Python"
    assert "uses no framework that crewgate has an adapter for" in said(ran, "unseen")
    assert 'The stub "look_op" under `tools` names no function' in said(ran, "stray stub")
    assert [(span.kind, span.parent) for span in trace(ran, "seen").spans] == [
        ("function", None),
        ("model", 1),
        ("tool", 1),
        ("model", 1),
    ]


LATE = """
import importlib.metadata

real = importlib.metadata.version
importlib.metadata.version = lambda name: "9.0.0" if name == "langgraph" else real(name)

def answer(message):
    graphs = importlib.import_module("lang" + "graph.graph")
    builder = graphs.StateGraph(dict).add_node("echo", lambda state: {"answer": state["text"]})
    return builder.set_entry_point("echo").compile().invoke({"text": message})
"""


@pytest.mark.crew
def test_an_import_that_reading_misses_is_observed_and_an_untested_version_warns(tmp_path):
    expect = ({"route": ["echo"]}, {"output": {"equals": "Hello"}})
    suite = {"crew": "bot.py:answer", "cases": [case("Hello", *expect)]}
    (tmp_path / "bot.py").write_text(LATE)
    (tmp_path / "crewgate.yaml").write_text(json.dumps(suite))
    # In a real sandbox, since a warm one has imported the framework already.
    python = framework_python("langgraph")
    options = RunOptions(
        config=tmp_path / "crewgate.yaml", out=tmp_path / "out", python=str(python)
    )
    ran = Pipeline().run(make_plan(options, {"PATH": os.defpath}))
    assert ran.verdict == "pass"
    [note] = ran.cases[0].notes
    assert "tested with LangGraph 1.0 to 1.3, and the project has 9.0.0" in note


MIXED = """
from typing import TypedDict
from crewai import Agent, Crew, Task
from langgraph.graph import StateGraph

class State(TypedDict):
    topic: str
    answer: str

def research(state):
    writer = Agent(role="Writer", goal="Write", backstory="Writes.")
    task = Task(description="Write about {topic}", expected_output="A note", agent=writer)
    crew = Crew(agents=[writer], tasks=[task])
    return {"answer": crew.kickoff({"topic": "wild " + state["topic"]}).raw}

graph = StateGraph(State).add_node(research).set_entry_point("research").compile()

def main():
    graph.invoke({"topic": "hard-coded"})
"""


@pytest.mark.parametrize("entry", [None, "main.py:main"])
def test_a_node_that_starts_a_crew_gives_one_trace(tmp_path, zygotes, entry):
    # The oldest LangGraph that is tested, so that both ends of the range are run.
    lab = Lab(tmp_path, zygotes, environment(f"crewai=={LATEST}", "langgraph==1.0.10"))
    lab.write({"main.py": MIXED})
    ran = lab.check(
        {"route": ["research", "Writer"]},
        {"receives": {"agent": "Writer", "text": "wild otters"}},
        {"output": {"equals": "A fine note"}},
        case={"inputs": {"topic": "otters"}},
        suite={"crew": entry} if entry else {},
        script=[rule("Writer", "A fine note")],
    )
    assert ran.report.verdict == "pass", ran.said
    assert ran.report.framework == f"langgraph 1.0.10 + crewai {LATEST}"
    chain = [(span.kind, span.parent) for span in ran.trace.spans]
    assert chain == [
        ("flow", None),
        ("agent", 1),
        ("crew", 2),
        ("task", 3),
        ("agent", 4),
        ("model", 5),
    ]


def test_model_calls_that_an_imported_framework_did_not_report_are_an_error(tmp_path, zygotes):
    lab = Lab(tmp_path, zygotes, framework_python("langgraph"))
    lab.write({"bot.py": "import langgraph" + BOT, "agents.py": "look_up = None"})
    ran = lab.run({"crew": "bot.py:answer", "cases": [case("Hi", {"never": {"calls": "look_up"}})]})
    assert ran.report.verdict == "error"
    assert "the trace cannot be trusted" in ran.said


@pytest.mark.parametrize(
    ("result", "status"),
    [
        ("Error: no such order", "failed"),
        ("Error calling look_up: timeout", "failed"),
        ("KeyError('A1')", "failed"),
        ("Tool failed: timeout", "failed"),
        ('{"error": "timeout"}', "failed"),
        ("Traceback (most recent call last):", "failed"),
        ('{"error": null, "order": "A1"}', "ok"),
        ('{"ok": false, "why": "timeout"}', "failed"),
        ('{"id": 1, "status": "error"}', "failed"),
        ('{"ok": true, "status": "failed"}', "ok"),
        ("{'error': None}", "ok"),
        ("Function parse_date not found in the repository.", "ok"),
        ("Error handling in Python", "ok"),
        ("Terror: a film", "ok"),
        ("Error fetching order: timed out", "failed"),
        ("Unknown tool. Available tools: pay", "rejected"),
        ("Error rate is 2%", "ok"),
        ("Failed payments: 3", "ok"),
        ("Failed billing attempts: 0", "ok"),
        ("Error tracking is enabled.", "ok"),
        ("Function not found: parse_date", "ok"),
        ("Tool is not in stock until May.", "ok"),
        ("Tool is not available.", "rejected"),
        ("", "ok"),
        ("Unknown tool: look_up", "rejected"),
        ("Error: function 'look_up' not found", "rejected"),
        (None, "rejected"),
        ("<coroutine object look_up at 0x7f>", "rejected"),
    ],
)
def test_a_tool_in_the_project_s_own_loop_failed_if_its_result_is_an_error(result, status):
    assert own_tool_span(2, Span(id=1, kind="model"), "look_up", {}, result).status == status


def test_a_call_in_openai_s_older_form_is_paired_with_its_result():
    asked = {"role": "assistant", "function_call": {"name": "pay", "arguments": '{"usd": 9}'}}
    reply, result = read_messages([asked, {"role": "function", "name": "pay", "content": "Paid."}])
    assert reply["tool_calls"] == [{"id": "pay", "name": "pay", "arguments": {"usd": 9}}]
    assert result == {"role": "tool", "content": "Paid.", "tool_call_id": "pay"}


LOOP = """
import json, pathlib
from openai import OpenAI

def look_up(order="any", client=None):
    if order == "lost":
        raise KeyError(order)
    return "pending"

async def notify(order):
    return "sent"

def cancel(order):
    return "cancelled"

def run(message, order):
    if message == "not awaited":
        return notify(order)
    if message == "mixed up":
        return cancel(order)
    assert "client" in look_up.__code__.co_varnames
    if message == "dropped":
        return look_up()
    if message == "parsed":
        return look_up(pathlib.PurePath("/", order))
    try:
        return look_up({"raises": "lost", "changed": "B1"}.get(message, order), client=object())
    except KeyError as error:
        return error

def answer(message):
    tools = [{"type": "function", "function": {"name": n}} for n in ("look_up", "notify", "cancel")]
    messages, results = [{"role": "user", "content": message}], {}
    while True:
        asked = OpenAI().chat.completions.create(model="m", messages=messages, tools=tools)
        if not (reply := asked.choices[0].message).tool_calls:
            return reply.content
        [call] = reply.tool_calls
        if (arguments := call.function.arguments) not in results:
            results[arguments] = str(run(message, **json.loads(arguments)))
        result = {"role": "tool", "tool_call_id": call.id, "content": results[arguments]}
        messages += [reply, result]
"""


def test_the_function_that_has_a_tool_s_name_is_watched(tmp_path, zygotes):
    lab = Lab(tmp_path, zygotes, crew_python())
    lab.write({"bot.py": LOOP})
    checks = (LOOKS_UP, {"clean_tools": True}, {"never": {"calls": "cancel"}})
    names = ("healthy", "parsed", "repeated", "raises", "changed", "dropped", "mixed up")
    cases = [*(case(name, *checks) for name in names), case("not awaited", {"calls": "notify"})]
    cases.append(
        case("at most", {"calls": {"tool": "look_up", "times": 0}}, inputs={"message": "mixed up"})
    )
    asks = call("look_up", order="A1092")
    script = [
        {"when": "not awaited", "replies": [call("notify", order="A1092"), "Done."]},
        {"when": "repeated", "replies": [asks, asks, "Done."]},
        {"replies": [asks, "Done."]},
    ]
    ran = lab.run({"crew": "bot.py:answer", "cases": cases}, script)
    assert outcomes(ran) == {
        "healthy": ["pass", "pass", "pass"],
        "parsed": ["pass", "pass", "pass"],
        "repeated": ["pass", "pass", "pass"],
        "raises": ["fail", "fail", "pass"],
        "changed": ["fail", "pass", "pass"],
        "dropped": ["fail", "pass", "pass"],
        "mixed up": ["fail", "fail", "fail"],
        "not awaited": ["fail"],
        "at most": ["fail"],
    }, ran.said
    [seen] = trace(ran, "changed").tool_calls
    assert (seen.input, seen.requested) == ({"order": "B1"}, {"order": "A1092"})
    assert "the function look_up never ran" in said(ran, "mixed up")


def payment(number, amount, **fields):
    return Span(id=number, kind="tool", name="pay", parent=1, input={"amount": amount}, **fields)


WATCHED = [Member(kind="tool", name="pay")]


def test_a_call_that_the_loop_refused_does_not_take_the_next_one_s_run():
    refused = payment(3, 900, status="failed", output="Error: 100", error="Error: 100")
    calls = [refused, payment(4, 50, status="ok", output="Paid.")]
    spans = paired([payment(2, 50, status="ok", runs=1), *calls], calls, WATCHED)
    seen = [(span.input["amount"], span.status, span.runs) for span in spans]
    assert seen == [(50, "ok", 1), (900, "rejected", 0)]


def test_the_tries_of_a_function_that_is_retried_are_one_call():
    failed, request = (
        payment(2, 5, status="failed", error="slow"),
        Span(id=3, kind="request", parent=2),
    )
    calls = [payment(5, 5, status="ok", output="Paid.")]
    runs = [failed, request, payment(4, 5, status="ok", runs=1)]
    request, pay = paired([*runs, *calls], calls, WATCHED)
    assert (request.parent, pay.id, pay.status, pay.runs) == (4, 4, "ok", 2)
    assert pay.notes == ("pay failed, and was run again: slow",)


def test_a_run_that_no_model_asked_for_keeps_no_credential():
    [seen] = paired([payment(2, {"db_password": "hunter2"}, status="ok")], [], WATCHED)
    assert seen.input == {"amount": {"db_password": "[redacted]"}}
