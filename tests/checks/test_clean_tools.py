"""`clean_tools`, and `succeeds` in `calls`."""

import pytest

from tests.support.traces import grade, span, trace

RETRIED = "Pay failed, and succeeded when it was run again: Timeout"


def paying(**call):
    return trace(span("agent", "Desk", span("tool", "Find"), span("tool", "Pay", input={}, **call)))


@pytest.mark.parametrize(
    ("call", "outcome", "said"),
    [
        ({}, "pass", "None of 2 calls went wrong."),
        ({"status": "cached"}, "pass", "None of 2 calls went wrong."),
        ({"status": "unfinished"}, "pass", "None of 2 calls went wrong."),
        ({"status": "stubbed"}, "pass", "None of 2 calls went wrong."),
        ({"runs": 2}, "pass", "None of 2 calls went wrong."),
        ({"notes": ("A note.",)}, "pass", "None of 2 calls went wrong."),
        ({"runs": 2, "notes": ("A note.", "B", RETRIED)}, "fail", RETRIED),
        ({"status": "failed", "error": "Boom."}, "fail", 'Desk called "Pay", which failed: Boom.'),
        ({"status": "stubbed", "error": "Boom"}, "fail", 'Desk called "Pay", which failed: Boom.'),
        (
            {"status": "rejected", "agent": None},
            "witnessed",
            'The crew asked for "Pay", and was rejected: no reason was given.',
        ),
        (
            {"status": "claimed"},
            "witnessed",
            'Desk claimed a call of "Pay" in its text, which never ran.',
        ),
        ({"status": "unfinished", "runs": 1}, "error", 'A call of "Pay" had not finished.'),
    ],
    ids=str,
)
def test_clean_tools_names_the_call_that_went_wrong(call, outcome, said):
    graded = grade({"clean_tools": True}, paying(**call))
    assert graded.observed == f"Expected every tool call to be clean. {said}"
    assert (graded.outcome, graded.witnessed) == {"witnessed": ("fail", True)}.get(
        outcome, (outcome, False)
    )


def test_a_tool_may_be_allowed_to_fail():
    failed = paying(status="failed")
    assert grade({"clean_tools": {"except": "pay"}}, failed).observed == (
        'Expected every tool call, except those of "pay", to be clean. None of 1 call went wrong.'
    )
    assert grade({"clean_tools": {"except": "Find"}}, failed).outcome == "fail"
    assert grade({"clean_tools": {"except": "Pey"}}, paying()).stale


def test_clean_tools_does_not_pass_on_an_empty_trace():
    assert grade({"clean_tools": True}, trace(output="Hello")).outcome == "error"


@pytest.mark.parametrize(
    ("call", "successes", "failures"),
    [
        ({}, 1, 0),
        ({"status": "stubbed"}, 1, 0),
        ({"runs": 3}, 1, 2),
        ({"status": "failed", "runs": 3}, 0, 3),
        ({"status": "stubbed", "error": "Boom"}, 0, 1),
        ({"status": "unfinished", "runs": 1}, 0, 0),
        ({"status": "cached"}, 0, 0),
        ({"status": "rejected"}, 0, 0),
        ({"runs": 0}, 0, 0),
    ],
    ids=str,
)
def test_calls_can_count_only_successes_or_only_failures(call, successes, failures):
    for succeeds, times in ((True, successes), (False, failures)):
        check = {"tool": "Pay", "succeeds": succeeds}
        assert grade({"calls": {**check, "times": times}}, paying(**call)).outcome == "pass"
        outcomes = [
            grade(c, paying(**call)).outcome
            for c in ({"calls": check}, {"never": {"calls": check}})
        ]
        assert outcomes == (["pass", "fail"] if times else ["fail", "pass"])


def test_a_call_that_had_to_succeed_shows_its_error():
    graded = grade(
        {"calls": {"tool": "Pay", "succeeds": True}}, paying(status="failed", error="No.")
    )
    assert graded.observed == (
        'Expected the crew to call "Pay" successfully. Desk called it with {}, and it failed: No.'
    )
