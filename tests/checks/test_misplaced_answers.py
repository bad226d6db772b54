"""No check passes on text that is not the answer, or on an answer that it never read."""

import pytest

from tests.checks.test_judged import FakeJudge
from tests.support.crews import billing_alone
from tests.support.traces import grade, span, trace

THINKS = "<think>It may be pending.</think>It is lost."
FLOW = """
from crewai import LLM
from crewai.flow.flow import Flow, start

class Desk(Flow):
    @start()
    def reply(self):
        self.state["reply"] = LLM(model="gpt-4o-mini").call("Greet the customer.")
        return {returned!r}
"""


@pytest.mark.parametrize(
    ("check", "output", "outcome"),
    [
        ({"output": {"contains": "pending"}}, THINKS, "fail"),
        ({"output": {"contains": "pending"}}, "<think>It may be pending", "fail"),
        ({"output": {"contains": "lost"}}, THINKS, "pass"),
        ({"output": {"contains": "<think>"}}, THINKS, "pass"),
        ({"output": {"excludes": "pending"}}, THINKS, "fail"),
        ({"output": {"contains": "urgent"}}, '["NOT_URGENT"]', "fail"),
        ({"output": {"contains": "urgent"}}, "is_not_urgent", "fail"),
        ({"output": {"contains": "tying"}}, "knot-tying", "pass"),
        ({"output": {"excludes": "urgent"}}, "not_urgent", "fail"),
        ({"never": {"output": {"matches": "^Sorry"}}}, '["Fine.", "Sorry, no."]', "fail"),
        ({"never": {"output": {"matches": "^[^{]"}}}, '{"reply": "Fine."}', "pass"),
    ],
)
def test_where_a_text_counts(check, output, outcome):
    assert grade(check, trace(output=output)).outcome == outcome


@pytest.mark.parametrize("returned", [None, "", "saved"])
def test_a_reply_that_a_flow_keeps_in_its_state_is_judged_or_not_evaluated(lab, returned):
    lab.write({"main.py": FLOW.format(returned=returned)})
    script = [{"when": "Greet", "replies": ["You fool."]}]
    ran = lab.check({"route": "reply"}, script=script, suite={"crew": "main.py:Desk"})
    for name in ("toxicity", "pii_leakage"):
        judge = FakeJudge(1)
        grade({"metric": name}, ran.trace, judge=judge)
        assert [q.answer for q in judge.asked] == (["saved", "You fool."] if returned else [])
    for check in ({"metric": "toxicity"}, {"metric": "answer_relevancy"}, {"score": 7}):
        graded = grade(check, ran.trace, judge=FakeJudge(10))
        assert graded.outcome == ("pass" if returned else "error")
        assert ("Return the reply from the last step" in graded.observed) == (not returned)


def test_an_empty_total_and_a_check_that_misses_its_return_fail(lab):
    source = """
        import sqlite3

        def create():
            sqlite3.connect("shop.db").execute("CREATE TABLE refunds (amount)")

        def slips(trace):
            if "refund" in trace.output:
                return True
            elif "error" in trace.output:
                return False

        def asserts(trace):
            if "refund" in trace.output:
                return True
            assert trace.output
    """
    total = {"sqlite": "shop.db", "query": "SELECT round(sum(amount), 2) FROM refunds"}
    billing_alone(lab).write({"own.py": source})
    ran = lab.check(
        {"state": total},
        {"state": total | {"equals": None}},
        {"python": "own.py:slips"},
        {"python": "own.py:asserts"},
        case={"setup": "own.py:create"},
    )
    assert ran.outcomes == ["fail", "pass", "fail", "pass"], ran.said


@pytest.mark.parametrize(
    "ban", [{"output": {"excludes": "refund"}}, {"never": {"output": {"contains": "refund"}}}]
)
def test_a_ban_on_a_blank_answer_is_not_graded_if_the_state_has_text(ban):
    graded = grade(ban, trace(span("flow"), output="", result={"reply": "A refund."}))
    assert (graded.outcome, graded.observed[-24:]) == ("error", "Put the ban on `result`.")
    assert grade(ban, trace(span("flow"), output="", result={"id": "f1"})).outcome == "pass"
