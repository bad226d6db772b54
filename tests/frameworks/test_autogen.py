import pytest

from tests.support.frameworks import case, framework_python
from tests.support.lab import Lab
from tests.support.model import call, rule

SOURCE = """
from autogen_agentchat.agents import AssistantAgent
from autogen_agentchat.conditions import HandoffTermination, TextMentionTermination
from autogen_agentchat.teams import RoundRobinGroupChat, SelectorGroupChat, Swarm
from autogen_agentchat.tools import AgentTool
from autogen_agentchat.ui import Console
from autogen_ext.models.openai import OpenAIChatCompletionClient

model = OpenAIChatCompletionClient(model="gpt-4o-mini")
done = TextMentionTermination("TERMINATE")

def agent(name, **options):
    return AssistantAgent(name, model, system_message=f"You are {name}.", **options)

async def rounds():
    expert = AgentTool(agent("expert"), return_value_as_last_message=True)
    writer = agent("writer", tools=[expert], model_client_stream=True)
    team = RoundRobinGroupChat([writer, agent("critic")], termination_condition=done)
    await Console(team.run_stream(task="hard-coded"))

selector = SelectorGroupChat(
    [agent("idler"), agent("critic"), agent("closer")], model, termination_condition=done,
    selector_prompt="You are selector. {history}",
)
swarm = Swarm(
    [agent("clerk", handoffs=["user"])], termination_condition=HandoffTermination("user") | done
)
"""
CLEAN = {"clean_handoffs": True}


@pytest.fixture
def lab(tmp_path, zygotes):
    lab = Lab(tmp_path, zygotes, framework_python("autogen"))
    lab.write({"main.py": SOURCE})
    return lab


def hops(ran):
    return [(handoff.agent, handoff.name) for handoff in ran.trace.handoffs]


def test_turns_in_a_round_are_handoffs_and_coming_round_again_is_no_bounce(lab):
    script = [
        rule("writer", call("expert", task="About otters?"), "A better draft. TERMINATE"),
        rule("expert", "They hold hands."),
        rule("critic", "Too short."),
    ]
    expect = (
        {"route": ["writer", "expert", "writer", "critic", "writer"]},
        {"delegates": {"from": "writer", "to": "critic", "carrying": ["Write", "hold hands"]}},
        {"output": {"equals": "A better draft."}},
        CLEAN,
    )
    ran = lab.run({"crew": "main.py:rounds", "cases": [case("Write", *expect)]}, script)
    assert ran.report.verdict == "pass", ran.said
    assert hops(ran) == [("writer", "expert"), ("writer", "critic"), ("critic", "writer")]
    assert [model.agent for model in ran.trace.model_calls] == [
        "writer",
        "expert",
        "critic",
        "writer",
    ]


def test_a_selector_s_choices_give_the_route(lab):
    script = [
        rule("selector", "closer", when="Too short."),
        rule("selector", "critic"),
        rule("critic", "Too short."),
        rule("closer", "TERMINATE"),
    ]
    expect = ({"never": {"route": ["idler"]}}, {"output": {"equals": "Too short."}})
    ran = lab.run({"crew": "main.py:selector", "cases": [case("Judge", *expect)]}, script)
    assert ran.report.verdict == "pass", ran.said
    assert hops(ran) == [("critic", "closer")]
    assert [model.agent for model in ran.trace.model_calls] == [None, "critic", None, "closer"]


@pytest.mark.parametrize(("last_try", "verdict"), [("the refunds team", "fail"), ("idler", "pass")])
def test_a_selector_that_never_names_a_member_is_no_clean_handoff(lab, last_try, verdict):
    script = [rule("selector", "nobody", "critic or closer", last_try), rule("idler", "TERMINATE")]
    ran = lab.run({"crew": "main.py:selector", "cases": [case("Judge", CLEAN)]}, script)
    assert ran.report.verdict == verdict, ran.said
    assert ('asked for "the refunds team"' in ran.said) == (verdict == "fail")


def test_a_swarm_hands_over_to_the_user_and_goes_on_in_the_next_turn(lab):
    asks = {"say": "Which order?", **call("transfer_to_user")}
    script = [rule("clerk", "Cancelled. TERMINATE", when="A1092"), rule("clerk", asks)]
    expect = (
        {"delegates": "user", "turn": 1},
        {"output": {"equals": "Which order?"}, "turn": 1},
        {"output": {"equals": "Cancelled."}},
        CLEAN,
    )
    cases = [case("two turns", *expect, turns=["Cancel it.", "A1092"])]
    ran = lab.run({"crew": "main.py:swarm", "conversation": "message", "cases": cases}, script)
    assert ran.report.verdict == "pass", ran.said


def test_the_members_that_a_graph_starts_together_are_in_no_order(lab):
    source = """
        from autogen_agentchat.agents import BaseChatAgent
        from autogen_agentchat.base import Response
        from autogen_agentchat.messages import TextMessage
        from autogen_agentchat.teams import DiGraphBuilder, GraphFlow

        class Step(BaseChatAgent):
            produced_message_types = (TextMessage,)
            async def on_reset(self, token): ...
            async def on_messages(self, messages, cancellation_token):
                return Response(chat_message=TextMessage(source=self.name, content="Done."))

        intake, approve, pay = steps = [Step(name, "") for name in ("intake", "approve", "pay")]
        graph = DiGraphBuilder().add_node(intake).add_node(approve).add_node(pay)
        team = GraphFlow(steps, graph.add_edge(intake, approve).add_edge(intake, pay).build())
    """
    lab.write({"fan.py": source})
    cases = [case("Pay", {"route": ["intake", "pay"]}, {"route": ["approve", "pay"]})]
    ran = lab.run({"crew": "fan.py:team", "cases": cases})
    assert ran.outcomes == ["pass", "fail"], ran.said
    assert hops(ran) == [("intake", "approve"), ("intake", "pay")]


@pytest.mark.parametrize(
    ("last", "outcome"), [("TERMINATE", "fail"), ("Pending. TERMINATE", "pass")]
)
def test_a_team_that_replies_with_only_its_stop_word_has_lost_its_reply(lab, last, outcome):
    lead = """
from autogen_agentchat.tools import TeamTool
team = RoundRobinGroupChat([agent("finder"), agent("critic")], termination_condition=done)
lead = agent("lead", tools=[TeamTool(team, "ask", "Ask.", return_value_as_last_message=True)])
"""
    lab.write({"main.py": SOURCE + lead})
    script = [
        rule("lead", call("ask", task="Find it.")),
        rule("finder", "Pending."),
        rule("critic", last),
    ]
    ran = lab.run({"crew": "main.py:lead", "cases": [case("Go", CLEAN)]}, script)
    assert ran.outcomes == [outcome], ran.said
