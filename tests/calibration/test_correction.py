"""From a run's report, through the labelling page's sample, to the run's corrected pass rate."""

import json
import random
import statistics

import pytest

from evaluator.calibration.correction import corrected_pass_rate
from evaluator.calibration.labels import Label, SampledRun
from evaluator.calibration.wording import describe_corrected_rate
from evaluator.checks.judgement import Judgement, JudgeOpinion
from evaluator.report.html import labelling
from evaluator.report.model import CaseReport, CheckRecord, Report, RunPolicy, TrialRecord
from evaluator.trace import Trace
from evaluator.verdicts.run import with_rates
from tests.support.judge_labels import public_verdicts


def trial(number, *verdicts, rule="pass"):
    """Each verdict is whether the judge passed a criterion, and whether a person would."""
    opinions = [
        JudgeOpinion(
            subject=f"criterion {place}",
            outcome="pass" if judge else "fail",
            scores=[float(judge)],
            reason=json.dumps(person),
        )
        for place, (judge, person) in enumerate(verdicts)
    ]
    judged = "pass" if all(judge for judge, _ in verdicts) else "fail"
    judgement = Judgement(model="a judge", minimum=0.7, opinions=opinions)
    checks = [
        CheckRecord(check="calls", outcome=rule),
        CheckRecord(check="judge", outcome=judged, judged=judgement),
    ]
    outcome = judged if rule == "pass" else rule
    return TrialRecord(number=number, outcome=outcome, trace="t.json", seconds=1, checks=checks)


@pytest.fixture
def labelled(monkeypatch, tmp_path):
    """Return all the labels that the page offers for these cases' trials, and their run."""
    monkeypatch.setattr(labelling, "read_trial_trace", lambda *_: Trace())
    monkeypatch.setattr(labelling, "SAMPLE_SIZE", 1000)

    def label(*cases, min_trials=1000):
        reports = [CaseReport(name=str(n), verdict="pass", records=c) for n, c in enumerate(cases)]
        policy = RunPolicy(min_trials=min_trials)
        report = with_rates(Report(tier="nightly", verdict="pass", cases=reports, policy=policy))
        page = json.loads(labelling.labelling_data(report, tmp_path))
        offered = (item["label"] for item in page["items"])
        labels = [Label(met=json.loads(each["judge"]["reason"]), **each) for each in offered]
        return labels, SampledRun(**page["sampleOf"])

    return label


RIGHT, MISSED, HARSH = (True, True), (True, False), (False, True)


def test_with_every_label_it_is_the_pass_rate_that_people_would_have_given(labelled):
    one_in_four = [
        trial(1, RIGHT, RIGHT),
        trial(2, RIGHT, MISSED),
        trial(3, HARSH, MISSED),
        trial(4, RIGHT, RIGHT, rule="fail"),
        trial(5, MISSED, MISSED),  # It came after the trials that the rate counts.
    ]
    labels, run = labelled(one_in_four, [trial(1, HARSH)], [trial(1)], min_trials=4)
    assert run.pass_rate.reported == pytest.approx((2 / 4 + 0 + 1) / 3)
    assert corrected_pass_rate(labels, run.pass_rate).rate == pytest.approx((1 / 4 + 1 + 1) / 3)
    assert "was 50%. Corrected by these labels, it is 75%" in describe_corrected_rate(labels, run)


def test_a_trial_that_is_half_labelled_does_not_count_as_passed(labelled):
    labels, run = labelled([trial(1, RIGHT, MISSED)])
    assert "label more" in describe_corrected_rate(labels[:1], run)
    assert corrected_pass_rate(labels, run.pass_rate).rate == 0


def test_the_corrected_rate_says_what_it_leaves_out(labelled):
    labels, run = labelled([trial(1, RIGHT, RIGHT), trial(2, RIGHT, RIGHT)])
    assert "leaves out 1 partly labelled trial." in describe_corrected_rate(labels[:3], run)
    assert "leaves out" not in describe_corrected_rate(labels, run)


def test_labels_cannot_raise_a_rate_that_rules_decided(labelled):
    labels, run = labelled([trial(1, HARSH, rule="fail")])
    assert describe_corrected_rate(labels, run).endswith("so it stands.")


@pytest.mark.slow
def test_fifty_labels_correct_a_real_judges_pass_rate(labelled):
    chance, errors, covered = random.Random(1), [], []
    for verdicts in public_verdicts().values():
        labels, run = labelled([trial(number, each) for number, each in enumerate(verdicts, 1)])
        truth = statistics.fmean(person for _, person in verdicts)
        for _ in range(300):
            estimate = corrected_pass_rate(chance.sample(labels, 50), run.pass_rate)
            errors.append(abs(estimate.rate - truth))
            covered.append(estimate.low <= truth <= estimate.high)
    print(f"Off by {statistics.fmean(errors):.2%}, covered {statistics.fmean(covered):.1%}")
    assert statistics.fmean(errors) <= 0.05
    assert statistics.fmean(covered) >= 0.9
