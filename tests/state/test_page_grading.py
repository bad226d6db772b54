"""How a `page` check is written, and how it grades a saved reading. No browser is needed."""

import asyncio

import pytest

from evaluator.checks.expectation import ExpectEntry
from evaluator.errors import BadSuite
from evaluator.report.html.screenshots import screenshots_in
from evaluator.suite import read_suite
from evaluator.trace import Trace

PAID = {"contains": "paid"}
NOT_PAID = {"excludes": "paid"}
NEVER_PAID = {"never": True, "contains": "paid"}


def grade(tests, text="Order D4471", code=200, **view):
    check = {"state": {"page": "$APP/", "selector": "#order", **tests}}
    item = {"never": check} if check["state"].pop("never", False) else check
    expectation = ExpectEntry.model_validate(item).resolve(1)
    own = {key: view.pop(key) for key in view.keys() & {"broken", "likely_cause", "text_before"}}
    reading = own | {"code": code, "text": text, "page": {"shown": 1, "all_text": text, **view}}
    trace = Trace(readings={expectation.check.reading_key: reading})
    found = asyncio.run(expectation.grade_alone(trace))
    return "stale" if found.stale else found.outcome


@pytest.mark.parametrize("ban", [NOT_PAID, NEVER_PAID, {"matches": "^(?!.*paid)"}])
@pytest.mark.parametrize(
    ("reading", "outcome"),
    [
        ({}, "pass"),
        ({"text": "Order D4471 paid"}, "fail"),
        ({"all_text": "Order D4471 paid"}, "stale"),
        ({"shown": 0}, "stale"),
        ({"shown": 0, "hidden": 1}, "stale"),
        ({"shown": 2}, "stale"),
        ({"code": 404}, "stale"),
        ({"text": ""}, "stale"),
        ({"text": None, "all_text": ""}, "error"),
        ({"unread": "it holds a <canvas>"}, "stale"),
        ({"is_live": True}, "stale"),
        ({"broken": "it is blank", "likely_cause": "app"}, "fail"),
        ({"broken": "it led to /login", "likely_cause": "suite"}, "stale"),
        ({"broken": "the browser crashed"}, "error"),
    ],
)
def test_a_ban_passes_only_on_the_whole_text_of_the_right_element(ban, reading, outcome):
    assert grade(ban, **reading) == outcome


@pytest.mark.parametrize(
    ("tests", "reading", "outcome"),
    [
        (PAID, {"text": "paid", "unread": "it holds a <canvas>", "is_live": True}, "pass"),
        ({"equals": "paid"}, {"text": "paid", "all_text": "Status paid"}, "pass"),
        ({"equals": 12.5}, {"text": "12.5"}, "pass"),
        (PAID, {}, "fail"),
        (PAID, {"text": ""}, "fail"),
        (PAID, {"all_text": "Order D4471 paid"}, "stale"),
        (PAID, {"shown": 0}, "stale"),
        (PAID, {"text": "paid", "code": 404}, "stale"),
        ({"contains": "D4471", **NOT_PAID}, {"is_live": True}, "pass"),
        (PAID, {"text": "paid", "text_before": "paid at 10:30"}, "error"),
        (PAID, {"text": "paid", "text_before": "open"}, "pass"),
        (PAID | {"allow_existing": True}, {"text": "paid", "text_before": "paid"}, "pass"),
        (NOT_PAID, {"text_before": "Order D4471"}, "pass"),
        ({}, {}, "pass"),
        ({}, {"text": ""}, "fail"),
        ({}, {"shown": 0, "hidden": 1}, "fail"),
        ({}, {"code": 404}, "fail"),
    ],
)
def test_what_the_crew_may_have_caused_fails_since_an_error_is_replaced(tests, reading, outcome):
    assert grade(tests, **reading) == outcome


@pytest.mark.parametrize(
    ("check", "message"),
    [
        ("state: {page: 'http://localhost:8000/'}", "start with the variable of an app"),
        ("state: {page: '$APP@shop.example/'}", "start with the variable of an app"),
        ("state: {page: $SHOP/}", "`services.apps` has no `SHOP`"),
        ("state: {http: $APP/, selector: p}", "`selector` goes with `page`"),
        ("state: {page: $APP/, path: status}", "`path` goes with"),
        ("state: {page: $APP/, equals: {a: 1}}", "a page is tested as text"),
        ("state: {page: $APP/, with: {id: 1}}", "write :id in the URL"),
        ("state: {page: $APP/, excludes: paid}", "would hold on any wrong page"),
        ("never: {state: {page: $APP/, contains: paid}}", "would hold on any wrong page"),
        ("never: {state: {page: $APP/, selector: .error}}", "is never there either"),
        ("never: {state: {page: $APP/, selector: p, equals: paid}}", "use `contains`"),
    ],
)
def test_a_mistaken_check_is_refused_with_its_remedy(tmp_path, check, message):
    suite = (
        f"services: {{apps: {{APP: {{command: a}}}}}}\ncases:\n- name: a\n  expect:\n  - {check}"
    )
    (tmp_path / "crewgate.yaml").write_text(suite)
    with pytest.raises(BadSuite) as bad:
        read_suite(tmp_path / "crewgate.yaml")
    (mistake,) = bad.value.mistakes
    assert (mistake.line, message in mistake.message) == (5, True), mistake


@pytest.mark.parametrize(
    ("apps", "message"),
    [
        ("{PORT: {command: a}}", "PORT is taken"),
        ("{my-app: {command: a}}", "the name of a variable"),
        ("{APP: {command: a, ready: 'http://localhost:8000/'}}", "give only the path"),
    ],
)
def test_a_mistaken_app_is_refused_with_its_remedy(tmp_path, apps, message):
    cases = "cases: [{name: a, expect: [{output: {contains: a}}]}]"
    (tmp_path / "crewgate.yaml").write_text(f"services: {{apps: {apps}}}\n{cases}")
    with pytest.raises(BadSuite, match=message):
        read_suite(tmp_path / "crewgate.yaml")


@pytest.mark.parametrize(
    "image",
    ["PHN2Zz4=", 'iVBORw0KGgo" onload="a', 7, "iVBORw0KGgo" + "A" * 2**21],
    ids=["svg", "markup", "number", "huge"],
)
def test_only_a_png_in_a_trace_becomes_an_image(image):
    assert not screenshots_in(Trace(readings={"a": {"of": "a", "page": {"screenshot": image}}}))
