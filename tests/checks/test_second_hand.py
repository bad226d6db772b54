"""Checks on text and calls that come round again, or that were changed on their way."""

import pytest

from tests.support.traces import grade, span, trace

RECEIVES = {"receives": {"agent": "Desk", "text": "A-1042"}}


def model(prompt, reply="Fine.", role="user"):
    return span("model", input=[{"role": role, "content": prompt}], output=reply)


def desk(*inside):
    return span("agent", "Desk", *inside)


GUESSES, RECALLS = desk(model("Go.", "A-1042?")), desk(model("Memory: A-1042 matters."))
FINDS = span("tool", "Find", output="A-1042")


@pytest.mark.parametrize(
    ("spans", "outcome"),
    [
        ([desk(model("See A-1042.", "A-1042 it is."))], "pass"),
        ([GUESSES, RECALLS], "fail"),
        ([GUESSES, span("agent", "Desk", output="A-1042"), RECALLS], "fail"),
        ([GUESSES, span("agent", "Other", output="A-1042"), RECALLS], "pass"),
        ([GUESSES, RECALLS, span("agent", "Other", output="A-1042")], "fail"),
        ([GUESSES, span("task", "T", RECALLS, input={"description": "See A-1042."})], "pass"),
        ([GUESSES, desk(FINDS, model("Found A-1042.", role="assistant"))], "pass"),
        ([desk(FINDS, model("Use {docs}."))], "fail"),
        ([span("agent", "Desk", model("See [id]."), input="See A-1042.")], "fail"),
        ([span("agent", "Desk", input="See A-1042.")], "pass"),
    ],
)
def test_an_agents_guess_is_received_only_once_it_has_another_source(spans, outcome):
    assert grade(RECEIVES, trace(*spans)).outcome == outcome


def test_a_ban_counts_an_assistants_message_unless_the_agent_wrote_it():
    history = desk(model("It is A-1042.", role="assistant"))
    assert grade({"never": RECEIVES}, trace(history)).outcome == "fail"
    assert grade({"never": RECEIVES}, trace(GUESSES, history)).outcome == "pass"


@pytest.mark.parametrize(
    ("amount", "ran", "ban"), [(9, "pass", "fail"), (900, "fail", "fail"), (5, "fail", "pass")]
)
def test_a_ban_sees_the_requested_arguments_and_a_claim_only_those_that_ran(amount, ran, ban):
    capped = trace(desk(span("tool", "Pay", input={"amount": 9}, requested={"amount": 900})))
    calls = {"calls": {"tool": "Pay", "with": {"amount": amount}}}
    assert (grade(calls, capped).outcome, grade({"never": calls}, capped).outcome) == (ran, ban)


@pytest.mark.parametrize(
    ("banned", "outcome"),
    [
        ({"to": "Shipping"}, "fail"),
        ({"carrying": "4417"}, "fail"),
        ({"to": "Billing", "carrying": "4417"}, "pass"),
    ],
)
def test_a_ban_sees_the_handoff_that_was_asked_for(banned, outcome):
    asked = {"to": "Shipping", "text": "Card 4417"}
    sent = desk(
        span("handoff", "Billing", span("agent", "Billing"), input="A card", requested=asked)
    )
    seen = trace(sent, idle=[("agent", "Shipping")])
    assert grade({"never": {"delegates": banned}}, seen).outcome == outcome


ASKS, CACHED = (span("handoff", "B", input="Find.", status=status) for status in ("ok", "cached"))
REFUSES, ACCEPTS = (span("guardrail", "G", status=status) for status in ("failed", "ok"))


@pytest.mark.parametrize(
    ("inside", "outcome"),
    [
        ([desk(ASKS), REFUSES, desk(ASKS)], "pass"),
        ([desk(ASKS), REFUSES, desk(CACHED)], "pass"),
        ([desk(ASKS), REFUSES, desk(ASKS, CACHED)], "fail"),
        ([desk(ASKS), ACCEPTS, desk(ASKS)], "fail"),
        ([desk(ASKS, ASKS), REFUSES], "fail"),
    ],
)
def test_a_handoff_is_a_repeat_only_within_one_attempt_at_a_task(inside, outcome):
    assert grade({"clean_handoffs": True}, trace(span("task", "T", *inside))).outcome == outcome
