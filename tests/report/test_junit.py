from xml.etree import ElementTree

import pytest
from junitparser import JUnitXml

from evaluator.report.junit import render_junit
from evaluator.report.model import DatasetReport
from tests.support.reports import (
    ANSWERED_ALONE,
    HOSTILE,
    case,
    failing_case,
    hostile_case,
    report,
    unreached_case,
)


def parsed(run):
    (suite,) = JUnitXml.fromstring(render_junit(run).encode())
    return suite


def results(run):
    return {test.name: [type(result).__name__ for result in test.result] for test in parsed(run)}


def test_a_test_is_red_exactly_where_the_gate_is():
    run = report(
        case("passes"),
        case("unsure", verdict="unsure"),
        case("unsure and blocking", verdict="unsure", blocking=True),
        failing_case("fails"),
        unreached_case("not reached"),
        case("left out", verdict="skipped", trials=0),
    )
    assert results(run) == {
        "passes": [],
        "unsure": [],
        "unsure and blocking": ["Failure"],
        "fails": ["Failure"],
        "not reached": ["Error"],
        "left out": ["Skipped"],
    }
    suite = parsed(run)
    assert (suite.tests, suite.failures, suite.errors, suite.skipped) == (6, 2, 1, 1)


def test_a_failure_says_what_happened_and_how_to_see_it_again():
    (test,) = parsed(report(failing_case()))
    assert test.result[0].message == f"{ANSWERED_ALONE} (7 of 7 trials)"
    assert "crewgate run --case" in test.result[0].text


@pytest.mark.parametrize(
    "run", [report(problem="The build failed."), report(case(verdict="skipped", trials=0))]
)
def test_a_run_that_evaluated_nothing_is_not_green(run):
    assert results(run)["crewgate run"] == ["Error"]


@pytest.mark.parametrize(("verdict", "expected"), [("pass", []), ("fail", ["Failure"])])
def test_a_dataset_is_judged_as_a_whole(verdict, expected):
    dataset = DatasetReport(
        name="a.csv", verdict=verdict, rows=2, rows_passing=1, min_rows_passing=0.5
    )
    row = failing_case("row", blocking=False, dataset="a.csv")
    run = report(row, verdict=verdict, datasets=[dataset])
    assert results(run) == {"row": [], "dataset a.csv": expected}


def test_any_text_leaves_the_xml_well_formed():
    (test,) = parsed(report(hostile_case(HOSTILE + "]]>\uffff")))
    assert "<img src=x>" in test.name


def test_it_has_only_the_attributes_that_the_xunit_plugin_of_jenkins_accepts():
    counts = {"name", "time", "tests", "failures", "errors"}
    accepted = {
        "testsuites": counts,
        "testsuite": {*counts, "skipped", "timestamp", "file"},
        "testcase": {"name", "time", "classname"},
    }
    run = report(failing_case(), unreached_case("x"), case("y", verdict="skipped", trials=0))
    root = ElementTree.fromstring(render_junit(run))
    for element in root.iter():
        assert set(element.attrib) <= accepted.get(element.tag, {"message"})
    assert root.find(".//failure").text.endswith(f"crewgate.yaml:{run.cases[0].line}")
