from evaluator.checks.judgement import Judgement
from evaluator.history.triage import triaged
from evaluator.report.markdown import render_comment
from evaluator.report.model import CheckRecord, FailureSummary, TrialRecord
from tests.support.nights import SAID
from tests.support.reports import HOSTILE, Page, failing_case, report


def test_each_trouble_is_labelled_and_those_alike_are_grouped(repository):
    repository.suite(*"abcdefg")
    repository.record()
    result = repository.run({"a": "1", "b": "1", "c": "1..", "d": "s", "e": "e", "f": "e"})
    assert [case.triage for case in result.report.cases] == [
        *("regression", "regression", "flaky crew", "stale test"),
        *("infrastructure", "infrastructure", None),
    ]
    assert [(cause.triage, cause.evidence, cause.cases) for cause in result.report.causes] == [
        ("regression", SAID, ["a", "b"]),
        ("infrastructure", "OpenAI answered 503.", ["e", "f"]),
    ]


def test_only_what_has_got_worse_is_called_a_regression(repository):
    repository.record({"a": "1"})
    repository.suite("a", "b", "new")
    cases = repository.run(dict.fromkeys(["a", "b", "new"], "1")).report.cases
    assert [case.triage for case in cases] == ["failing crew", "regression", "failing crew"]


def test_a_case_that_was_cut_short_while_failing_is_no_fault_of_the_infrastructure():
    [case] = triaged(report(failing_case(verdict="error", blocking=False))).cases
    assert case.triage == "failing crew"


def test_the_judge_is_blamed_only_for_failures_that_hang_on_it():
    wavering = CheckRecord(check="judge", outcome="fail", judged=Judgement(unstable=True))
    firm = CheckRecord(check="output", outcome="fail")
    trials = (
        TrialRecord(number=1, outcome="fail", trace="", seconds=1, checks=checks)
        for checks in ([wavering], [wavering, firm])
    )
    cases = triaged(report(*(failing_case(records=[trial]) for trial in trials))).cases
    assert [case.triage for case in cases] == ["unstable judge", "failing crew"]


def test_stale_tests_are_grouped_by_the_name_that_they_lack():
    failures = (FailureSummary(check="calls", message=f'No tool "{n}".', stale=True) for n in "XYX")
    cases = (failing_case(str(n), failures=[each]) for n, each in enumerate(failures))
    assert [cause.cases for cause in triaged(report(*cases)).causes] == [["0", "2"]]


def test_a_shared_cause_stays_text():
    page = Page(render_comment(triaged(report(*[failing_case(HOSTILE, HOSTILE)] * 2))))
    assert "One cause (2 cases, failing crew)" in page.text
    assert "@octocat" not in page.outside_code
    assert "img" not in page.tags
