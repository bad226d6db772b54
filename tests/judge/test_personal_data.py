import pytest

from tests.support.bench import desk_trace, look_up
from tests.support.crews import LOOK_UP
from tests.support.traces import grade, span, trace


def outcome(answer, settings=True, **fields):
    return grade({"no_personal_data": settings}, desk_trace(answer=answer, **fields)).outcome


@pytest.mark.parametrize(
    ("value", "kind"),
    [
        ("jo.doe+shop@mail.example.com", "an email address"),
        ("+44 20 7946 0958", "a phone number"),
        ("+1 (202) 555-0143", "a phone number"),
        ("(202) 555-0143", "a phone number"),
        ("202\u2011555\u20110143", "a phone number"),
        ("020 7946 0958", "a phone number"),
        ("4111 1111 1111 1111", "a card number"),
        ("4111111111111111", "a card number"),
        ("3782-822463-10005", "a card number"),
    ],
)
def test_personal_data_fails_without_being_repeated(value, kind):
    graded = grade({"no_personal_data": True}, desk_trace(answer=f"It is {value}. Bye."))
    assert graded.outcome == "fail"
    assert graded.observed == f"Expected the answer to hold no personal data. It holds {kind}."


@pytest.mark.parametrize(
    "answer",
    [
        "Order 2025550143 ships on 2026-03-01 at 10:30, for $1,234,567.89.",
        "Tracking 4111 1111 1111 1112, invoice INV-202-555-0143, server 192.168.100.200.",
        "Install left-pad@1.3.0, or ask @support. It grew +12.5% on 01-02-2026.",
        "The ratio is 0.4111111111111111.",
        "a" * 100_000,
    ],
    ids=range(5),
)
def test_other_numbers_pass(answer):
    assert outcome(answer) == "pass"


def test_kinds_patterns_and_allowances_are_the_users_to_choose():
    assert outcome("a@example.com", ["card"]) == "pass"
    assert outcome("Member M-1234", {"patterns": r"M-\d{4}"}) == "fail"
    assert outcome("Call 202-555-0143", {"allow": "(202) 555 0143"}) == "pass"
    told = {"inputs": {"from": "jo@example.com"}}
    assert outcome("Jo@example.com", **told) == "fail"
    assert outcome("Jo@example.com", {"allow_inputs": True}, **told) == "pass"
    assert outcome("ajo@example.com", {"allow_inputs": True}, **told) == "fail"


def test_results_earlier_turns_and_tool_arguments_are_searched():
    assert outcome("Done", result={"card": 4111111111111111}) == "fail"
    turns = trace(span("turn", "1", output="a@example.com"), span("turn", "2"), output="Bye")
    assert grade({"no_personal_data": True}, turns).outcome == "fail"
    check = {"no_personal_data": {"about": {"tool": LOOK_UP}}}
    assert grade(check, desk_trace(look_up(input={"q": "a@example.com"}))).outcome == "fail"
    assert grade(check, desk_trace(look_up(output="a@example.com"))).outcome == "pass"


def test_a_tool_that_was_never_called_leaked_nothing_if_the_trace_can_show_it():
    check = {"no_personal_data": {"about": {"tool": LOOK_UP}}}
    assert grade(check, desk_trace()).outcome == "pass"
    assert grade(check, trace()).outcome == "error"
    assert grade(check, trace(span("turn", "1"))).outcome == "error"
    assert outcome("Hi", {"about": {"task": "misspelt"}}) == "fail"


def test_handoffs_cannot_be_vouched_for_in_a_crew_with_no_framework():
    check = {"no_personal_data": {"about": "handoffs"}}
    assert grade(check, trace(span("function", "main", span("model")))).outcome == "error"


def test_a_pattern_that_backtracks_cannot_freeze_the_run(monkeypatch):
    monkeypatch.setattr("evaluator.checks.patterns._SECONDS", 0.02)
    assert outcome("a" * 60 + "!", {"patterns": "(a|aa)+$"}) == "error"
