import pytest

from evaluator.checks.expectation import ExpectEntry
from evaluator.report.coverage import CoverageMeter
from evaluator.report.markdown.coverage import coverage_section
from evaluator.report.model import Coverage, CoverageItem
from tests.support.reports import HOSTILE, Page
from tests.support.traces import span, trace

BILLING = span("agent", "Billing", span("tool", "Look up"))
TRIAGE = span("agent", "Triage", span("handoff", "Billing", BILLING, offered=("Billing", "Legal")))
ROUTED = trace(span("task", "answer", TRIAGE), idle=[("agent", "Legal"), ("tool", "Cancel")])
ALONE = trace(span("agent", "Triage"), idle=[("agent", "Billing"), ("tool", "Look up")])


def coverage(*trials):
    meter = CoverageMeter()
    for of, *checks in trials:
        meter.add(of, [ExpectEntry.model_validate(check).resolve(line=1) for check in checks])
    return meter.coverage


def labels(parts):
    return {part.label for part in parts}


def test_what_the_crew_has_or_was_offered_and_never_ran_is_unexercised():
    assert labels(coverage([ALONE], [ROUTED]).unexercised) == {"Legal", "Cancel", "Triage → Legal"}


def test_an_attempt_exercises_nothing_and_a_made_up_name_is_no_part_of_the_crew():
    attempts = (
        span("handoff", "Biling", status="rejected", offered=("Billing",)),
        span("tool", "Look up", status="claimed"),
    )
    found = coverage([trace(span("agent", "Triage", *attempts))])
    assert {part.label: part.trials for part in found.parts} == {
        "Triage": 1,
        "Triage → Billing": 0,
        "Look up": 0,
    }


@pytest.mark.parametrize(
    ("check", "checked"),
    [
        (
            {"delegates": {"from": "triage", "to": "BILLING"}},
            {"Triage", "Billing", "Triage → Billing"},
        ),
        ({"delegates": {}}, {"Triage → Billing"}),
        ({"receives": {"agent": "Billing", "text": "A1"}}, {"Billing", "Triage → Billing"}),
        ({"route": ["Triage", "Billing"]}, {"Triage", "Billing"}),
        ({"calls": "look_up"}, {"Look up"}),
        ({"judge": {"criteria": "Polite", "about": "handoffs"}}, {"Triage → Billing"}),
        ({"judge": {"criteria": "Polite", "about": {"task": "answer"}}}, {"Triage"}),
        ({"output": {"contains": "pending"}}, {"Triage"}),
        ({"judge": "Polite"}, set()),
        ({"state": {"file": "note.txt"}}, set()),
        ({"clean_handoffs": True}, set()),
        ({"never": {"calls": "Cancel"}}, set()),
    ],
)
def test_a_check_covers_what_it_is_on(check, checked):
    assert labels(part for part in coverage([ROUTED, check]).parts if part.checked) == checked


def test_a_check_does_not_cover_what_ran_in_another_case_or_another_turn():
    assert "Look up" in labels(
        coverage([ALONE, {"never": {"calls": "Look up"}}], [ROUTED]).unchecked
    )
    talk = trace(span("turn", "1", span("agent", "Triage")), span("turn", "2", BILLING))
    assert "Look up" in labels(coverage([talk, {"calls": "Look up", "turn": 1}]).unchecked)
    assert "Look up" not in labels(coverage([talk, {"calls": "Look up", "turn": 2}]).unchecked)


def test_shards_add_up_to_the_whole_run():
    trials = [ALONE, {"route": ["Triage"]}], [ROUTED, {"calls": "Look up"}]
    meter = CoverageMeter()
    for trial in trials:
        meter.include(coverage(trial))
    assert meter.coverage == coverage(*trials)


def test_the_section_names_each_gap_and_is_empty_without_one():
    assert coverage_section(None) == ""
    assert coverage_section(coverage([trace(span("agent", "A")), {"route": ["A"]}])) == ""
    text = Page(coverage_section(coverage([ROUTED, {"delegates": "Billing"}]))).text
    assert "1 agent, 1 tool and 1 handoff never ran; 1 agent and 1 tool ran with no check" in text
    assert "Handoffs that never ran: Triage → Legal" in text
    assert "Tools that ran with no check: Look up" in text


def test_a_hostile_name_stays_code_in_the_section():
    page = Page(coverage_section(Coverage(parts=[CoverageItem(kind="tool", name=HOSTILE)])))
    assert page.tags == ["details", "summary", "ul", "li", "code"]
    assert "@octocat" not in page.outside_code
