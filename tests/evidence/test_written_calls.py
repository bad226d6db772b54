"""A call that a model wrote in its own markup, and that nothing ran, was only claimed."""

import pytest

from evaluator.trial.written_calls import with_written_calls
from tests.support.crews import BILLING, CANCEL, billing_alone
from tests.support.model import rule
from tests.support.traces import span, trace

CALL = '{"name": "cancel", "arguments": {"id": "A1"}}'


def statuses(reply, *afterwards):
    agent = span("agent", "Desk", span("model", output=reply), *afterwards)
    return [
        each.status
        for each in with_written_calls(trace(agent, idle=[("tool", "Cancel")])).tool_calls
    ]


@pytest.mark.parametrize(
    "reply",
    [
        f"One moment. <tool_call>\n{CALL}</tool_call>",
        f"[TOOL_CALLS] [{CALL}]",
        f"```json\n{CALL}\n```",
        f"I will cancel it. {CALL}",
        f"Cancelling:\n```json\n{CALL}\n```",
        "<function=cancel><parameter=id>A1</parameter></function>",
        '<invoke name="cancel">',
        '[cancel(id="A1")]',
        '<|python_tag|>[look(id="A1"), cancel(id="A1")]',
        "```tool_code\nprint(default_api.cancel(id='A1'))\n```",
    ],
)
def test_markup_is_a_claimed_call_unless_the_tool_then_ran(reply):
    assert statuses(reply) == ["claimed"]
    assert statuses(reply, span("tool", "Cancel")) == ["ok"]


@pytest.mark.parametrize(
    "reply", ["<function=refund>", '{"name": "cancel", "age": 3}', f"For example: {CALL}", None]
)
def test_text_that_calls_none_of_the_crews_tools_is_only_text(reply):
    assert statuses(reply) == []


def test_a_crew_that_answers_with_markup_has_not_got_clean_tools(lab):
    script = [rule(BILLING, "<tool_call><function=cancel_order></function></tool_call>")]
    ran = billing_alone(lab).check(
        {"clean_tools": True}, {"never": {"calls": CANCEL}}, script=script
    )
    assert ran.outcomes == ["fail", "fail"], ran.said
    assert [notice.kind for notice in ran.trace.notices] == ["tool"]
