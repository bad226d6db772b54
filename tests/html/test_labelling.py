"""Labelling the judge's results in the HTML report, in a real browser."""

import pytest

from evaluator.calibration.correction import corrected_pass_rate
from evaluator.calibration.labels import read_labels
from evaluator.checks.judgement import Judgement, JudgeOpinion
from evaluator.files import write_atomically
from evaluator.report.html import render_html
from evaluator.report.html.labelling import labelling_data
from evaluator.report.model import CaseReport, CheckRecord, Report, RunPolicy
from evaluator.trace import Trace
from evaluator.verdicts.run import with_rates

ANSWERS = {"Happy to help.": 1.0, "Go away, please. </script><b>": 0.9, "Go away.": 0.1}


def judged_report(saved, answers=ANSWERS, key="judge"):
    records = []
    for number, (answer, score) in enumerate(answers.items(), 1):
        outcome = "pass" if score >= 0.7 else "fail"
        opinion = JudgeOpinion(
            subject="The answer is polite", outcome=outcome, scores=[score], reason="Its tone."
        )
        judged = Judgement(model="scripted", minimum=0.7, opinions=[opinion])
        checks = [CheckRecord(check=key, outcome=outcome, judged=judged)]
        trace = Trace(inputs={"message": "I want a refund."}, output=answer)
        [record] = saved((outcome, trace), checks=checks)
        records.append(record.model_copy(update={"number": number}))
    case = CaseReport(name="refund", verdict="fail", records=records)
    return with_rates(
        Report(tier="smoke", verdict="fail", cases=[case], policy=RunPolicy(min_trials=3))
    )


def test_a_person_labels_blind_from_the_keyboard_and_saves_a_file(browser, saved, tmp_path):
    write_atomically(tmp_path / "report.html", render_html(judged_report(saved), tmp_path))
    page = browser.new_page()
    page.goto((tmp_path / "report.html").as_uri() + "#label")
    dialog = page.locator("#labelling")
    assert dialog.bounding_box() == {"x": 0, "y": 0, **page.viewport_size}
    page.keyboard.press("y")
    page.keyboard.press("u")
    for _ in ANSWERS:
        shown = dialog.inner_text()
        assert "Is this true? The answer is polite" in shown
        assert not any(hint in shown for hint in ("Its tone", "pass", "fail", "0."))
        page.keyboard.press("n" if "Go away" in shown else "y")
    assert "3 of 3 labelled" in dialog.inner_text()
    with page.expect_download() as download:
        page.keyboard.press("s")
    file = read_labels(download.value.path())
    page.close()
    assert (file.sample_of.results, file.sample_of.passed) == (3, 2)
    assert corrected_pass_rate(file.labels, file.sample_of.pass_rate).rate == pytest.approx(1 / 3)
    assert {each.evidence.answer: (each.met, each.judge.score) for each in file.labels} == {
        answer: ("Go away" not in answer, score) for answer, score in ANSWERS.items()
    }


def test_a_patronus_result_is_put_as_a_question_about_passing(saved, tmp_path):
    assert "deserve to pass" in labelling_data(judged_report(saved, key="patronus"), tmp_path)


def test_a_sample_that_lost_a_trace_is_not_called_random(saved, tmp_path):
    report = judged_report(saved)
    (tmp_path / report.cases[0].records[0].trace).unlink()
    assert '"sampleOf":null' in labelling_data(report, tmp_path)


def test_long_evidence_is_cut_and_says_so(saved, tmp_path):
    data = labelling_data(judged_report(saved, {"word " * 50_000: 1.0}), tmp_path)
    assert len(data) < 21_000
    assert '"cut":true' in data
