"""A stored reading of a page can still be graded, and its screenshot shown."""

import asyncio
from pathlib import Path

from evaluator.checks.expectation import ExpectEntry
from evaluator.report.html.screenshots import screenshots_in
from evaluator.report.reading import read_trace


def test_a_stored_page_is_graded_and_has_its_screenshot():
    trace = read_trace(Path(__file__).with_name("trace-with-a-page") / "still-paid.json")
    for status, outcome in [("paid", "pass"), ("cancelled", "fail")]:
        check = {"page": "$DASHBOARD_URL/", "selector": "#D4471 .status", "equals": status}
        expectation = ExpectEntry.model_validate({"state": check}).resolve(1)
        assert asyncio.run(expectation.grade_alone(trace)).outcome == outcome
    assert "png" in screenshots_in(trace)[0]
