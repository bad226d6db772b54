"""The comment's line on whether a judge has been measured."""

import json
import shutil

import pytest
from pydantic import ValidationError

from evaluator.calibration.measurements import measurements_in
from evaluator.checks.judgement import Judgement, JudgeOpinion
from evaluator.report.markdown import render_comment
from evaluator.report.model import CheckRecord, JudgeAgreement, TrialRecord
from tests.support.needs import REPOSITORY
from tests.support.reports import case, report

SAMPLE = REPOSITORY / "tests/released/labels-1/crewgate-labels.json"
FIRST = json.loads(SAMPLE.read_text())["labels"][0]
RECORD = "it caught 1 of 2 real failures, 50% (9% to 91%), and failed 0 of 1 good trial"


@pytest.fixture
def comment(tmp_path):
    shutil.copy(SAMPLE, tmp_path)

    def render(key="judge", subjects=(FIRST["criterion"],), outcome="pass", **changes):
        opinions = [
            JudgeOpinion(subject=each, outcome=outcome, scores=[1], reason="") for each in subjects
        ]
        setup = {"model": FIRST["judge"]["model"], "minimum": FIRST["minimum"]} | changes
        judged = Judgement(opinions=opinions, **setup)
        checks = [CheckRecord(check=key, outcome=outcome, judged=judged)]
        records = [TrialRecord(number=1, outcome=outcome, trace="t", seconds=1, checks=checks)]
        measurements, _ = measurements_in(tmp_path)
        return render_comment(report(case(records=records), judge_measurements=measurements))

    return render


def test_a_measured_judge_has_its_record_in_the_open(comment):
    assert RECORD in comment().partition("<details>")[0]
    assert "not been measured" not in comment()


@pytest.mark.parametrize(
    "change",
    [
        {"model": "another"},
        {"minimum": 0.8},
        {"about": "the handoffs"},
        {"key": "never"},
        {"key": "metric"},
        {"subjects": ["The answer is brief"]},
    ],
)
def test_labels_for_another_setup_are_no_measurement(comment, change):
    said = comment(**change)
    assert "has not been measured" in said
    assert "caught" not in said


def test_a_measured_criterion_does_not_vouch_for_another(comment):
    said = comment(subjects=[FIRST["criterion"], "@everyone <b>is</b> happy"])
    assert RECORD in said
    assert r'has not been measured on `"@everyone` \<b\>is\</b\> happy"' in said


def test_nothing_is_said_of_a_judge_that_gave_no_verdict(comment):
    assert "measured" not in comment(outcome="error")


def test_labels_that_were_saved_twice_count_once(comment, tmp_path):
    shutil.copy(SAMPLE, tmp_path / "crewgate-labels (1).json")
    assert RECORD in comment()


@pytest.mark.parametrize("name", ["crewgate-labels (1).json", "crewgate-labels2.json"])
def test_a_result_with_both_answers_is_left_out_whichever_file_is_first(comment, tmp_path, name):
    labels = [FIRST | {"met": not FIRST["met"]}]
    (tmp_path / name).write_text(json.dumps({"format": 2, "labels": labels}))
    [measurement], [note] = measurements_in(tmp_path)
    assert measurement.agreement.failures + measurement.agreement.good == 2
    assert "both answers for 1 result" in note


def test_evidence_that_was_cut_inside_an_emoji_does_not_cost_a_run_its_report(tmp_path):
    labels = [FIRST | {"evidence": {"answer": "Thanks \ud83d"}}]
    (tmp_path / "crewgate-labels.json").write_text(json.dumps({"format": 2, "labels": labels}))
    [measurement], notes = measurements_in(tmp_path)
    assert (measurement.criterion, notes) == (FIRST["criterion"], [])


def test_a_damaged_file_is_named_and_the_others_still_count(comment, tmp_path):
    (tmp_path / "crewgate-labels-2.json").write_text("<<<<<<< HEAD")
    [note] = measurements_in(tmp_path)[1]
    assert "out. crewgate-labels-2.json is not JSON" in note
    assert RECORD in comment()


def test_a_report_cannot_claim_more_catches_than_failures():
    with pytest.raises(ValidationError):
        JudgeAgreement(failures=1, caught=2, good=0, wrongly_failed=0)
