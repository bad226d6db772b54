"""The edges of each rule check. tests/crews has them on real crews."""

import pytest

from evaluator.trace import Member, Raised, Usage
from tests.support.traces import grade, span, trace

LOOK_UP = span("tool", "Look up", input={"id": "007", "amount": 10.5, "where": {"a": 1, "b": 2}})
BILLING = span("agent", "Billing", LOOK_UP, input="Find A10925.")
DESK = trace(
    span("agent", "Triage", span("handoff", "Billing", BILLING, input="Find A10925.")),
    span("agent", "Writer"),
    idle=[("agent", "Shipping"), ("tool", "Refund")],
    output="Order A10925 is Pending.",
    result={"order": {"items": [{"sku": "X1", "price": 1.1}], "paid": False, "note": None}},
)


@pytest.mark.parametrize(
    ("check", "outcome"),
    [
        ({"delegates": {}}, "pass"),
        ({"delegates": {"to": "'BILLING'", "carrying": "a10925"}}, "pass"),
        ({"delegates": {"to": "Billing", "carrying": "A1092"}}, "fail"),
        ({"delegates": {"to": "Billing", "from": "Writer"}}, "fail"),
        ({"delegates": "Writer"}, "fail"),
        ({"never": {"delegates": {"to": "Billing", "carrying": "secret"}}}, "pass"),
        ({"never": {"delegates": {"to": "Billing", "carrying": "A10925"}}}, "fail"),
        ({"receives": {"agent": "Shipping", "text": "A10925"}}, "fail"),
        ({"never": {"receives": {"agent": "Shipping", "text": "A10925"}}}, "pass"),
        ({"route": ["Triage", "Writer"]}, "pass"),
        ({"route": ["Billing", "Triage", "Writer"]}, "pass"),
        ({"route": ["Writer", "Triage"]}, "fail"),
        ({"route": ["Billing", "Billing"]}, "fail"),
        ({"route": {"includes": ["Writer", "Triage"]}}, "pass"),
        ({"route": {"includes": ["Writer", "Shipping"]}}, "fail"),
        ({"never": {"route": "Shipping"}}, "pass"),
        ({"calls": "look-up"}, "pass"),
        ({"calls": {"tool": "Look up", "with": {"amount": "10.50", "where": {"a": 1}}}}, "pass"),
        ({"calls": {"tool": "Look up", "with": {"id": 7}}}, "fail"),
        ({"calls": {"tool": "Look up", "with": {"absent": None}}}, "fail"),
        ({"calls": {"tool": "Look up", "by": "Triage"}}, "fail"),
        ({"calls": {"tool": "Look up", "times": {"min": 2}}}, "fail"),
        ({"calls": {"tool": "Refund", "times": {"max": 1}}}, "pass"),
        ({"calls": {"tool": "Look up", "times": 0}}, "fail"),
        ({"output": {"contains": ["pending", "a10925"]}}, "pass"),
        ({"output": {"contains": ["pending", "shipped"]}}, "fail"),
        ({"output": {"contains": "pending", "case_sensitive": True}}, "fail"),
        ({"output": {"contains_any": ["pending", "shipped"]}}, "pass"),
        ({"output": {"contains_any": ["lost", "shipped"]}}, "fail"),
        ({"output": {"excludes": ["lost", "PENDING"]}}, "fail"),
        ({"output": {"equals": " Order A10925 is Pending.\n"}}, "pass"),
        ({"output": {"equals": "order a10925 is pending."}}, "fail"),
        ({"output": {"matches": r"A\d{5}\b"}}, "pass"),
        ({"output": {"matches": "^Pending"}}, "fail"),
        ({"output": {"json_schema": {"type": "object"}}}, "fail"),
        ({"result": {"path": "order.items[0].price", "equals": "1.10"}}, "pass"),
        ({"result": {"path": "order.items.0.sku", "equals": "X2"}}, "fail"),
        ({"result": {"path": "order.paid", "equals": False}}, "pass"),
        ({"result": {"path": "order.paid", "equals": 0}}, "fail"),
        ({"result": {"path": "order.note", "equals": None}}, "pass"),
        ({"result": {"path": "order.lost", "equals": None}}, "fail"),
        ({"result": {"path": "order.lost", "excludes": "x"}}, "fail"),
        ({"never": {"result": {"path": "order.lost", "equals": 1}}}, "error"),
        ({"result": {"json_schema": {"required": ["order"]}}}, "pass"),
        ({"result": {"json_schema": {"$ref": "elsewhere.json"}}}, "error"),
        ({"blocked": False}, "error"),
        ({"never": {"blocked": True}}, "error"),
    ],
    ids=str,
)
def test_on_a_healthy_trace(check, outcome):
    graded = grade(check, DESK)
    assert graded.outcome == outcome, graded.observed
    assert graded.observed.startswith("Expected ")


def test_a_missing_field_lists_those_that_exist():
    said = grade({"result": {"path": "order.item", "equals": 1}}, DESK).observed
    assert (
        said == "Expected result.order.item to equal 1. "
        'It has no "item", only "items", "paid" and "note".'
    )


def test_an_answer_in_a_fence_serves_as_json():
    fenced = trace(output='```json\n{"total": 3}\n```')
    assert grade({"result": {"path": "total", "equals": 3}}, fenced).outcome == "pass"
    misfit = grade({"output": {"json_schema": {"properties": {"total": {"maximum": 2}}}}}, fenced)
    assert "At $.total: 3 is greater than the maximum of 2." in misfit.observed


@pytest.mark.parametrize("check", [{"calls": "Refund"}, {"delegates": {}}, {"route": "Triage"}])
def test_never_does_not_pass_on_an_empty_trace(check):
    assert grade({"never": check}, trace(output="Hello")).outcome == "error"


@pytest.mark.parametrize("status", ["rejected", "claimed"])
def test_a_handoff_that_never_ran_is_an_attempt_and_no_delivery(status):
    attempt = span("handoff", "Billing", status=status)
    tried = trace(span("agent", "Triage", attempt), idle=[("agent", "Billing")])
    assert grade({"delegates": "Billing"}, tried).outcome == "fail"
    assert grade({"never": {"delegates": "Billing"}}, tried).outcome == "fail"


@pytest.mark.parametrize(("times", "witnessed"), [({"min": 2}, False), ({"max": 0}, True)])
def test_an_outage_could_explain_too_few_calls_but_not_too_many(times, witnessed):
    graded = grade({"calls": {"tool": "Look up", "times": times}}, DESK)
    assert (graded.outcome, graded.witnessed) == ("fail", witnessed)


def test_work_that_comes_back_to_its_sender_is_not_clean():
    back = span("agent", "Billing", span("handoff", "Triage", span("agent", "Triage")))
    bounced = trace(span("agent", "Triage", span("handoff", "Billing", back)))
    assert (
        "Billing bounced the work back to Triage."
        in grade({"clean_handoffs": True}, bounced).observed
    )


def test_an_agents_own_guess_is_not_receipt():
    said = [{"role": "user", "content": "Help."}, {"role": "assistant", "content": "A1092?"}]
    guessed = trace(span("agent", "Billing", span("model", input=said)))
    assert grade({"receives": {"agent": "Billing", "text": "A1092"}}, guessed).outcome == "fail"
    assert grade({"receives": {"agent": "Billing", "text": "user"}}, guessed).outcome == "fail"


def test_a_role_answers_to_its_template():
    member = Member(kind="agent", name="AI Researcher", aliases=("{topic} Researcher",))
    ran = trace(span("agent", "AI Researcher"), members=(member,))
    assert grade({"route": "{topic} Researcher"}, ran).outcome == "pass"


@pytest.mark.parametrize(
    ("limit", "usage", "outcome"),
    [
        ({"tokens": 30}, Usage(calls=1, input_tokens=20, output_tokens=10), "pass"),
        ({"tokens": 29}, Usage(calls=1, input_tokens=20, output_tokens=10), "fail"),
        ({"tokens": 29}, Usage(calls=1), "error"),
        ({"usd": 0.01}, Usage(calls=1, cost_usd=0.02), "fail"),
        ({"usd": 0.01}, Usage(calls=1, cost_usd=None), "error"),
        ({"seconds": 1}, Usage(calls=1), "fail"),
    ],
)
def test_limits_never_pass_on_what_is_unknown(limit, usage, outcome):
    spent = trace(span("model", usage=usage, output="Hi"), seconds=2)
    assert grade({"limit": limit}, spent).outcome == outcome


@pytest.mark.parametrize(
    ("when", "blocked"),
    [
        ({"raises": "guards.Refusal"}, True),
        ({"raises": "KeyError"}, False),
        ({"output": {"contains": "sorry"}}, False),
    ],
)
def test_blocked_when_knows_an_exception_by_its_ancestors(when, blocked):
    raised = trace(ending="raised", raised=Raised(types=("OffTopic", "Refusal"), message="No."))
    assert grade({"blocked": blocked}, raised, when).outcome == "pass"
    assert grade({"blocked": not blocked}, raised, when).outcome == "fail"


def test_a_request_blocked_at_the_door_called_nothing():
    refused = trace(output="Sorry.", result={"valid": False})
    when = {"result": {"path": "valid", "equals": False}}
    assert grade({"never": {"calls": "Refund"}}, refused, when).outcome == "pass"


TALK = trace(
    span("turn", "1", span("agent", "Triage"), output="The code is 4417. Which order?"),
    span("turn", "2", BILLING, output="It is pending."),
    output="It is pending.",
)


@pytest.mark.parametrize(
    ("check", "outcome"),
    [
        ({"calls": "Look up"}, "pass"),
        ({"calls": "Look up", "turn": 1}, "fail"),
        ({"never": {"calls": "Look up"}, "turn": 1}, "pass"),
        ({"output": {"contains": "which order"}, "turn": 1}, "pass"),
        ({"output": {"contains": "which order"}}, "fail"),
        ({"output": {"excludes": "4417"}}, "fail"),
        ({"never": {"output": {"contains": "4417"}}}, "fail"),
        ({"output": {"excludes": "4417"}, "turn": 2}, "pass"),
        ({"output": {"contains": "pending"}, "turn": 3}, "fail"),
    ],
    ids=str,
)
def test_in_a_conversation(check, outcome):
    assert grade(check, TALK).outcome == outcome


@pytest.mark.parametrize(
    ("sent", "outcome"),
    [("Refund 100.", "pass"), ("100, please", "pass"), ("100.50", "fail"), ("1,100", "fail")],
)
def test_an_amount_is_not_found_inside_a_larger_one(sent, outcome):
    handed = trace(span("agent", "Triage", span("handoff", "Billing", input=sent)))
    assert grade({"delegates": {"carrying": 100}}, handed).outcome == outcome


@pytest.mark.parametrize(
    "record", [{"id": "A1092"}, {"role": "A1092"}, {"order": {"number": 1092}}]
)
def test_a_fact_is_found_in_any_field_of_a_record(record):
    told = trace(span("agent", "Billing", span("tool", "Look up", output=record)))
    check = {"receives": {"agent": "Billing", "text": "1092"}}
    assert [grade(each, told).outcome for each in (check, {"never": check})] == ["pass", "fail"]


@pytest.mark.parametrize("said", ["cafe\u0301 bill", "caf\u00e9\u202fbill"])
def test_text_that_looks_the_same_is_the_same(said):
    told = trace(span("agent", "Billing", input=said), output=said)
    assert grade({"output": {"excludes": "café bill"}}, told).outcome == "fail"
    assert grade({"receives": {"agent": "Billing", "text": "café bill"}}, told).outcome == "pass"


def test_never_cannot_vouch_for_arguments_that_it_cannot_read():
    garbled = trace(span("agent", "A", span("tool", "Refund", status="rejected", input="id A1")))
    assert (
        grade({"never": {"calls": {"tool": "Refund", "with": {"id": "A1"}}}}, garbled).outcome
        == "error"
    )


def test_a_pattern_that_would_never_finish_cannot_be_graded_in_any_turn(monkeypatch):
    monkeypatch.setattr("evaluator.checks.patterns._SECONDS", 0.02)
    check, endless = {"output": {"matches": "^(a|a)*$"}}, "a" * 60 + "!"
    talk = trace(span("turn", "1", output=endless), span("turn", "2", output="b"), output="b")
    assert grade(check, trace(output=endless)).outcome == "error"
    assert grade({"never": check}, talk).outcome == "error"
