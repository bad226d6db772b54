import pytest

from evaluator.errors import BadUsage


@pytest.fixture
def tagged(repository):
    tags = {"a": ["Billing", "slow path"], "b": "shipping", "c": []}
    repository.suite(*({"name": name, "tags": each} for name, each in tags.items()))
    return repository


def ran(result):
    return [name for name, case in result.cases.items() if case.verdict != "skipped"]


def test_a_run_takes_the_cases_that_have_any_of_the_tags(tagged):
    assert ran(tagged.run({}, "--tag", "billing")) == ["a"]
    assert ran(tagged.run({}, "--tag", "billing", "--tag", "shipping", "--case", "b")) == ["b"]
    result = tagged.command("run", env={"CREWGATE_TAG": "slow path\nshipping\n"})
    assert (ran(result), result.report.policy.filtered) == (["a", "b"], True)


def test_a_misspelt_tag_is_refused_even_beside_a_correct_one(tagged):
    result = tagged.run({}, "--tag", "billing", "--tag", "shiping")
    assert (result.exit_code, "Did you mean `shipping`?" in result.output) == (2, True)


def test_shards_with_different_tags_are_not_merged(tagged):
    for number, tag in enumerate(["billing", "shipping"], 1):
        tagged.run({}, "--tag", tag, "--shard", f"{number}/2", "--out", f"parts/{number}")
    with pytest.raises(BadUsage, match="not from one run"):
        tagged.command("merge", "parts")


def test_a_misspelt_case_is_refused_beside_a_correct_one(tagged):
    assert tagged.run({}, "--case", "a", "--case", "bb").exit_code == 2
    assert ran(tagged.run({}, "--case", "a", "--case", "b")) == ["a", "b"]
