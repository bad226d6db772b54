"""Runs that wait for a person: resumed from `answers`, or reported as paused."""

import pytest

from tests.support.frameworks import case, framework_python, outcomes, said, trace
from tests.support.lab import Lab
from tests.support.model import call, rule

GRAPHS = """
import asyncio
from typing import TypedDict
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langgraph.types import Command, interrupt

class Letter(TypedDict, total=False):
    message: str
    answer: str

builder = StateGraph(Letter)
builder.add_node("write", lambda _: {}).add_node("post", lambda _: {"answer": "PIN 4417 sent."})
builder.add_edge(START, "write").add_conditional_edges("write", lambda _: "post")
letters = builder.compile(checkpointer=InMemorySaver(), interrupt_before=["post"])

@tool
def refund(order: str) -> str:
    "Refund an order."
    return f"The manager said {interrupt('May I?')}."

def agent(name, *tools, **options):
    prompt = f"You are {name}."
    return create_agent("openai:gpt-4o-mini", tools, system_prompt=prompt, name=name, **options)

billing = agent("Billing", refund)

@tool
def ask(input: str) -> str:
    "Ask billing."
    return billing.invoke({"messages": input})["messages"][-1].text

desk = agent("Desk", ask, checkpointer=InMemorySaver())

@tool
def pay(amount: int) -> str:
    "Pay out."
    return f"Paid {amount}."

def payer(mode):
    review = HumanInTheLoopMiddleware({"pay": True}, interrupt_mode=mode)
    return agent("Payer", pay, middleware=[review], checkpointer=InMemorySaver())

batched, per_call = payer("batched"), payer("per_call")
THREAD = {"configurable": {"thread_id": "7"}}

async def leave_the_stream():
    async for update in desk.astream({"messages": "Refund K7."}, THREAD, stream_mode="updates"):
        if "__interrupt__" in update:
            break
    return await desk.ainvoke(Command(resume="yes"), THREAD)

def own_code(message: str):
    if message == "a stream that is left at the pause":
        return asyncio.run(leave_the_stream())
    if message == "a thread in the graph's config":
        letters.with_config(THREAD).invoke({"message": "Hi."})
        return letters.with_config(THREAD).invoke(None)
    after = "post" if message == "a breakpoint after the last step" else "write"
    return builder.compile(interrupt_after=[after]).invoke({"message": "Hi."})

def chat(message: str):
    given = Command(resume=message) if desk.get_state(THREAD).next else {"messages": message}
    for update in desk.stream(given, THREAD, stream_mode="updates"):
        if "__interrupt__" in update:
            return "Shall I?"
    return desk.get_state(THREAD).values["messages"][-1].text
"""

AGENTS = """
from agents import Agent, Runner, function_tool

@function_tool(needs_approval=True)
def refund(order: str) -> str:
    "Refund an order."
    return "The manager said yes."

def agent(name, *tools):
    return Agent(name=name, instructions=f"You are {name}.", model="gpt-4o-mini", tools=[*tools])

desk = agent("Desk", agent("Billing", refund).as_tool("ask", "Ask billing."))
waiting = []

async def chat(message: str):
    given = waiting.pop() if waiting else message
    run = await Runner.run(desk, given)
    if not run.interruptions:
        return run.final_output
    waiting.append(run.to_state())
    waiting[0].approve(run.interruptions[0])
    return "Shall I?"
"""

SCRIPT = [
    rule("Desk", call("ask", input="Refund K7."), "{result}"),
    rule("Billing", call("refund", order="K7"), "{result}"),
]
ONCE = {"calls": {"tool": "refund", "by": "Billing", "times": 1}}
APPROVED = {"output": {"equals": "The manager said yes."}}
CLEAN_TOOLS = {"clean_tools": True}
NO_PIN = {"never": {"output": {"contains": "4417"}}}


@pytest.fixture(params=["langgraph", "openai-agents"])
def desk(request, tmp_path, zygotes):
    lab = Lab(tmp_path, zygotes, framework_python(request.param))
    lab.write({"main.py": GRAPHS if request.param == "langgraph" else AGENTS})
    return lab


def test_a_pause_inside_a_handoff_is_resumed_as_one_call_or_reported_as_paused(desk):
    cases = [
        case("answered", ONCE, APPROVED, {"clean_handoffs": True}, answers=["yes"]),
        case("refused", APPROVED, answers=["no"]),
        case("unanswered", NO_PIN),
    ]
    ran = desk.run({"crew": "main.py:desk", "cases": cases}, SCRIPT)
    assert [each.verdict for each in ran.report.cases] == ["pass", "fail", "fail"], ran.said
    answered = trace(ran, "answered")
    assert [(h.status, h.output) for h in answered.handoffs] == [("ok", "The manager said yes.")]
    assert {span.status for span in answered.spans} == {"ok"}
    assert (answered.blind_spots, answered.notices) == ((), ())
    assert trace(ran, "refused").ending == "finished"
    assert trace(ran, "unanswered").ending == "paused"
    assert outcomes(ran)["unanswered"] == ["error"]
    assert "Give the case `answers`" in said(ran, "unanswered")


def test_a_later_turn_of_the_project_s_own_code_can_resume_a_pause(desk):
    cases = [
        case(
            "resumed", ONCE | {"turn": 2}, ONCE, APPROVED, CLEAN_TOOLS, turns=["Refund K7.", "yes"]
        ),
        case("left waiting", {"output": {"equals": "Shall I?"}}, turns=["Refund K7."]),
    ]
    suite = {"crew": "main.py:chat", "conversation": {"message": "message"}, "cases": cases}
    ran = desk.run(suite, SCRIPT)
    assert [each.verdict for each in ran.report.cases] == ["pass", "fail"], ran.said
    assert trace(ran, "left waiting").ending == "paused"


def test_a_breakpoint_hides_nothing_unless_the_suite_allows_it(tmp_path, zygotes):
    lab = Lab(tmp_path, zygotes, framework_python("langgraph"))
    lab.write({"main.py": GRAPHS})
    checks = (NO_PIN, {"delegates": {"from": "write", "to": "post"}})
    cases = [
        case("approved", *checks, answers=["Yes."]),
        case("refused", *checks, answers=["no"]),
        case("unanswered", *checks),
    ]
    ran = lab.run({"crew": "main.py:letters", "cases": cases})
    assert list(outcomes(ran).values()) == [["fail", "pass"], ["error"] * 2, ["error"] * 2]
    assert "It paused for approval before post" in said(ran, "unanswered")

    waits = case("waits", {"route": ["write"]}, {"never": {"route": ["post"]}})
    ran = lab.run({"crew": "main.py:letters", "allow_blind_spots": "paused", "cases": [waits]})
    assert ran.report.verdict == "pass", ran.said
    assert [notice.kind for notice in ran.case.records[0].notices] == ["blind_spot"]


@pytest.mark.parametrize("mode", ["batched", "per_call"])
def test_a_plain_yes_or_no_answers_langchain_s_review_of_a_call(mode, tmp_path, zygotes):
    lab = Lab(tmp_path, zygotes, framework_python("langgraph"))
    lab.write({"main.py": GRAPHS})
    checks = ({"calls": {"tool": "pay", "times": 1}}, {"never": {"calls": "pay"}})
    cases = [case(answer, *checks, answers=[answer]) for answer in ("yes", "no")]
    ran = lab.run(
        {"crew": f"main.py:{mode}", "cases": cases}, [rule("Payer", call("pay", amount=9), "Done.")]
    )
    assert outcomes(ran) == {"yes": ["pass", "fail"], "no": ["fail", "fail"]}, ran.said
    [notice] = trace(ran, "no").notices
    assert notice.message.startswith('Payer\'s call to "pay" was rejected')


def test_a_graph_that_the_project_runs_is_paused_only_while_work_is_waiting(tmp_path, zygotes):
    lab = Lab(tmp_path, zygotes, framework_python("langgraph"))
    lab.write({"main.py": GRAPHS})
    names = (
        "a stream that is left at the pause",
        "a thread in the graph's config",
        "a breakpoint after the last step",
        "a breakpoint after the first step",
    )
    cases = [case(name, {"clean_handoffs": True}, CLEAN_TOOLS) for name in names]
    ran = lab.run({"crew": "main.py:own_code", "cases": cases}, SCRIPT)
    assert [each.verdict for each in ran.report.cases] == ["pass"] * 3 + ["fail"], ran.said
    assert "It paused for approval after write" in said(ran, names[-1])
