"""The statistics of `crewgate calibrate`, and its labels file."""

import json

import pytest
from click.testing import CliRunner

from evaluator.calibration.agreement import agreement_of, better_minimum
from evaluator.calibration.correction import corrected_result_rate
from evaluator.calibration.labels import Label, SampledRun
from evaluator.calibration.measurements import measurements_in
from evaluator.cli import crewgate
from evaluator.report.model import JudgeAgreement
from tests.support.example import copy_example
from tests.support.judge_labels import public_verdicts
from tests.support.model import serve_script
from tests.support.needs import REPOSITORY
from tests.support.outside_judge import outside_judge, patronus_reply

SAMPLE = REPOSITORY / "tests/released/labels-1/crewgate-labels.json"


def label(met, score, never=False):
    judge = {"model": "a judge", "score": score}
    return Label(case="a", trial=1, criterion="c", minimum=0.7, met=met, never=never, judge=judge)


def calibrate(*arguments, exit_code=0, env=None):
    words = ["calibrate", *map(str, arguments)]
    result = CliRunner().invoke(crewgate, words, env=env, catch_exceptions=False)
    assert result.exit_code == exit_code, result.output
    return result.output


@pytest.mark.slow
def test_the_figures_for_twenty_real_judges_match_scikit_learns(tmp_path):
    from scipy.stats import binomtest
    from sklearn.metrics import confusion_matrix, recall_score

    def with_interval(rate, part, whole):
        low, high = binomtest(part, whole).proportion_ci(method="wilson")
        return f"{rate:.0%} ({low:.0%} to {high:.0%})"

    judges = public_verdicts()
    assert len(judges) == 20
    for verdicts in judges.values():
        labels = [label(person, float(judge)).model_dump() for judge, person in verdicts]
        (tmp_path / "labels.json").write_text(json.dumps({"format": 2, "labels": labels}))
        said = calibrate(tmp_path / "labels.json")

        judge, people = zip(*verdicts, strict=True)
        (caught, missed), (wrongly, rightly) = confusion_matrix(people, judge).tolist()
        failures, good = caught + missed, wrongly + rightly
        recall = with_interval(recall_score(people, judge, pos_label=False), caught, failures)
        alarms = with_interval(1 - recall_score(people, judge), wrongly, good)
        assert f"caught {caught} of {failures} real failures, {recall}" in said
        assert f"failed {wrongly} of {good} good trials, {alarms}" in said
        assert (said.count("Missed:"), said.count("Wrongly failed:")) == (missed, wrongly)


def test_the_corrected_rate_weights_each_verdict_by_its_share_of_the_run():
    labels = [label(True, 1)] * 3 + [label(False, 1)] + [label(False, 0)] * 4
    assert corrected_result_rate(labels, SampledRun(results=100, passed=80)).rate == pytest.approx(
        0.6
    )
    assert corrected_result_rate(labels[:4], SampledRun(results=100, passed=80)).rate == 0.75


def test_under_never_a_criterion_that_is_met_is_a_failure():
    labels = [label(True, 0.9, True), label(True, 0.1, True), label(False, 0.1, True)]
    assert agreement_of(labels) == JudgeAgreement(failures=2, caught=1, good=1, wrongly_failed=0)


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
    assert "that share is 33%" in said


def test_the_released_file_in_format_2_gives_the_runs_corrected_pass_rate():
    said = calibrate(REPOSITORY / "tests/released/labels-2/crewgate-labels.json")
    assert "The run's pass rate was 67%. Corrected by these labels, it is 33%" in said


@pytest.mark.slow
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


def test_outside_judges_are_measured_on_the_stored_evidence(tmp_path):
    suite = ("-c", REPOSITORY / "examples/support-crew/crewgate.yaml")
    by_patronus = json.loads(SAMPLE.read_text())
    for each in by_patronus["labels"]:
        each["judge"]["model"] = "patronus/judge"
    (file := tmp_path / "labels.json").write_text(json.dumps(by_patronus))

    with outside_judge(lambda body: {"score": float("Go away" not in body["answer"])}) as server:
        said = calibrate(SAMPLE, "--judge", "outside/tone", *suite, env=server.environ)
        mixed = calibrate(file, "--judge", "outside/tone", *suite, env=server.environ, exit_code=2)
    assert "caught 2 of 2 real failures" in said.partition("outside/tone, on 3 labels")[2]
    assert "only by name" in mixed
    with outside_judge(patronus_reply(True)) as server:
        said = calibrate(file, "--judge", "patronus/glider", *suite, env=server.environ)
    assert "caught 0 of 2 real failures" in said.partition("patronus/glider, on 3 labels")[2]


def test_a_judge_is_measured_on_its_own_kind_in_a_run_that_also_asked_patronus(tmp_path):
    both = json.loads(SAMPLE.read_text())
    both["labels"][0]["judge"]["model"] = "patronus/judge"
    (file := tmp_path / "labels.json").write_text(json.dumps(both))
    suite = ("-c", REPOSITORY / "examples/support-crew/crewgate.yaml")
    with outside_judge({"score": 1}) as server:
        said = calibrate(file, "--judge", "outside/tone", *suite, env=server.environ)
    assert "outside/tone, on 2 labels" in said


def test_another_judges_saved_answers_measure_it_once(tmp_path):
    copy_example(tmp_path)
    words = (SAMPLE, "--save", "-c", tmp_path / "crewgate.yaml")
    assert "Name one with --judge" in calibrate(*words, exit_code=2)
    for reason in ("It is rude.", "It is curt."):
        with outside_judge({"score": 0, "reason": reason}) as server:
            calibrate(*words, "--judge", "outside/tone", env=server.environ)
    [measurement], notes = measurements_in(tmp_path)
    assert (measurement.model, notes) == ("outside/tone", [])
    assert measurement.agreement == JudgeAgreement(failures=2, caught=2, good=1, wrongly_failed=1)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 3}, "Upgrade it"),
        ({"format": None}, "is not a labels file"),
        ({"labels": []}, "at labels"),
        ({"sample_of": {"results": 2, "passed": 2}}, "cannot all come from the run"),
    ],
)
def test_a_bad_labels_file_is_refused(change, message, tmp_path):
    (tmp_path / "labels.json").write_text(json.dumps(json.loads(SAMPLE.read_text()) | change))
    assert message in calibrate(tmp_path / "labels.json", exit_code=2)
