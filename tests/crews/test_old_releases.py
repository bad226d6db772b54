"""Tools, guardrails, knowledge and flows on releases of CrewAI that announce few or none of them.

The handoff scenarios run on these releases too, in `test_handoffs.py`.
"""

import pytest

from evaluator.scripted.request import ChatRequest
from tests.support.crews import BILLING, CANCEL, LOOK_UP, LOOKS_UP, PENDING, billing_alone, desk
from tests.support.environments import LEGACY
from tests.support.model import call, rule


@pytest.fixture(params=LEGACY)
def crewai_version(request):
    return request.param


def test_each_fate_of_a_tool_call_is_traced_and_none_escapes_a_ban(every_lab):
    first, failing = call(LOOK_UP, order_id="A1"), call(LOOK_UP, order_id="X")
    replies = [first, call(CANCEL, order_id="A1"), first, failing, call("Refund", amount=9)]
    ran = billing_alone(every_lab, look_up="assert order_id != 'X'").check(
        {"calls": {"tool": LOOK_UP, "with": {"order_id": "A1"}, "times": 1}},
        {"never": {"calls": CANCEL}},
        script=[rule(BILLING, *replies, "Done.")],
        suite={"tools": {CANCEL: "Cancelled."}},
    )
    assert ran.outcomes == ["pass", "fail"], ran.said
    statuses = [span.status for span in ran.trace.tool_calls]
    assert statuses == ["ok", "stubbed", "cached", "failed", "failed", "failed", "rejected"]
    assert "the real cancellation ran" not in ran.trace.log


@pytest.mark.parametrize(
    ("second_try", "blocked", "statuses"),
    [(False, True, ["failed", "failed"]), (True, False, ["failed", "ok"])],
)
def test_a_guardrail_is_traced_once_for_each_try(every_lab, second_try, blocked, statuses):
    guarded = "guardrail=lambda output: (next(tries), 'Checked.'), max_retries=1"
    extra = f"tries = iter([False, {second_try}])\nguarded = task('Help.', billing, {guarded})"
    ran = desk(every_lab, extra=extra, tasks="[guarded]").check({"blocked": blocked})
    assert ran.report.verdict == "pass", ran.said
    assert [span.status for span in ran.trace.find("guardrail")] == statuses


def test_a_guardrail_that_raises_has_not_blocked_anything(every_lab):
    guarded = "task('Help.', billing, guardrail=lambda output: 1 / 0, max_retries=1)"
    ran = desk(every_lab, tasks=f"[{guarded}]").check({"blocked": True})
    assert ran.outcomes == ["error"]
    assert "The guardrail itself broke" in ran.said


OWN_MODEL = """
class Canned(LLM):
    replies = ['Action: Cancel order\\nAction Input: {"order_id": "A1"}', "Final Answer: Done."]

    def call(self, messages, *args, **kwargs):
        return self.replies.pop(0)

billing = agent("Billing Resolver", tools=[CancelTool()], llm=Canned(model="gpt-4o-mini"))
"""


def test_a_users_own_model_class_is_traced(every_lab):
    ran = billing_alone(every_lab, extra=OWN_MODEL).check(
        {"receives": {"agent": BILLING, "text": "is cancelled"}}, {"never": {"calls": CANCEL}}
    )
    assert (ran.outcomes, len(ran.trace.model_calls)) == (["pass", "fail"], 2), ran.said


OWN_LOOP = """
class Direct(Agent):
    def execute_task(self, task, context=None, tools=None):
        return self.llm.call(task.description)

billing = Direct(role="Billing Resolver", goal="Help", backstory="Helps.", tools=[CancelTool()])
"""


def test_a_ban_does_not_pass_on_an_agent_that_the_release_cannot_show(every_lab):
    ran = billing_alone(every_lab, extra=OWN_LOOP).check({"never": {"calls": CANCEL}})
    assert ran.case.verdict == "error", ran.said


# These releases keep only the results that are far from the query, and the scripted model's
# embeddings are all the same.
KNOWLEDGE = """
from crewai.knowledge.source.string_knowledge_source import StringKnowledgeSource
from crewai.knowledge.storage.knowledge_storage import KnowledgeStorage

search = KnowledgeStorage.search
KnowledgeStorage.search = lambda self, query, *_, **__: search(self, query, score_threshold=-1)
fact = StringKnowledgeSource(content="Refunds take a week.")
"""


def test_a_knowledge_search_is_traced_for_its_agent(every_lab):
    # 0.134 searches the crew's knowledge only for an agent that has some of its own.
    reader = f"billing = agent({BILLING!r}, knowledge_sources=[fact])"
    billing_alone(every_lab, extra=KNOWLEDGE + reader)
    ran = every_lab.check({"receives": {"agent": BILLING, "text": "Refunds take a week"}})
    assert ran.outcomes == ["pass"], ran.said
    [search] = ran.trace.find("retrieval")
    assert (search.agent, "Refunds take a week" in search.output) == (BILLING, True)


FLOW = """
from crewai.flow.flow import Flow, listen, start
from pydantic import BaseModel
from crew import crew

class Order(BaseModel):
    number: str = ""

class Desk(Flow[Order]):
    @start()
    def read(self):
        return self.state.number

    @listen(read)
    def answer(self, number):
        return f"{number}: {crew.kickoff().raw}"

def main():
    return Desk().kickoff(inputs={"number": "the launcher's own"})
"""


def test_a_flow_gets_the_cases_inputs_and_its_steps_are_traced(every_lab):
    billing_alone(every_lab).write({"main.py": FLOW})
    ran = every_lab.check(
        PENDING,
        {"output": {"contains": "B7: "}},
        script=[LOOKS_UP],
        case={"inputs": {"number": "B7"}},
        suite={"crew": "main.py:main"},
    )
    assert ran.outcomes == ["pass", "pass"], ran.said
    [flow] = ran.trace.find("flow")
    read, answer = ran.trace.children(flow)
    assert (read.name, [span.kind for span in ran.trace.children(answer)]) == ("read", ["crew"])
    assert {span.status for span in ran.trace.spans} == {"ok"}


def test_a_step_that_raises_fails_the_trial_even_where_the_flow_carries_on(every_lab):
    billing_alone(every_lab).write({"main.py": FLOW.replace("crew.kickoff().raw", "1 / 0")})
    ran = every_lab.check(
        {"output": {"contains": "B7"}},
        case={"inputs": {"number": "B7"}},
        suite={"crew": "main.py:main"},
    )
    assert (ran.case.verdict, "division by zero" in ran.said) == ("fail", True), ran.said


def test_a_script_does_not_count_a_tools_result_as_one_of_its_own_replies():
    """Releases from 0.114 to 0.126 send each result twice, both times as the assistant."""
    asks = f"Action: {LOOK_UP}\nAction Input: {{}}\nObservation: "
    said = ["Pending.", f"{asks}Pending.", "", asks]
    messages = [{"role": "assistant", "content": text} for text in said]
    assert ChatRequest({"messages": messages}).turn == 2
