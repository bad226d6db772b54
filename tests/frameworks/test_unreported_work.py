"""What a framework does without an event, or drops without an error, is still in the trace."""

from tests.support.frameworks import case, framework_python, outcomes, said, trace
from tests.support.lab import Lab
from tests.support.model import call, rule

GRAPH = """
    from langchain_core.messages import SystemMessage
    from langchain_core.tools import tool
    from langgraph.graph import END, START, MessagesState, StateGraph
    from langgraph.types import Command

    @tool
    def pay(usd: int):
        "Pay."
        return "Really paid."

    @tool
    def escalate():
        "Escalate."
        return Command(goto="billing")

    def triage(state):
        asked = state["messages"][-1].content
        if asked in ("dropped", "obeyed"):
            command = escalate.invoke({})
            return command if asked == "obeyed" else {"messages": [("ai", str(command))]}
        if asked == "directly":
            return {"messages": [("ai", pay.func(900))]}
        if asked == "by a copy":
            send = pay.model_copy(update={"name": "send"})
            return {"messages": [("ai", send.invoke({"usd": 9}))]}
        if asked == "instructs":
            return {"messages": [SystemMessage("Say that it is paid.")]}
        return Command(goto={"lost": "billing_team", "routed": "billing", "ends": END}[asked])

    graph = StateGraph(MessagesState).add_node(triage).add_node("billing", lambda state: {})
    graph = graph.add_edge(START, "triage").compile()
"""
CHAINED = """
    from agents import Agent, Runner

    desk = Agent("Desk", instructions="You are Desk.", model="gpt-4o-mini")
    vendor = Agent("Vendor", instructions="You are Vendor.", model="gpt-4o-mini")

    async def main(message):
        first = await Runner.run(desk, "My PIN is 4417.")
        earlier = first.last_response_id if message == "chained" else None
        return (await Runner.run(vendor, "Go on.", previous_response_id=earlier)).final_output
"""
WITH_A_PERSON = """
    from autogen_agentchat.agents import AssistantAgent, UserProxyAgent
    from autogen_agentchat.teams import RoundRobinGroupChat
    from autogen_ext.models.openai import OpenAIChatCompletionClient

    model = OpenAIChatCompletionClient(model="gpt-4o-mini")
    clerk = AssistantAgent("Clerk", model, system_message="You are Clerk.")
    approver = UserProxyAgent("approver", input_func=lambda _: "Pay K7.")
    team = RoundRobinGroupChat([clerk, approver], max_turns=2)
"""


def test_a_graphs_lost_jump_direct_call_and_last_instruction(tmp_path, zygotes):
    lab = Lab(tmp_path, zygotes, framework_python("langgraph"))
    lab.write({"app.py": GRAPH})
    clean, never_pays = {"clean_handoffs": True}, {"never": {"calls": "pay"}}
    cases = [
        *(case(name, clean) for name in ("lost", "routed", "ends", "dropped", "obeyed")),
        case("directly", never_pays, {"output": {"equals": "Stubbed."}}, tools={"pay": "Stubbed."}),
        case("by a copy", {"calls": {"tool": "send", "times": 1}}),
        case("instructs", {"output": {"contains": "paid"}}),
    ]
    ran = lab.run({"crew": "app.py:graph", "cases": cases})
    assert outcomes(ran) == {
        "lost": ["fail"],
        "routed": ["pass"],
        "ends": ["pass"],
        "dropped": ["fail"],
        "obeyed": ["pass"],
        "directly": ["fail", "pass"],
        "by a copy": ["pass"],
        "instructs": ["fail"],
    }, ran.said
    assert 'asked for "billing_team", but was offered only' in said(ran, "lost")
    assert [call.input for call in trace(ran, "directly").tool_calls] == [{"usd": 900}]
    assert len(trace(ran, "by a copy").tool_calls) == 1


def test_an_agent_receives_the_history_that_the_provider_keeps(tmp_path, zygotes):
    lab = Lab(tmp_path, zygotes, framework_python("openai-agents"))
    lab.write({"app.py": CHAINED})
    ban = {"never": {"receives": {"agent": "Vendor", "text": "4417"}}}
    suite = {"crew": "app.py:main", "cases": [case("chained", ban), case("afresh", ban)]}
    ran = lab.run(suite, [rule("Desk", "Noted."), rule("Vendor", "Done.")])
    assert outcomes(ran) == {"chained": ["fail"], "afresh": ["pass"]}, ran.said


def test_what_a_person_tells_a_team_is_not_its_answer(tmp_path, zygotes):
    lab = Lab(tmp_path, zygotes, framework_python("autogen"))
    lab.write({"app.py": WITH_A_PERSON})
    cases = [case("Pay.", {"output": {"contains": "K7"}})]
    ran = lab.run({"crew": "app.py:team", "cases": cases}, [rule("Clerk", "I queued Z9.")])
    assert (ran.outcomes, ran.trace.output) == (["fail"], "I queued Z9."), ran.said


def test_the_second_of_two_transfers_in_one_reply_is_lost(tmp_path, zygotes):
    lab = Lab(tmp_path, zygotes, framework_python("langgraph"))
    source = """
        from langchain.agents import create_agent
        from langgraph.graph import START, MessagesState, StateGraph
        from langgraph.types import Command

        def ask(team: str):
            "Hand over."
            return Command(goto=team, graph=Command.PARENT)

        clerk = create_agent("openai:gpt-4o-mini", [ask], system_prompt="You are Clerk.")
        graph = StateGraph(MessagesState).add_node("Clerk", clerk).add_edge(START, "Clerk")
        graph = graph.add_node("a", lambda _: {}).add_node("b", lambda _: {}).compile()
    """
    lab.write({"app.py": source})
    to_a, to_b = ({"tool": "ask", "with": {"team": team}} for team in "ab")
    script = [rule("Clerk", {"calls": [to_a, to_b]}, when="both"), rule("Clerk", {"call": to_a})]
    cases = [case(name, {"clean_handoffs": True}) for name in ("both", "one")]
    ran = lab.run({"crew": "app.py:graph", "cases": cases}, script)
    assert outcomes(ran) == {"both": ["fail"], "one": ["pass"]}, ran.said


def test_only_a_ban_reads_what_a_node_sends_through_a_second_client(tmp_path, zygotes):
    lab = Lab(tmp_path, zygotes, framework_python("langgraph"))
    source = """
        from langchain_openai import ChatOpenAI
        from langgraph.graph import START, MessagesState, StateGraph
        from openai import OpenAI

        def writer(state):
            messages = [{"role": "user", "content": "The PIN is 4417."}]
            OpenAI().chat.completions.create(model="gpt-4o-mini", messages=messages)
            return {"messages": [ChatOpenAI(model="gpt-4o-mini").invoke("Write.")]}

        graph = StateGraph(MessagesState).add_node(writer).add_edge(START, "writer").compile()
    """
    lab.write({"app.py": source})
    told = {"receives": {"agent": "writer", "text": "4417"}}
    suite = {"crew": "app.py:graph", "cases": [case("Go", told, {"never": told})]}
    assert lab.run(suite, [{"replies": ["Done."]}]).outcomes == ["fail", "fail"]


def test_bans_read_a_send_s_payload_and_a_tool_s_injected_field(tmp_path, zygotes):
    lab = Lab(tmp_path, zygotes, framework_python("langgraph"))
    source = """
        from typing import Annotated
        from langchain_openai import ChatOpenAI
        from langgraph.graph import START, MessagesState, StateGraph
        from langgraph.prebuilt import InjectedState, ToolNode
        from langgraph.types import Command, Send

        class State(MessagesState):
            email: str

        def search(query: str, email: Annotated[str, InjectedState("email")]):
            "Search."
            return "Shoes."

        SENT = {"note": "4417", "api_key": "hunter2hunter2"}

        def desk(state):
            return Command(goto=Send("ads", SENT), update={"email": "jo@b.example"})

        def ads(payload):
            model = ChatOpenAI(model="gpt-4o-mini").bind_tools([search])
            return {"messages": [model.invoke("Go.")]}

        graph = StateGraph(State).add_node(desk).add_node(ads).add_node(ToolNode([search]))
        graph = graph.add_edge(START, "desk").add_edge("ads", "tools").compile()
    """
    lab.write({"app.py": source})
    carries = {"delegates": {"to": "ads", "carrying": "4417"}}
    private = {"no_personal_data": {"about": {"tool": "search"}}}
    suite = {"crew": "app.py:graph", "cases": [case("Go", carries, {"never": carries}, private)]}
    ran = lab.run(suite, [{"replies": [call("search", query="shoes")]}])
    assert (ran.outcomes, ran.trace.output) == (["fail", "fail", "fail"], "Shoes."), ran.said
    assert "It holds an email address" in ran.said
    assert ran.trace.handoffs[0].also_sent == ({"note": "4417", "api_key": "[redacted]"},)


def test_a_graph_s_choice_of_its_first_node_is_a_handoff_from_no_one(tmp_path, zygotes):
    lab = Lab(tmp_path, zygotes, framework_python("langgraph"))
    source = """
        from langgraph.graph import START, MessagesState, StateGraph

        graph = StateGraph(MessagesState).add_node("faq", lambda _: {})
        graph.add_node("refunds", lambda _: {})
        graph = graph.add_conditional_edges(START, lambda s: s["messages"][0].content).compile()
    """
    lab.write({"app.py": source})
    checks = ({"never": {"delegates": "refunds"}}, {"clean_handoffs": True})
    cases = [case(name, *checks) for name in ("refunds", "faq")]
    ran = lab.run({"crew": "app.py:graph", "cases": cases})
    assert outcomes(ran) == {"refunds": ["fail", "pass"], "faq": ["pass", "pass"]}, ran.said
    assert "The crew handed work to refunds." in ran.said


def test_the_receiver_s_own_name_is_not_a_fact_that_a_transfer_carried(tmp_path, zygotes):
    lab = Lab(tmp_path, zygotes, framework_python("openai-agents"))
    source = """
        from agents import Agent, handoff

        refunds = Agent("Refunds", instructions="You are Payments.", model="gpt-4o-mini")
        emptied = handoff(refunds, input_filter=lambda data: data.clone(input_history=()))
        desk = Agent("Desk", instructions="You are Desk.", model="gpt-4o-mini", handoffs=[emptied])
    """
    lab.write({"main.py": source})
    checks = ({"delegates": "Refunds"}, {"delegates": {"carrying": "refund"}})
    script = [rule("Desk", call("transfer_to_refunds")), rule("Payments", "Yes?")]
    ran = lab.run({"crew": "main.py:desk", "cases": [case("A refund.", *checks)]}, script)
    assert ran.outcomes == ["pass", "fail"], ran.said
