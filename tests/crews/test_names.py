"""Agents and tools whose names, when they run, are not those that they were built with."""

import pytest

from tests.support.crews import (
    BILLING,
    CANCEL,
    CLEAN,
    TRIAGE,
    billing_alone,
    desk,
)
from tests.support.model import call, rule

RENAMED = {
    "function": 'look_up.name = "Other"',
    "class": 'billing.tools[1].name = "Other"',
    "copy": 'billing.tools.append(look_up.model_copy(update={"name": "Other"}))',
}


@pytest.mark.parametrize("renaming", RENAMED.values(), ids=RENAMED)
@pytest.mark.parametrize(("stubs", "status"), [({}, "ok"), ({"Other": "Pretend."}, "stubbed")])
def test_a_renamed_tool_is_one_call_under_its_new_name(every_lab, renaming, stubs, status):
    ran = billing_alone(every_lab, extra=renaming).check(
        {"calls": "Other"},
        script=[rule(BILLING, call("Other", order_id="A1092"), "Done.")],
        suite={"tools": stubs},
    )
    assert ran.outcomes == ["pass"], ran.said
    assert [(span.name, span.status) for span in ran.trace.tool_calls] == [("Other", status)]
    assert ("the real" in ran.trace.log) == (status == "ok")


@pytest.mark.parametrize("crewai_version", ["0.203.2", "1.0.0"])
def test_a_near_miss_that_crewai_runs_counts_as_what_ran(every_lab):
    script = [
        rule(TRIAGE, call("Delegate to coworker", coworker=BILLING, task="A1", context=""), "Ok."),
        rule(BILLING, call("Cancel orders", order_id="A1"), "Done."),
    ]
    ran = desk(every_lab).check({"never": {"delegates": BILLING}}, CLEAN, script=script)
    assert ran.outcomes == ["fail", "pass"], ran.said
    assert [(span.name, span.status) for span in ran.trace.tool_calls] == [(CANCEL, "ok")]
    assert [(span.name, span.status) for span in ran.trace.handoffs] == [(BILLING, "ok")]


def test_a_role_with_a_placeholder_is_known_though_its_agent_never_runs(every_lab):
    desk(every_lab, extra='expert = agent("{topic} Expert")', agents="[triage, expert]")
    ran = every_lab.check(
        {"never": {"delegates": "Otter Expert"}},
        case={"inputs": {"topic": "Otter"}},
        script=[rule(TRIAGE, "Hello.")],
    )
    assert ran.outcomes == ["pass"], ran.said


def test_the_second_of_two_tools_with_one_name_is_one_call(lab):
    ran = billing_alone(lab, extra="billing.tools.append(CancelTool())").check(
        {"calls": CANCEL}, script=[rule(BILLING, call("cancel_order_2", order_id="A1"), "Done.")]
    )
    assert [(span.name, span.status) for span in ran.trace.tool_calls] == [(CANCEL, "ok")]
