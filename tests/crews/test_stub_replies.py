"""A stub's reply that can never be used must not leave its case testing the default instead."""

from tests.support.crews import LOOK_UP, LOOKS_UP, billing_alone


def test_a_reply_with_an_argument_that_the_tool_lacks_is_not_evaluated(lab):
    def case(argument):
        reply = {"with": {argument: "A1092"}, "returns": "Lost."}
        return {"name": argument, "tools": {LOOK_UP: {"returns": "Fine.", "replies": [reply]}}}

    suite = {"expect": [{"calls": LOOK_UP}], "cases": [case("order_id"), case("order")]}
    ran = billing_alone(lab).run(suite, [LOOKS_UP])

    assert [each.verdict for each in ran.report.cases] == ["pass", "error"]
    assert 'no argument "order". It has "order_id".' in ran.said
