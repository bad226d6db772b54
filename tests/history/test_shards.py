import shutil
from pathlib import Path

import pytest

from evaluator.errors import BadUsage, CannotEvaluate
from evaluator.options import RunOptions, Shard
from evaluator.plan import make_plan
from tests.support.nights import Crew

TRIALS = {"r0": "1", "r5": "1", "a": "1", "b": "1..", "c": "1.", "d": "e", "e": "2"}


def run_shards(repository, *words, of=4, trials=TRIALS):
    for number in range(1, of + 1):
        repository.run(trials, "--shard", f"{number}/{of}", "--out", f"parts/{number}", *words)


@pytest.mark.parametrize("tier", ["smoke", "nightly"])
def test_four_shards_merge_to_the_report_of_one_run(repository, tier):
    Path("rows.csv").write_text("id\n" + "".join(f"r{n}\n" for n in range(10)))
    rows = {"dataset": "rows.csv", "name": "{id}", "min_rows_passing": 0.8}
    repository.suite(rows, *"abcde", {"name": "late", "tiers": ["nightly"]})
    repository.record({"e": "2"})
    whole = repository.run(TRIALS, "--tier", tier)
    run_shards(repository, "--tier", tier)
    merged = repository.command("merge", "parts", "--out", "all", "--history", "kept")
    assert merged.exit_code == whole.exit_code == 1
    assert len(whole.report.verdicts) >= 4
    ids = {"__all__": {"records": {"__all__": {"trace_id"}}}}
    different = {"started_at": True, "commit": True, "cases": ids}
    assert merged.report.model_dump(exclude=different) == whole.report.model_dump(exclude=different)
    assert all(Path("all", c.records[0].trace).exists() for c in merged.report.cases if c.records)


def test_the_shards_share_one_bound_on_false_alarms_and_one_budget(repository):
    repository.suite(*"abcdefghij", budget={"usd": 2, "model_calls": 99, "minutes": 5})
    plans = [make_plan(RunOptions(shard=Shard(number, 4)), {}) for number in range(1, 5)]
    budgets = [plan.suite.settings.budget for plan in plans]
    assert sorted(p.case.name for plan in plans for p in plan.selected) == list("abcdefghij")
    assert {p.gate.cases for plan in plans for p in plan.selected} == {10}
    assert sum(budget.usd for budget in budgets) == pytest.approx(2)
    assert [budget.model_calls for budget in budgets] == [29, 29, 19, 19]
    assert {budget.minutes for budget in budgets} == {5}


def test_a_case_is_in_the_same_shard_in_every_tier_and_the_shards_are_even(repository):
    repository.suite(
        {"name": "x", "tiers": ["nightly"]}, "a", {"name": "y", "tiers": ["nightly"]}, "b"
    )

    def dealt(tier):
        plans = (make_plan(RunOptions(tier=tier, shard=Shard(number, 2)), {}) for number in (1, 2))
        return ["".join(planned.case.name for planned in plan.selected) for plan in plans]

    assert (dealt("smoke"), dealt("nightly")) == (["a", "b"], ["xa", "yb"])


def test_a_shard_with_no_case_is_no_fault(repository):
    run_shards(repository, trials={})
    repository.run({}, "--shard", "4/4", "--out", "parts/4", problem="Every case was skipped.")
    assert repository.command("merge", "parts").exit_code == 0


def test_a_shard_that_was_cut_short_keeps_the_run_from_green(repository):
    run_shards(repository, trials={})
    repository.run({}, "--shard", "2/4", "--out", "parts/2", problem="It reached its budget.")
    merged = repository.command("merge", "parts")
    assert (merged.exit_code, merged.report.problem) == (3, "Shard 2/4: It reached its budget.")


def test_a_missing_repeated_or_foreign_shard_is_an_error(repository):
    def refused(error, said, *words):
        with pytest.raises(error, match=said):
            repository.command("merge", *words)

    run_shards(repository, of=2)
    refused(CannotEvaluate, "missing: 2/2", "parts/1")
    refused(CannotEvaluate, "no shard's report in gone", "parts/1", "gone")
    refused(BadUsage, "1/2 is repeated", "parts", str(shutil.copytree("parts/1", "copy")))
    refused(BadUsage, "among the folders", "parts/1", "parts/2", "--out", "parts/1")
    repository.run({}, "--out", "other")
    refused(BadUsage, "holds a whole run", "parts/1", "other")
    repository.run({}, "--shard", "2/3", "--out", "other")
    refused(BadUsage, "number of shards differs", "parts/1", "other")
    repository.suite("a", "b", "c", min_pass_rate=0.5)
    repository.run({}, "--shard", "2/2", "--out", "other")
    refused(BadUsage, "not from one run: the plan", "parts/1", "other")


@pytest.mark.parametrize("shard", ["0/4", "5/4", "2", "a/b"])
def test_a_malformed_shard_is_refused(repository, shard):
    result = repository.run({}, "--shard", shard)
    assert (result.exit_code, "as in 2/4" in result.output) == (2, True)


@pytest.mark.parametrize("mistake", [["--tier", "nighty"], ["--trials", "many"], ["--nope"]])
def test_a_shard_that_is_refused_does_not_leave_its_old_green_report_to_merge(repository, mistake):
    run_shards(repository, of=2, trials={})
    second = ["--shard", "2/2", "--out", "parts/2"]
    assert repository.run({}, *second, *mistake, "--dry-run").exit_code == 2
    assert repository.command("merge", "parts", "--out", "all").exit_code == 0
    assert repository.run({}, *second, *mistake).exit_code == 2
    with pytest.raises(CannotEvaluate, match="a shard is missing: 2/2"):
        repository.command("merge", "parts", "--out", "all")
    assert Path("parts/2/report.stale.json").exists()


def test_a_mistake_does_not_cost_a_whole_run_its_report(repository):
    repository.run()
    refused = repository.run({}, "--tier", "nighty")
    assert (refused.exit_code, refused.report.verdict) == (2, "pass")


def test_a_second_run_into_the_same_folder_is_refused_and_touches_nothing(repository):
    class Interrupted(Crew):
        def evaluate(self, *arguments):
            report = super().evaluate(*arguments)
            before = sorted(Path(".crewgate").rglob("*"))
            self.second = repository.run()
            assert sorted(Path(".crewgate").rglob("*")) == before
            return report

    first = repository.command("run", crew=(crew := Interrupted({"a": "1"})))
    assert (crew.second.exit_code, first.report.verdict) == (2, "fail")
    assert "another run is writing to .crewgate" in crew.second.output
    assert repository.run().exit_code == 0
