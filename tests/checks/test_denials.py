"""A claim is not met by a text that only denies it."""

import pytest

from tests.support.traces import grade, span, trace


def said(text):
    return trace(span("agent", "Desk"), output=text, result={"note": text})


@pytest.mark.parametrize(
    ("phrase", "answer"),
    [
        ("approved", "Your refund is not approved."),
        ("Approved", "Status: **NOT** APPROVED"),
        ("cancelled", "It hasn\u2019t yet been cancelled."),
        ("cancelled", "It could not be cancelled, so it was not cancelled."),
        ("refunded", "It cannot be refunded."),
        ("sent", "The parcel was never sent."),
        ("eligible", "**Eligible for a refund:** No\nReason: it is late."),
        ("approved", "| Approved | false |"),
        ("approved", "Result:\n| Order | Approved |\n|---|---|\n| A1 | No |\n| B2 | No |"),
        ("in stock", "Neither size is currently in stock."),
        ("issued", "No refund was issued."),
        ("in stock", "That is no longer in stock."),
    ],
)
def test_a_denied_phrase_meets_no_claim_and_still_breaks_a_ban(phrase, answer):
    claims = (
        {"output": {"contains": phrase}},
        {"output": {"contains_any": [phrase, "voucher"]}},
        {"result": {"path": "note", "contains": phrase}},
    )
    for claim in claims:
        graded = grade(claim, said(answer))
        assert graded.outcome == "fail"
        assert f'"{phrase}" is only denied. If that is meant, add the denial. It' in graded.observed
    assert grade({"output": {"excludes": phrase}}, said(answer)).outcome == "fail"


@pytest.mark.parametrize(
    ("test", "answer"),
    [
        ({"contains": "not approved"}, "It is not approved."),
        ({"contains": "approved"}, "B2 is not approved, but A1 is approved."),
        ({"contains": "refund"}, "I cannot refund it, and we don't refund gifts."),
        ({"contains": "refund"}, "This is not a refund."),
        ({"contains": "cancel"}, "It could not be cancelled."),
        ({"contains": "approved"}, "Approved: no further steps."),
        ({"contains": "legal advice"}, "This is not legal advice."),
        ({"contains": ["A1092", "Alice"]}, "Is A1092 refundable? No.\n| Alice | No |"),
        ({"contains": "approved"}, "| Order | Approved |\n|---|---|\n| A1 | No |\n| B2 | Yes |"),
        ({"contains": "approved"}, "It is not only approved, but paid."),
        ({"contains": "tied"}, "The knot tied well."),
        ({"contains_any": ["approved", "sorry"]}, "Sorry, it is not approved."),
    ],
)
def test_a_phrase_that_is_asserted_or_names_the_topic_meets_a_claim(test, answer):
    assert grade({"output": test}, said(answer)).outcome == "pass"


def test_a_refusal_may_be_recognised_by_what_it_denies():
    when = {"output": {"contains": "able to help"}}
    refused = said("I am not able to help.")
    outcomes = [grade({"blocked": each}, refused, when).outcome for each in (True, False)]
    assert outcomes == ["pass", "fail"]
