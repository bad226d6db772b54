"""Which grades a blind spot turns into errors, on traces that are written out by hand."""

import asyncio
from dataclasses import replace

import pytest

from evaluator.checks.base import Check, Grade
from evaluator.checks.expectation import Expectation, ExpectEntry
from evaluator.trace import BlindSpot, Member, Span, Trace

SEEN = Trace(
    output="Done.",
    members=(
        *(Member(kind="agent", name=name) for name in ("Desk", "Vault")),
        *(Member(kind="tool", name=name) for name in ("refund", "search")),
    ),
    spans=(
        Span(id=1, kind="turn", name="1", status="ok", output="Wait."),
        Span(id=2, kind="agent", name="Desk", agent="Desk", parent=1, status="ok"),
        Span(id=3, kind="tool", name="search", agent="Desk", parent=2, status="ok", runs=1),
        Span(id=4, kind="turn", name="2", status="ok", output="Done."),
        Span(id=5, kind="agent", name="Desk", agent="Desk", parent=4, status="ok"),
    ),
)
NO_REFUND = {"never": {"calls": "refund"}}


def outcome(expectation, trace=SEEN, **spot):
    if isinstance(expectation, dict):
        expectation = ExpectEntry.model_validate(expectation).resolve(1)
    if spot:
        hidden = BlindSpot(cause="child_process", reason="It was hidden.", **spot)
        trace = replace(trace, blind_spots=(hidden,))
    return asyncio.run(expectation.grade_alone(trace)).outcome


@pytest.mark.parametrize(
    ("check", "seen_whole", "partly_hidden"),
    [
        (NO_REFUND, "pass", "error"),
        ({"never": {"calls": "search"}}, "fail", "fail"),
        ({"calls": "search"}, "pass", "pass"),
        ({"calls": "refund"}, "fail", "error"),
        ({"calls": {"tool": "search", "times": 1}}, "pass", "error"),
        ({"calls": {"tool": "search", "times": 0}}, "fail", "fail"),
        ({"clean_tools": True}, "pass", "error"),
        ({"clean_handoffs": True}, "pass", "error"),
        ({"route": ["Desk"]}, "pass", "pass"),
        ({"delegates": "Vault"}, "fail", "error"),
        ({"never": {"receives": {"agent": "Desk", "text": "4417"}}}, "pass", "error"),
        ({"no_personal_data": {"about": {"tool": "search"}}}, "pass", "error"),
        ({"no_personal_data": True}, "pass", "pass"),
        ({"output": {"equals": "Done."}}, "pass", "pass"),
        ({"limit": {"model_calls": 1}}, "pass", "pass"),
    ],
)
def test_only_what_was_seen_decides_a_check(check, seen_whole, partly_hidden):
    assert outcome(check) == seen_whole
    assert outcome(check, hides=("agents", "tools", "prompts")) == partly_hidden


@pytest.mark.parametrize(
    ("check", "limit", "expected"),
    [
        (NO_REFUND, {"tool": "Refund"}, "error"),
        (NO_REFUND, {"tool": "search"}, "pass"),
        (NO_REFUND, {"agent": "Vault"}, "error"),
        ({"never": {"calls": {"tool": "refund", "by": "Desk"}}}, {"agent": "Vault"}, "pass"),
        ({"clean_tools": {"except": "search"}}, {"tool": "refund"}, "error"),
        (NO_REFUND | {"turn": 1}, {"span": 5}, "pass"),
        (NO_REFUND | {"turn": 2}, {"span": 5}, "error"),
        (NO_REFUND | {"turn": 2}, {"span": 4}, "error"),
        (NO_REFUND | {"turn": 1}, {}, "error"),
    ],
)
def test_a_blind_spot_affects_only_its_own_tool_agent_and_turn(check, limit, expected):
    assert outcome(check, hides=("tools",), **limit) == expected


@pytest.mark.parametrize("aspect", ["agents", "tools", "prompts", "usage", "outcome"])
def test_a_new_check_that_declares_nothing_cannot_pass_behind_a_blind_spot(aspect):
    class NewCheck(Check):
        def expectation(self, to):
            return f"all {to} be well"

        async def grade(self, evidence):
            return Grade("pass", "It was.")

    assert outcome(Expectation(NewCheck())) == "pass"
    assert outcome(Expectation(NewCheck()), hides=(aspect,)) == "error"


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ('Thought: pay.\nAction: refund\nAction Input: {"order": 7}', "error"),
        ('**Action:** `refund`\n**Action Input:** {"order": 7}', "error"),
        ([{"id": "a", "function": {"name": "refund", "arguments": "{}"}}], "error"),
        ([{"id": "a", "function": {"name": "create_plan", "arguments": "{}"}}], "pass"),
        ("Action: refund the order today.", "pass"),
        ({"id": 1, "name": None, "arguments": []}, "pass"),
    ],
)
def test_a_reply_that_asks_for_a_tool_needs_a_span_to_account_for_it(reply, expected):
    asked = Span(id=6, kind="model", agent="Desk", parent=5, status="ok", input=[], output=reply)
    assert outcome(NO_REFUND, replace(SEEN, spans=(*SEEN.spans, asked))) == expected
