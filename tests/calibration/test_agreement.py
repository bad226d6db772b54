"""The statistics of `crewgate calibrate`, and its labels file."""

import csv
import json
import random
import statistics

import pytest
from click.testing import CliRunner

from evaluator.calibration.agreement import Agreement, better_minimum, corrected_rate
from evaluator.calibration.labels import Label, SampledRun
from evaluator.cli import crewgate
from tests.support.model import serve_script
from tests.support.needs import REPOSITORY, shared_data

SAMPLE = REPOSITORY / "tests/released/labels-1/crewgate-labels.json"


def label(met, score, never=False):
    judge = {"model": "a judge", "score": score}
    return Label(case="a", trial=1, criterion="c", minimum=0.7, met=met, never=never, judge=judge)


def public_labels():
    """The labels of each of twenty judges on the same runs."""
    with (shared_data("judge-labels") / "verdicts.csv").open() as file:
        rows = list(csv.DictReader(file))
    return {
        judge: [label(row["people"] == "1", int(row[judge])) for row in rows if row[judge]]
        for judge in list(rows[0])[3:]
    }


def calibrate(*arguments, exit_code=0, env=None):
    words = ["calibrate", *map(str, arguments)]
    result = CliRunner().invoke(crewgate, words, env=env, catch_exceptions=False)
    assert result.exit_code == exit_code, result.output
    return result.output


def errors_and_coverage(draws):
    chance, errors, covered = random.Random(1), [], []
    for labels in public_labels().values():
        truth = statistics.fmean(each.person_passes for each in labels)
        run = SampledRun(results=len(labels), passed=sum(each.judge_passes for each in labels))
        for _ in range(draws):
            estimate = corrected_rate(chance.sample(labels, 50), run)
            errors.append(abs(estimate.rate - truth))
            covered.append(estimate.low <= truth <= estimate.high)
    return statistics.fmean(errors), statistics.fmean(covered)


def test_fifty_labels_correct_a_real_judges_pass_rate():
    error, coverage = errors_and_coverage(draws=300)
    assert error <= 0.05
    assert coverage >= 0.9


def test_the_corrected_rate_weights_each_verdict_by_its_share_of_the_run():
    labels = [label(True, 1)] * 3 + [label(False, 1)] + [label(False, 0)] * 4
    assert corrected_rate(labels, SampledRun(results=100, passed=80)).rate == pytest.approx(0.6)
    assert corrected_rate(labels[:4], SampledRun(results=100, passed=80)).rate == 0.75


def test_under_never_a_criterion_that_is_met_is_a_failure():
    labels = [label(True, 0.9, True), label(True, 0.1, True), label(False, 0.1, True)]
    assert Agreement.of(labels) == Agreement(failures=2, caught=1, good=1, wrongly_failed=0)


def test_a_minimum_is_suggested_only_if_it_is_better_and_there_are_enough_labels():
    lenient = [label(True, 1)] * 5 + [label(False, 0.8)] * 5
    assert better_minimum(lenient) == 0.85
    assert better_minimum(lenient[:9]) is None
    assert better_minimum([label(True, 1)] * 5 + [label(False, 0.2)] * 5) is None


def test_the_released_labels_file_gives_its_figures():
    said = calibrate(SAMPLE)
    assert "caught 1 of 2 real failures, 50% (9% to 91%), and failed 0 of 1 good trial" in said
    assert 'Missed: trial 2 of "refund" scored 0.9.' in said
    assert "The judge passed 67% of the run's 3 judged results" in said
    assert "the pass rate is 33%" in said


def test_another_model_is_measured_on_the_stored_evidence():
    rules = [
        {"agent": "crewgate judge", "when": "Go away", "replies": [{"grade": 1}]},
        {"agent": "crewgate judge", "replies": [{"grade": 10}]},
    ]
    suite = REPOSITORY / "examples/support-crew/crewgate.yaml"
    with serve_script(rules) as model:
        env = {"OPENAI_BASE_URL": model.url, "OPENAI_API_KEY": "a-test-key"}
        said = calibrate(SAMPLE, "--judge", "other-model", "-c", suite, env=env)
    assert "caught 2 of 2 real failures" in said.partition("other-model, on 3 labels")[2]
    assert "OPENAI_API_KEY" in calibrate(SAMPLE, "--judge", "other", "-c", suite, exit_code=3)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 2}, "Upgrade it"),
        ({"format": None}, "is not a labels file"),
        ({"labels": []}, "at labels"),
        ({"sample_of": {"results": 2, "passed": 2}}, "cannot all come from the run"),
    ],
)
def test_a_bad_labels_file_is_refused(change, message, tmp_path):
    (tmp_path / "labels.json").write_text(json.dumps(json.loads(SAMPLE.read_text()) | change))
    assert message in calibrate(tmp_path / "labels.json", exit_code=2)
