"""Claims that only a prompt or an input meets, and bans on a list that was typed as one text."""

import pytest

from tests.support.traces import grade, span, trace

ASKED = "Refund order A1092"
RESULTS = [
    [{"raw": "Sorry.", "tasks_output": [{"description": ASKED, "raw": "Sorry.", "agent": "Desk"}]}],
    {"messages": [{"type": "human", "content": ASKED}, {"type": "ai", "content": "Sorry."}]},
    {"messages": [{"source": "user", "content": ASKED}, {"source": "Desk", "content": "Sorry."}]},
    [{"input": ASKED, "new_items": [], "final_output": "Sorry."}],
    {"question": ASKED, "reply": "Sorry."},
]


@pytest.mark.parametrize("result", RESULTS)
def test_what_the_crew_was_told_meets_no_claim_on_its_result(result):
    seen = trace(span("flow", "F"), inputs={"question": ASKED}, result=result)
    for test in ("contains", "contains_any", "matches"):
        assert "only in a prompt or an input" in grade({"result": {test: "A1092"}}, seen).observed
        assert grade({"result": {test: "Sorry"}}, seen).outcome == "pass"


def test_a_path_may_still_name_an_input_or_a_prompt():
    seen = trace(span("flow", "F"), inputs={"question": ASKED}, result=RESULTS[1] | RESULTS[4])
    for path in ("question", "messages[0]"):
        assert grade({"result": {"path": path, "contains": "A1092"}}, seen).outcome == "pass"


@pytest.mark.parametrize(
    "ban", [{"output": {"excludes": "refund"}}, {"never": {"output": {"contains": "refund"}}}]
)
def test_a_ban_does_not_pass_on_a_blank_answer_when_the_reply_is_in_the_state(ban):
    assert grade(ban, trace(output="", result={"reply": "A refund."})).outcome == "error"
    assert grade(ban, trace(output="", result={"messages": []})).outcome == "pass"


def bans_on(text):
    return [
        {"output": {"excludes": text}},
        {"never": {"receives": {"agent": "Billing", "text": text}}},
        {"never": {"delegates": {"carrying": text}}},
        {"never": {"calls": {"tool": "Act", "with": {"what": text}}}},
    ]


@pytest.mark.parametrize(
    ("text", "is_a_list"),
    [
        ("refund; done", True),
        ("store credit;refund", True),
        ("refund / voucher", True),
        ("refund | voucher", True),
        ("refund OR voucher", True),
        ("refund, voucher", True),
        ("store credit, refund, gift card", True),
        ("voucher; credit", False),
        ("sorry, refund", False),
        ("Yes, refund", False),
        ("refund/voucher", False),
    ],
)
def test_a_ban_on_a_list_in_one_text_is_stale_when_an_item_appears(text, is_a_list):
    billing = span(
        "agent", "Billing", span("tool", "Act", input={"what": "refund"}), input="refund"
    )
    handed = span("handoff", "Billing", billing, input="refund")
    seen = trace(span("agent", "Desk", handed), output="refund")
    grades = [grade(ban, seen) for ban in bans_on(text)]
    assert {(g.outcome, g.stale) for g in grades} == {("fail" if is_a_list else "pass", is_a_list)}
