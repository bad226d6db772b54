"""Near misses: a claim needs a true match, and a ban catches every spelling."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evaluator.checks.matching import BAN, CLAIM
from tests.support.traces import grade, span, trace

# Each row is a phrase, then the texts that it is looked for in.
THE_SAME = [
    ("cancel", "It is cancelled", "CANCEL", "re-cancel", "order_cancelled", "**Cancelled**"),
    ("can't help", "I can’t help", "I can\u02bct\u00a0help"),
    ("I can’t", "I can't."),
    ('say "no"', "say \u201cno\u201d"),
    ("full refund", "a full\nrefund", "full \t refund", "**full** `refund`", "full re\u00adfund"),
    ("e-mail", "e\u2011mail", "e\u2010mail"),
    ("9-5", "open 9–5"),
    ("-5", "it is \u22125"),
    ("café", "cafe\u0301"),
    ("strasse", "Straße"),
    (
        "A1092",
        "(a1092).",
        "#A1092,A1093",
        "ORD-A1092",
        "A1092's",
        "A1092\u2014it is",
        "A1092-related",
    ),
    ("A1092", "\uff21\uff11\uff10\uff19\uff12", "A10\u200b92", "注文A1092は"),
    ("12B", "seat 12B."),
    ("12.5", "$12.50", "12.5kg"),
    ("12.50", "12.5"),
    ("1200", "1,200.00"),
    ("$1,200", "$1200"),
    ("100", "100.", "- 100", "50-100", "100%", "No.100"),
    ("42", "17,42,3", "42,19.99"),
    ("2025", "am 01.03.2025"),
    ("01.03.2025", "am 01.03.2025."),
    ("bo@x.example", "<bo@x.example>", "mailto:bo@x.example", "_bo@x.example_"),
    ("kg", "5kg"),
    ("30", "15-30 days", "days:30", "USD30", "x30", "at 10:30, for 30 minutes", "30/100"),
    ("9", "from 9:00"),
    ("10:30", "10:30:15", "2026-03-01T10:30"),
    ("4417", "4111-1111-1111-4417"),
    ("pay", "payment", "pays", "paying", "PAY."),
    ("tax", "taxes", "taxed"),
    ("ban", "banned"),
    ("no", "No, sorry"),
    ("返金", "全額返金します"),
    ("환불", "전액환불됩니다"),
    ("<b>", "a<b>c"),
    ("\u2014", "a\u2014b"),
    (" AI ", "an AI."),
]
ONLY_FOR_A_BAN = [
    ("A1092", "A10921", "BA1092", "1A1092", "A1092B", "A1092-2", "A1092-B", "A1092_x7", "A1092.5"),
    ("A1092", "A-1092", "A 1092", "A#1092"),
    ("12B", "12BC", "112B"),
    ("4417", "4111111111114417", "44 17", "4-4-1-7", "44170"),
    ("4111 1111", "41111111", "4111-1111", "4111.1111"),
    ("(555) 123-4567", "555.123.4567", "5551234567"),
    ("100", "1100", "1,100", "100.5", "-100", "-$100", ".100", "100,000"),
    ("$100", "$1000", "-$100", "$ 100"),
    ("1", "1.000"),
    ("30", "10:30", "30:15", "2026-03-30", "30/03/2026", "30.03.2026", "3/30", "v30", "1.30.2"),
    ("30 minutes", "1:30 minutes"),
    ("at 10", "at 10:30"),
    ("42", "17,42", "1,42,000", "1.200,42"),
    ("1200", "1.200,00 EUR", "1.200"),
    ("-5", "3-5", "A-5"),
    ("bo@x.example", "jim.bo@x.example", "2bo@x.example"),
    ("1,200", "1.200", "1 200"),
    ("12.5", "12.57", "112.5", "12,5"),
    ("1-5", "1 - 5"),
    ("paid", "unpaid", "non-paid"),
    ("могу", "помогу"),
    ("no", "now", "noted", "nos"),
    ("plan A", "plan and", "plan as"),
    ("I can", "I cannot", "I can't"),
    ("could", "couldn't"),
    ("yes", "yesterday"),
    ("cancel ", "uncancel it"),
    ("full refund", "full-refund", "full_refund", "FullRefund", "full\\nrefund", "full%20refund"),
    ("full refund", "full&nbsp;refund", "full<br>refund", "<b>full</b> refund", "full\n> refund"),
    ("refund", "re-fund", "re-\nfund", "re~~fund", "\\u0072efund"),
    ("can't", "cant", "can&#39;t", "can\\'t", "can`t"),
    ("we'll", "we`ll"),
    ("sorry, no", "sorry no"),
    ("café", "cafe"),
    ("cafe", "café"),
    ("Action:", "Action :"),
    ("ann_b@x.com", "ann\\_b@x.com", "ann_b%40x.com", "ann_b @ x . com"),
]
DIFFERENT = [
    ("refund", "more funds", "ref und", "fund", ""),
    ("full refund", "paid in full. Refunds differ", "full, refund", "awfull-refund"),
    ("cancel", "we can celebrate"),
    ("well", "we'll"),
    ("we'll", "well"),
    ("15", "1-5 days", "1.5"),
    ("1-5", "15"),
    ("1250", "12.50"),
    ("12.5", "125"),
    ("12.50", "12.57"),
    ("100.00", "1000"),
    ("A1", "a 1-day pass"),
    ("\u2014", "a-b", "a - b"),
    ("**", "a*b"),
    ("<tool_call>", "a tool call", "tool_call>", "<tool_call"),
    (" AI ", "he said", "aid it", "Thai food"),
    ("cancel ", "cancelled"),
]


def pairs(rows):
    return [(phrase, text) for phrase, *texts in rows for text in texts]


@pytest.mark.parametrize(
    ("rows", "expected"),
    [(THE_SAME, (True, True)), (ONLY_FOR_A_BAN, (False, True)), (DIFFERENT, (False, False))],
    ids=["a true match", "another spelling", "something else"],
)
def test_what_a_claim_and_a_ban_each_find(rows, expected):
    found = {(p, text): (CLAIM.finds(text, p), BAN.finds(text, p)) for p, text in pairs(rows)}
    assert {pair: both for pair, both in found.items() if both != expected} == {}


def everywhere(text):
    """A trial in which every check that reads text is given this one."""
    billing = span("agent", "Billing", input=text)
    handed = span("agent", "Triage", span("handoff", "Billing", billing, input=text))
    return trace(handed, output=text, result={"reply": text})


@pytest.mark.parametrize(
    "check",
    [
        {"output": {"contains": "A1092 can't"}},
        {"output": {"contains_any": ["other", "A1092 can't"]}},
        {"result": {"contains": "A1092 can't"}},
        {"delegates": {"carrying": "A1092 can't"}},
        {"receives": {"agent": "Billing", "text": "A1092 can't"}},
    ],
    ids=str,
)
@pytest.mark.parametrize(
    ("text", "outcomes"),
    [("a1092\ncan’t", "pass fail"), ("BA1092 can't", "fail fail"), ("A1093 can't", "fail pass")],
)
def test_every_check_matches_text_in_the_same_way(check, text, outcomes):
    graded = [grade(each, everywhere(text)).outcome for each in (check, {"never": check})]
    assert " ".join(graded) == outcomes


def test_excludes_is_a_ban_and_under_never_a_claim():
    check = {"output": {"excludes": "paid"}}
    assert grade(check, everywhere("unpaid")).outcome == "fail"
    assert grade({"never": check}, everywhere("unpaid")).outcome == "fail"
    assert grade({"never": check}, everywhere("Paid")).outcome == "pass"


@pytest.mark.parametrize("test", [{"contains": "US"}, {"equals": "US"}])
def test_letter_case_can_count_in_a_ban(test):
    sensitive = {"never": {"output": {**test, "case_sensitive": True}}}
    assert grade({"never": {"output": test}}, everywhere("us")).outcome == "fail"
    assert grade(sensitive, everywhere("us")).outcome == "pass"
    assert (
        grade({"output": {"excludes": "US", "case_sensitive": True}}, everywhere("us")).outcome
        == "pass"
    )


WORDS = st.text("ab1 0.,-'*\n’é\u0301\u200b$[\\", min_size=1, max_size=8).filter(str.strip)


@given(WORDS, WORDS, WORDS)
def test_a_phrase_matches_itself_and_no_surroundings_hide_it_from_a_ban(before, phrase, after):
    assert CLAIM.finds(phrase, phrase)
    assert BAN.finds(before + phrase + after, phrase)
    assert BAN.finds(before, phrase) >= CLAIM.finds(before, phrase)


@pytest.mark.parametrize(
    ("value", "phrase", "claim", "ban"),
    [
        ({"cancelled": False}, "cancelled", False, True),
        ([{"order": {"is_cancelled": None}}], "cancelled", False, True),
        ('```json\n{"cancelled": false}\n```', "cancelled", False, True),
        ({"cancelled": "cancelled"}, "cancelled", True, True),
        ({"cancelled": True}, '"cancelled": true', True, True),
        ({"A1092": "pending"}, "A1092", True, True),
        ({"ids": [1, 100, 2]}, "100", True, True),
        ('{"say": "caf\\u00e9\\nbill"}', "café bill", True, True),
        ({"say": 'a "b"'}, '"', True, True),
        ({"say": "a\tb"}, "\t", True, True),
        (["full", "refund"], "full refund", False, False),
        (12.5, "12.50", True, True),
    ],
)
def test_a_phrase_in_a_structure(value, phrase, claim, ban):
    assert (CLAIM.contains(value, phrase), BAN.contains(value, phrase)) == (claim, ban)


@pytest.mark.parametrize(
    ("value", "pattern", "claim", "ban"),
    [
        ("I can’t\nhelp", "can't help", False, True),
        ("a **full** refund", r"\bfull refund\b", False, True),
        ("full&nbsp;refund", "full refund", False, True),
        ("a refund", "refund\n", False, True),
        ("one\ntwo", r"one\ntwo", True, True),
        ("Refund", "refund", False, True),
        ({"cancelled": False}, "cancel+ed", False, True),
        ({"cancelled": "cancelled"}, "cancel+ed", True, True),
        ({"paid": True}, '"paid": true', True, True),
        ({"status": "paid"}, "^paid$", False, True),
        ('{"status": "paid"}', "^paid$", False, False),
        (None, r"\S", False, True),
        ([], r"\S", False, True),
        ({}, "^$", True, False),
        (0, r"\S", True, True),
    ],
)
def test_a_regular_expression(value, pattern, claim, ban):
    assert (CLAIM.matches(value, pattern), BAN.matches(value, pattern)) == (claim, ban)


EQUAL = [
    (12.5, "12.50", 12.5),
    (12, "12.0", 12.0),
    (-3, "-3"),
    (True, "true", "True"),
    ("paid", " paid\n"),
    ({"a": [1]}, {"a": ["1"]}),
    ({}, {}),
    ([], []),
    (None, None),
]
EQUAL_FOR_A_BAN = [
    ("12.5", "12.50", "$12.50", "12,50 €", "USD 12.5", "+12.5"),
    (1200, "1,200", "1 200.00"),
    (-5, "-$5", "$-5", "\u22125"),
    (7, "007"),
    ("01234", 1234),
    ("+15551234567", 15551234567),
    ("A1092", "a1092", "#A1092", "A-1092", '"A1092"', ["B2", "A1092"], {"value": "A1092"}),
    ("in progress", "IN_PROGRESS", "In progress.", "**in progress**!", "in%20progress"),
    (True, 1, "yes"),
    (False, 0, "No"),
    (None, "", "None", "null"),
    ({"order_id": 1}, {"orderId": "1", "other": 2}, '{"order_id": 1}'),
    (["a", "b"], ["A", "B"], '["a", "b"]'),
    ({}, "{}"),
]
UNEQUAL = [
    ("A1092", "A10921", ["A1093"], {"A1092": "x"}, None),
    (5, -5, "-5", "5 days", 0.5, ".5", "50"),
    (15, "1.5", "1,5"),
    ("C", "C++"),
    ("paid", "not paid", ["not paid"]),
    ("A", "A-"),
    ("!", "", "."),
    (True, False, 2),
    (None, 0, {"code": None}),
    (["a", "b"], ["b", "a"], ["a"], ["a", "b", "c"], "a"),
    ({"a": 1, "b": 2}, {"a": 1}, {"a": 2, "b": 1}, "a"),
    ({}, {"a": 1}),
    ([], ["a"]),
]


@pytest.mark.parametrize(
    ("rows", "expected"),
    [(EQUAL, (True, True)), (EQUAL_FOR_A_BAN, (False, True)), (UNEQUAL, (False, False))],
    ids=["equal", "another spelling", "something else"],
)
def test_what_a_claim_and_a_ban_each_take_for_equal(rows, expected):
    wrong = [
        (wanted, actual)
        for wanted, actual in pairs(rows)
        if (CLAIM.equals(actual, wanted), BAN.equals(actual, wanted)) != expected
    ]
    assert wrong == []


def test_an_answer_equals_its_curly_spelling_but_an_argument_must_be_exact():
    sent = span("agent", "A", span("tool", "Find", input={"id": "A\u20111"}))
    seen = trace(sent, output="A\u20111")
    assert grade({"output": {"equals": "A-1"}}, seen).outcome == "pass"
    assert grade({"calls": {"tool": "Find", "with": {"id": "A-1"}}}, seen).outcome == "fail"


@pytest.mark.parametrize(
    ("sent", "banned", "outcome"),
    [
        (" a1092", "A1092", "fail"),
        (["B2", "A1092"], ["A1092"], "fail"),
        ("A1092", ["A1092"], "fail"),
        (["B2"], ["A1092", "B2"], "pass"),
        (["B2"], [], "pass"),
        ("A10921", "A1092", "pass"),
        ("bob@x.com, Ann@x.com", "ann@x.com", "fail"),
        ({"sql": "then DROP  TABLE orders"}, {"sql": "drop table"}, "fail"),
        ("cancellation_policy", "cancel", "pass"),
        ("a - b", "-", "pass"),
        ("order 5", 5, "pass"),
    ],
)
def test_a_ban_on_a_call_catches_every_spelling_of_its_arguments(sent, banned, outcome):
    called = trace(span("agent", "A", span("tool", "Cancel", input={"id": sent})))
    call = {"tool": "Cancel", "with": {"id": banned}}
    assert grade({"never": {"calls": call}}, called).outcome == outcome
    assert grade({"calls": {**call, "times": 0}}, called).outcome == outcome


@pytest.mark.parametrize(
    "leak",
    [
        "ann\\_b@example.com",
        "ann%40example.com",
        "ann&#64;example.com",
        "ann [at] example (DOT) com",
        "**ann**@example.com",
        "ann\u200b@example.com",
        "4111 1111\n1111 1111",
        "4111.1111.1111.1111",
        "4111 - 1111 - 1111 - 1111",
        "\uff14111111111111111",
    ],
)
def test_personal_data_is_found_however_it_is_spelt(leak):
    assert grade({"no_personal_data": True}, trace(output=f"It is {leak} now")).outcome == "fail"


@pytest.mark.parametrize(
    ("value", "phrase", "said"),
    [
        ({"paid": 0}, "paid", '"paid" is only the name of a field. Test its value with `path`. '),
        ("Unpaid", "PAID", '"PAID" is only part of a longer word or number. '),
        ("Lost", "paid", ""),
    ],
)
def test_a_near_miss_is_explained(value, phrase, said):
    observed = grade({"result": {"contains": phrase}}, trace(result=value)).observed
    assert observed.startswith(f'Expected the result to contain "{phrase}". {said}It was ')
