"""What a `page` check decides about each thing that a browser can report."""

import pytest

from evaluator.checks.state import StateCheck
from evaluator.checks.state.page import describe_app_output
from evaluator.trace import Trace
from tests.support.traces import grade, in_words

LOG = "The app last printed: GET /orders"
FAINT = (
    'With text that is faint, covered, cut off or only decoration, it is "Open Paid". '
    "Make that text plain to see, or narrow the `selector`."
)
UNLESS = "Unless the crew was to make it appear, mend the `selector`."
NO_PAGE = f"It answered 404. Unless the crew was to create that page, mend the address. {LOG}"
STILL_LIVE = (
    "The page can still be sent more to show. Write the ban as `excludes`, beside a `contains` "
    f"with text that appears only once it is filled in. {LOG}"
)
PAID, NOT_PAID = {"contains": "Paid"}, {"excludes": "Paid"}


def shown(text, **view):
    return {"text": text, "code": 200, "page": {"shown": 1, "all_text": text, **view}}


def graded(tests, reading, never=False):
    """Return the outcome with its flags, and what follows the expectation in the message."""
    check = {"page": "$APP/orders", "selector": "#state", **tests}
    key = StateCheck.model_validate(check).reading_key
    seen = Trace(readings={key: {"log": "GET /orders", **reading}})
    said = in_words(grade({"never": {"state": check}} if never else {"state": check}, seen))
    return said.partition(":")[0], said.partition(". ")[2]


@pytest.mark.parametrize(
    ("tests", "reading", "outcome", "observed"),
    [
        ({}, shown("Paid"), "pass", 'It shows "Paid".'),
        ({}, shown(""), "fail", "It shows no text."),
        ({}, {"code": 404}, "fail", NO_PAGE),
        (PAID, {"code": 404}, "fail, stale", NO_PAGE),
        (PAID, {"text": "Paid"}, "error", f"It could not be read: the reading is empty. {LOG}"),
        (
            PAID,
            shown("") | {"text": None},
            "error",
            f"It could not be read: the reading is empty. {LOG}",
        ),
        (
            PAID,
            shown("Paid") | {"broken": "it hung."},
            "error",
            f"It could not be read: it hung. {LOG}",
        ),
        (PAID, {"broken": "x", "likely_cause": "app"}, "fail", f"It could not be read: x. {LOG}"),
        (
            PAID,
            {"broken": "x", "likely_cause": "suite"},
            "fail, stale",
            f"It could not be read: x. {LOG}",
        ),
        ({}, shown("", shown=0), "fail", f'Nothing matches "#state". {UNLESS}'),
        (
            PAID,
            shown("", shown=0, hidden=1),
            "fail, stale",
            f'"#state" matches only hidden elements. {UNLESS}',
        ),
        (
            {},
            shown("Paid", shown=2),
            "fail, stale",
            '"#state" matches 2 elements. Give a `selector` that matches one.',
        ),
        (PAID, shown("Paid", is_live=True, unread="a frame"), "pass", 'It was "Paid".'),
        (PAID, shown("Open"), "fail", 'It was "Open".'),
        (PAID, shown("Open", all_text="Open Paid"), "fail, stale", f'It was "Open". {FAINT}'),
        (NOT_PAID, shown("Open"), "pass", 'It was "Open".'),
        (
            NOT_PAID,
            shown("Paid", all_text="x"),
            "fail, witnessed",
            'It holds "Paid". It was "Paid".',
        ),
        (NOT_PAID | {"contains": "Open"}, shown("Open", is_live=True), "pass", 'It was "Open".'),
    ],
)
def test_a_claim_is_graded_on_what_a_person_would_see(tests, reading, outcome, observed):
    assert graded(tests, reading) == (outcome, observed)


@pytest.mark.parametrize(("tests", "never"), [(NOT_PAID, False), (PAID, True)])
@pytest.mark.parametrize(
    ("reading", "observed"),
    [
        (shown("Open", all_text="Open Paid"), f'It was "Open". {FAINT}'),
        (
            shown(""),
            "It shows no text, so it may not be filled in. "
            f"Select a part that always has some. {LOG}",
        ),
        (shown("Open", unread="a canvas."), f"Part of it could not be read: a canvas. {LOG}"),
        (shown("Open", is_live=True), STILL_LIVE),
    ],
)
def test_a_ban_does_not_pass_on_a_page_that_may_show_more(tests, never, reading, observed):
    assert graded(tests, reading, never) == ("fail, stale", observed)
    assert graded(tests, shown("Open"), never)[0] == "pass"


def test_only_the_last_lines_of_an_app_s_output_are_quoted():
    assert describe_app_output(" \n") == "The app printed nothing."
    assert describe_app_output("1\n2\n\n3\n4\n5\n6") == "The app last printed: 2 | 3 | 4 | 5 | 6"
    assert len(describe_app_output("x" * 900).rpartition(" ")[2]) == 200
