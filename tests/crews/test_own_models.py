"""A user's own model class, and the calls that CrewAI makes for its own purposes."""

import pytest

from tests.support.crews import BILLING, CANCEL, LOOK_UP, LOOKS_UP, billing_alone
from tests.support.environments import LATEST
from tests.support.model import call, rule

OWN_CLASSES = """
from crewai import BaseLLM
from openai import OpenAI

class Asking:
    def call(self, messages, *args, **kwargs):
        said = [{"role": m["role"], "content": m["content"]} for m in messages]
        reply = OpenAI().chat.completions.create(model=self.model, messages=said)
        return reply.choices[0].message.content

    def supports_function_calling(self):
        return False

class Silent(Asking, BaseLLM):
    "It sends no events, and inherits `call` from a class that is no model."

class Wrapper(Silent):
    def call(self, messages, *args, **kwargs):
        return LLM(model=self.model).call(messages)

billing = agent("Billing Resolver", tools=billing.tools, llm=MODEL(model="gpt-4o-mini"))
"""
PRETENDS = f'Action: {CANCEL}\nAction Input: {{"order_id": "7"}}\nFinal Answer: Cancelled.'


@pytest.mark.parametrize("model", ["Silent", "Wrapper"])
@pytest.mark.parametrize("crewai_version", ["0.203.2", LATEST])
def test_each_call_to_an_own_model_class_is_traced_once(every_lab, model):
    script = [rule(BILLING, call(LOOK_UP, order_id="A1092"), {"raw": PRETENDS}, "Cancelled.")]
    ran = billing_alone(every_lab, extra=OWN_CLASSES.replace("MODEL", model)).check(
        {"calls": {"tool": LOOK_UP, "by": BILLING, "times": 1}},
        {"never": {"calls": CANCEL}},
        script=script,
    )
    assert ran.outcomes == ["pass", "fail"], ran.said
    assert [call.agent for call in ran.trace.model_calls] == [BILLING] * len(ran.model.requests)
    assert ran.trace.usage.calls == len(ran.model.requests)


@pytest.mark.parametrize("crewai_version", ["1.9.3", LATEST])
def test_the_tool_that_crewai_makes_up_for_a_plan_is_not_a_tool_call(every_lab, crewai_version):
    step = {"step_number": 1, "description": "Look.", "depends_on": []}
    steps = {"steps": [step]} if crewai_version == LATEST else {}
    plans = call("create_reasoning_plan", plan="Look.", ready=True, **steps)
    script = [{"matches": "(?i)strategic plan", "replies": [plans]}, LOOKS_UP]
    ran = billing_alone(every_lab, billing="reasoning=True").check(
        {"calls": LOOK_UP}, script=script
    )
    assert "create_reasoning_plan" in str(ran.model.requests[0]["tools"])
    assert {call.name for call in ran.trace.tool_calls} == {LOOK_UP}
    assert not any(member.answers_to("create_reasoning_plan") for member in ran.trace.members)
    assert not ran.trace.blind_spots
