"""A `state` check passes only on what the trial did, and only once the trial is done."""

import pytest

from evaluator.checks.state import StateCheck
from evaluator.trace import BlindSpot, Trace
from tests.support.traces import grade, in_words

FILE, URL = {"file": "f", "contains": "paid"}, {"http": "http://shop/", "contains": "paid"}
QUERY = {"sqlite": "db", "query": "SELECT a"}
OLD_ROW = {"columns": ["a"], "rows": [["paid"]], "predates_trial": True}
ALREADY = "That was already so in the file that came with the project"


def graded(check, reading, never=False, **evidence):
    seen = Trace(readings={StateCheck.model_validate(check).reading_key: reading})
    entry = {"never": {"state": check}} if never else {"state": check}
    return in_words(grade(entry, seen, **evidence))


@pytest.mark.parametrize(
    ("check", "reading", "outcome", "said"),
    [
        (FILE, {"text": "paid\nopen", "inherited": 5}, "error", ALREADY),
        (FILE, {"text": "paid\npaid", "inherited": 5}, "pass", "It was"),
        (FILE, {"text": "open\npaid", "inherited": 5}, "pass", "It was"),
        (FILE, {"text": "open\nopen", "inherited": 5}, "fail", "It was"),
        (FILE | {"allow_existing": True}, {"text": "paid\nopen", "inherited": 5}, "pass", "It was"),
        (URL, {"code": 200, "text": "paid", "text_before": "paid"}, "error", "The app gave that"),
        (URL, {"code": 200, "text": "paid", "text_before": "open"}, "pass", "It was"),
        (URL, {"code": 500, "likely_cause": "app"}, "fail", "It answered 500."),
        (QUERY, OLD_ROW, "error", ALREADY),
        (QUERY | {"equals": "open"}, OLD_ROW, "fail", "It was"),
        (QUERY | {"excludes": "open"}, OLD_ROW, "pass", "It was"),
        (FILE, {"text": "<think>Is it paid?</think>Open."}, "fail", "the model's reasoning"),
        (FILE, {"text": "<think>Is it open?</think>Paid."}, "pass", "It was"),
        (FILE, {"text": "paid", "untouched": True}, "fail", "add `allow_existing: true`."),
        (FILE, {"text": "open", "untouched": True}, "fail", "the trial did not write it."),
        (FILE, {"missing": True, "unread": "it wrote app/f"}, "fail", "not there: it wrote app/f."),
    ],
)
def test_a_claim_is_not_met_by_what_came_with_the_project(check, reading, outcome, said):
    words = graded(check, reading)
    assert words.startswith(f"{outcome}: ")
    assert said in words


@pytest.mark.parametrize(
    ("reading", "outcome"),
    [
        ({"text": "open", "untouched": True}, "pass"),
        ({"text": "open\nopen", "inherited": 5}, "pass"),
        ({"missing": True, "unread": "it wrote app/f"}, "error"),
    ],
)
def test_a_ban_needs_no_write_by_the_trial(reading, outcome):
    assert graded(FILE, reading, never=True).startswith(f"{outcome}: ")


@pytest.mark.parametrize(
    ("check", "text", "never", "outcome"),
    [
        ({"excludes": "paid"}, "open", False, "error"),
        ({"contains": "paid"}, "open", True, "error"),
        ({"excludes": "paid"}, "paid", False, "fail, witnessed"),
        ({"contains": "paid"}, "paid", False, "pass"),
        ({"excludes": "paid", "within_seconds": 2}, "open", False, "pass"),
    ],
)
def test_a_ban_is_not_graded_while_work_is_still_running(check, text, never, outcome):
    spot = BlindSpot(cause="still_running", hides=("usage",), reason="A thread.")
    words = graded({"file": "f", **check}, {"text": text, "waited": 2}, never, blind_spots=[spot])
    assert words.startswith(f"{outcome}: ")


@pytest.mark.parametrize(
    ("command", "log", "why"),
    [
        ("pytest", "== 2 skipped in 0.1s", "every one of its tests was skipped"),
        ("! grep a f", "grep: f: No such file", 'it printed "grep: f: No such file"'),
    ],
)
def test_a_command_that_tested_nothing_is_not_graded(command, log, why):
    words = graded({"command": command}, {"code": 0, "text": "", "log": log})
    assert words.startswith("error: ")
    assert words.endswith(f"It could not be read: {why}.")
