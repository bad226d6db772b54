"""Tags say nothing about what a case does, so they must not cost it its baseline."""

import pytest

from evaluator.compare.comparison import NamedReport, compare_runs
from evaluator.plan import outline
from evaluator.plan.fingerprints import inputs_fingerprint


def tagged(repository, tags):
    repository.suite({"name": "a", "inputs": {"order": 1}, "tags": tags})


@pytest.mark.parametrize("is_stored_with_tags", [False, True])
@pytest.mark.parametrize(
    ("before", "after"),
    [([], ["x"]), (["x"], ["x"]), (["x"], ["x", "y", "z"]), (["y"], ["x", "y"])],
)
def test_adding_tags_keeps_the_baseline(
    repository, monkeypatch, before, after, is_stored_with_tags
):
    tagged(repository, before)
    with monkeypatch.context() as format_1:
        if is_stored_with_tags:
            format_1.setattr(outline, "inputs_fingerprint", with_tags)
        repository.record(nights=2)
    tagged(repository, after)

    report = repository.run().report

    assert (report.cases[0].baseline.status, report.cases[0].baseline.trials) == ("steady", 10)
    assert report.baseline.weakened == []


def with_tags(suite, case):
    return inputs_fingerprint(suite, case, case.settings.tags)


def test_a_report_that_was_stored_with_tags_can_still_be_compared(repository, monkeypatch):
    tagged(repository, ["x"])
    with monkeypatch.context() as format_1:
        format_1.setattr(outline, "inputs_fingerprint", with_tags)
        before = repository.run().report

    comparison = compare_runs(
        NamedReport("old", before), NamedReport("new", repository.run().report)
    )

    assert [case.name for case in comparison.cases] == ["a"]
