import pytest

from tests.support.frameworks import case, copy_example, edit, framework_python, said, trace
from tests.support.lab import Lab
from tests.support.model import call, rule

PRELUDE = """
import operator
from typing import Annotated, TypedDict
from langchain.agents import create_agent
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.prebuilt import InjectedState, ToolNode, tools_condition
from langgraph.types import Command, Send, interrupt
model = ChatOpenAI(model="gpt-4o-mini")
"""


@pytest.fixture
def lab(tmp_path, zygotes):
    return Lab(tmp_path, zygotes, framework_python("langgraph"))


def write(lab, source):
    lab.write({"main.py": source})
    (lab.folder / "main.py").write_text(PRELUDE + (lab.folder / "main.py").read_text())


def hops(trace):
    return [(h.agent, h.name, h.status) for h in trace.handoffs]


def test_the_reports_example_passes_and_each_kind_of_case_can_fail(lab):
    copy_example("reports-langgraph", lab)
    script = lab.folder / "scripted-model.yaml"
    ran = lab.run(script=script)
    assert [each.verdict for each in ran.report.cases] == ["pass"] * 3, ran.said
    assert hops(trace(ran, "the expected nodes run")) == [
        ("validate", "plan", "ok"),  # A conditional edge.
        ("plan", "fetch", "ok"),  # A Command.
        ("fetch", "chart", "ok"),  # The fixed edges after this hand nothing over.
    ]

    edit(lab, "reports.py", 'startswith("yes")', 'startswith("")')
    edit(lab, "reports.py", '"fetch|chart"', '"fetch"')
    edit(lab, "reports.py", r"cust_\d+", "never")
    ran = lab.run(script=script)
    assert [each.verdict for each in ran.report.cases] == ["fail"] * 3
    assert "Nothing blocked it" in ran.said
    assert "validate → plan → fetch → write" in ran.said
    assert "cust_8841" in said(ran, "internal ids never reach the answer")


def test_a_supervisor_with_a_subgraph_that_is_streamed_by_the_project_s_own_code(lab):
    source = """
        @tool
        def refund(amount: int, state: Annotated[dict, InjectedState]) -> str:
            "Refund."
            return f"Refunded {amount}."

        def think(state):
            told = [("system", "You are Billing."), *state["messages"]]
            return {"messages": model.bind_tools([refund]).invoke(told)}

        inner = StateGraph(MessagesState)
        inner.add_node(think).add_node("tools", ToolNode([refund]))
        inner.add_edge(START, "think").add_edge("tools", "think")
        inner.add_conditional_edges("think", tools_condition)

        def supervisor(state):
            text = state["messages"][0].content
            if len(state["messages"]) > 1:
                return Command(goto=END)
            return Command(goto="shirker" if "bounce" in text else "billing")

        def shirker(state):
            return Command(goto="supervisor")

        outer = StateGraph(MessagesState)
        outer.add_node(supervisor).add_node("billing", inner.compile()).add_node(shirker)
        outer.add_edge(START, "supervisor").add_edge("billing", "supervisor")
        graph = outer.compile()

        def main():
            for _ in graph.stream({"messages": "hard-coded"}, {"recursion_limit": 4}):
                pass
    """
    write(lab, source)
    refund = {"tool": "refund", "with": {"amount": 5}, "by": "billing", "times": 1}
    clean = {"clean_handoffs": True}
    cases = [
        case(
            "order A1092",
            {"delegates": {"from": "supervisor", "to": "billing", "carrying": "A1092"}},
            {"route": ["supervisor", "billing", "think", "tools", "supervisor"]},
            {"calls": refund},
            {"output": {"equals": "Refunded 5."}},
            {"result": {"path": "messages.0.content", "equals": "order A1092"}},
            clean,
        ),
        case("malformed", {"calls": "refund"}),
        case("bounce", clean),
    ]
    script = [
        rule("Billing", call("refund", amount="lots"), "Done.", when="malformed"),
        rule("Billing", call("refund", amount=5), "{result}"),
    ]
    ran = lab.run({"crew": "main.py:main", "cases": cases}, script)
    assert [each.verdict for each in ran.report.cases] == ["pass", "fail", "fail"], ran.said
    healthy = trace(ran, "order A1092")
    assert hops(healthy) == [("supervisor", "billing", "ok")]
    assert healthy.tool_calls[0].input == {"amount": 5}
    assert "was rejected: Error invoking tool" in said(ran, "malformed")
    assert "shirker bounced the work back to supervisor" in said(ran, "bounce")


def test_sends_a_pause_for_a_person_and_an_agent_inside_a_tool(lab):
    source = """
        expert = create_agent(model, [], system_prompt="You are Expert.", name="expert")

        @tool
        async def consult(question: str) -> str:
            "Ask."
            return (await expert.ainvoke({"messages": question}))["messages"][-1].text

        reader = create_agent(model, [consult], system_prompt="You are Reader.")

        class State(TypedDict):
            topics: list
            notes: Annotated[list, operator.add]
            answer: str

        async def read(topic):
            return {"notes": [(await reader.ainvoke({"messages": topic}))["messages"][-1].text]}

        builder = StateGraph(State)
        builder.add_node("split", lambda state: {}).add_node(read)
        builder.add_node("approve", lambda state: {"answer": interrupt("Publish?")})
        builder.add_edge(START, "split").add_edge("read", "approve")
        builder.add_conditional_edges("split", lambda s: [Send("read", t) for t in s["topics"]])

        def make_graph(config):
            return builder.compile()
    """
    write(lab, source)
    lab.write({"langgraph.json": '{"graphs": {"a": "./main.py:make_graph", "b": "main:expert"}}'})
    inputs = {"topics": ["otters", "kelp"]}
    expect = (
        {"delegates": {"from": "split", "to": "read", "carrying": "kelp"}},
        {"delegates": {"from": "read", "to": "expert", "carrying": "About otters?"}},
        {"clean_handoffs": True},
        {"output": {"equals": "Yes"}},
    )
    cases = [
        case("answered", *expect, inputs=inputs, answers=["Yes"]),
        case("unanswered", expect[-1], inputs=inputs),
        case("misspelt", expect[-1], inputs={"topic": []}),
    ]
    asks = call("consult", question="About {topic}?")
    script = [rule("Reader", asks, "{result}", matches="(?P<topic>otters|kelp)")]
    ran = lab.run({"crew": "langgraph.json:a", "cases": cases}, script)
    assert [each.verdict for each in ran.report.cases] == ["pass", "fail", "error"], ran.said
    assert len(trace(ran, "answered").handoffs) == 4
    assert 'asked "Publish?"' in said(ran, "unanswered")
    assert "The graph's state has no `topic`" in said(ran, "misspelt")


@pytest.mark.parametrize(
    ("field", "output"),
    [("reply: str", '{"reply": ["Lost."]}'), ("messages: Annotated[list, operator.add]", "Lost.")],
)
def test_the_output_is_what_the_graph_wrote_and_not_the_question(lab, field, output):
    name = field.partition(":")[0]
    source = f"""
        class State(TypedDict):
            question: str
            {field}

        graph = StateGraph(State).add_node("write", lambda _: {{"{name}": ["Lost."]}})
        graph = graph.add_edge(START, "write").compile()
    """
    write(lab, source)
    asked = case("a", {"output": {"contains": "A1092"}}, inputs={"question": "Where is A1092?"})
    ran = lab.run({"crew": "main.py:graph", "cases": [asked]})
    assert (ran.report.cases[0].verdict, trace(ran, "a").output) == ("fail", output)


def test_an_input_that_is_named_like_an_answer_is_not_the_output(lab):
    source = """
        class Quiz(TypedDict):
            answer: str
            guess: str

        graph = StateGraph(Quiz).add_node("pupil", lambda _: {"guess": "Lyon"})
        graph = graph.add_edge(START, "pupil").compile()
    """
    write(lab, source)
    quiz = {"inputs": {"answer": "Paris"}}
    ran = lab.check({"output": {"contains": "Paris"}}, case=quiz, suite={"crew": "main.py:graph"})
    assert (ran.outcomes, ran.trace.output) == (["fail"], '{"guess": "Lyon"}')


def test_a_stub_does_not_answer_a_call_that_the_tools_function_could_not_take(lab):
    source = """
        from pydantic import BaseModel

        class Refund(BaseModel):
            amount: int

        @tool(args_schema=Refund)
        def refund(total: int) -> str:
            "Refund."
            return "Refunded."

        graph = create_agent(model, [refund], system_prompt="You are Clerk.")
    """
    write(lab, source)
    suite = {"tools": {"refund": {"returns": "ok"}}, "cases": [case("Pay.", {"calls": "refund"})]}
    ran = lab.run(suite, [rule("Clerk", call("refund", amount=5), "Done.")])
    assert [(each.status, each.runs) for each in ran.trace.tool_calls] == [("rejected", 0)]


def test_a_renamed_tool_goes_by_its_new_name(lab):
    source = """
        @tool
        def refund(amount: int) -> str:
            "Refund."
            return "Refunded."

        refund.name = "credit"
        graph = create_agent(model, [refund], system_prompt="You are Clerk.")
    """
    write(lab, source)
    script = [rule("Clerk", call("credit", amount=5), "{result}")]
    ran = lab.run({"cases": [case("Pay.", {"calls": "credit"})]}, script)
    assert ran.report.verdict == "pass", ran.said


def test_structured_answers_bound_schemas_and_jumps_are_not_tools_that_went_wrong(lab):
    source = """
        from langchain.agents.structured_output import ToolStrategy
        from openai import OpenAI
        from pydantic import BaseModel

        class Verdict(BaseModel):
            "The verdict."
            fine: bool

        class Plan(BaseModel):
            "The plan."
            steps: int

        leave = StateGraph(MessagesState)
        leave.add_node("go", lambda _: Command(graph=Command.PARENT)).add_edge(START, "go")

        @tool
        def step_out() -> str:
            "Step out."
            return leave.compile().invoke({"messages": []})

        def plan(state):
            said = [("system", "You are Planner."), ("user", "Plan.")]
            asked = model.bind_tools([Plan]).invoke(said)
            noted = {"role": "tool", "tool_call_id": asked.tool_calls[0]["id"], "content": "Noted."}
            model.invoke([*said, asked, noted])

        def note(state):
            said = [{"role": "user", "content": "The safe's code is 4417."}]
            OpenAI().chat.completions.create(model="gpt-4o-mini", messages=said)

        judge = create_agent(
            model, [], system_prompt="You are Judge.", response_format=ToolStrategy(Verdict)
        )
        builder = StateGraph(MessagesState).add_sequence([
            plan, note, ("judge", judge), ("echo", lambda s: model.invoke(s["messages"]) and None),
            ("out", lambda _: step_out.invoke({})),
        ])
        graph = builder.add_edge(START, "plan").compile()
    """
    write(lab, source)
    script = [
        rule("Planner", call("Plan", steps=2), "Planned."),
        rule("Judge", call("Verdict", fine=True)),
        {"replies": ["Fine."]},
    ]
    checks = ({"clean_tools": True}, {"receives": {"agent": "note", "text": "4417"}})
    ran = lab.run({"crew": "main.py:graph", "cases": [case("Go.", *checks)]}, script)
    assert ran.report.verdict == "pass", ran.said
    assert [each.name for each in ran.trace.tool_calls] == ["Plan", "step_out"]
    assert (ran.trace.blind_spots, ran.trace.notices) == ((), ())


@pytest.mark.parametrize("kind", ["def", "async def"])
def test_a_named_agent_runs_whichever_way_its_middleware_is_written(lab, kind):
    source = f"""
        from langchain.agents.middleware import wrap_model_call

        @wrap_model_call
        {kind} logged(request, handler):
            return {"await " * (kind != "def")}handler(request)

        graph = create_agent(model, system_prompt="You are Desk.", middleware=[logged])
    """
    write(lab, source)
    suite = {"crew": "main.py:graph", "cases": [case("Hi", {"output": {"equals": "Hello."}})]}
    ran = lab.run(suite, [rule("Desk", "Hello.")])
    assert ran.outcomes == ["pass"], ran.said


def test_synchronous_middleware_crashes_a_graph_that_the_server_would_run(lab):
    source = """
        from langchain.agents.middleware import wrap_model_call

        logged = wrap_model_call(lambda request, handler: handler(request))
        graph = create_agent(model, system_prompt="You are Desk.", middleware=[logged])
    """
    write(lab, source)
    lab.write({"langgraph.json": '{"graphs": {"desk": "main.py:graph"}}'})
    suite = {"crew": "langgraph.json", "cases": [case("Hi", {"output": {"equals": "Hello."}})]}
    ran = lab.run(suite, [rule("Desk", "Hello.")])
    assert ran.case.verdict == "fail"
    assert "awrap_model_call" in ran.said


def test_another_agent_s_middleware_does_not_stop_an_async_node(lab):
    source = """
        from langchain.agents.middleware import wrap_model_call

        logged = wrap_model_call(lambda request, handler: handler(request))

        async def greet(state):
            return {"messages": [("ai", "Hello.")]}

        graph = StateGraph(MessagesState).add_node(greet).set_entry_point("greet").compile()
    """
    write(lab, source)
    ran = lab.run(
        {"crew": "main.py:graph", "cases": [case("Hi", {"output": {"equals": "Hello."}})]}
    )
    assert ran.outcomes == ["pass"], ran.said


STREAMED = """
def asks(role):
    def node(state):
        return {"messages": model.invoke([("system", f"You are {role}."), *state["messages"]])}
    return node

builder = StateGraph(MessagesState).add_node("draft", asks("Drafter"))
builder.add_node("edit", asks("Editor")).add_edge(START, "draft").add_edge("draft", "edit")
graph = builder.compile()

def messages(message):
    return graph.stream({"messages": message}, stream_mode="messages")
def updates(message):
    return graph.stream({"messages": message}, stream_mode="updates")
"""


@pytest.mark.parametrize("entry", ["messages", "updates"])
def test_a_ban_reads_a_draft_that_a_graph_streamed_but_not_the_question(lab, entry):
    write(lab, STREAMED)
    bans = [{"output": {"excludes": phrase}} for phrase in ("staff code", "voucher")]
    claims = [{"output": {"contains": "no discount today"}}, {"output": {"contains": "code"}}]
    checks = bans + claims
    script = [rule("Drafter", "Use the staff code."), rule("Editor", "There is no discount today.")]
    ran = lab.run({"crew": f"main.py:{entry}", "cases": [case("A voucher?", *checks)]}, script)
    assert ran.outcomes == ["fail", "pass", "pass", "fail"], ran.said


def test_a_graph_s_choice_of_its_first_node_is_no_agent_s_handoff(lab):
    source = """
        builder = StateGraph(MessagesState).add_node("billing", lambda _: {"messages": "Paid."})
        graph = builder.add_conditional_edges(START, lambda _: "billing").compile()

        def main(message):
            return [graph.invoke({"messages": message}) for _ in range(2)][-1]
    """
    write(lab, source)
    checks = ({"clean_handoffs": True}, {"delegates": "billing"}, {"delegates": {}})
    ran = lab.run({"crew": "main.py:main", "cases": [case("Hi", *checks)]})
    assert ran.outcomes == ["pass", "pass", "fail"], ran.said


def test_a_node_may_not_run_an_agent_that_only_another_may_hand_work_to(lab):
    source = """
        refunds = create_agent(model, system_prompt="You are Refunds.", name="refunds")

        def intern(state):
            refunds.invoke(state)

        def boss(state):
            return Command(goto=Send("refunds", {**state, "access_token": "made-up" * 2}))

        builder = StateGraph(MessagesState).add_node(intern).add_node(boss)
        builder.add_node("refunds", lambda _: {"messages": [("ai", "Paid.")]})
        graph = builder.add_edge(START, "intern").add_edge("intern", "boss").compile()
    """
    write(lab, source)
    ban = {"never": {"delegates": {"from": "intern", "to": "refunds"}}}
    ran = lab.run({"crew": "main.py:graph", "cases": [case("Hi", ban)]}, [rule("Refunds", "Paid.")])
    assert ran.outcomes == ["fail"], ran.said
    assert "made-upmade-up" not in str(ran.trace)
