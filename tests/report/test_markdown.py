import re

import pytest

from evaluator.report.example import example_trial
from evaluator.report.markdown import render_comment, render_summary
from evaluator.report.model import (
    CaseBaseline,
    DatasetReport,
    FailureSummary,
    ReplayDivergence,
    RunBaseline,
    SharedCause,
    UsageTotals,
    ValueChange,
)
from tests.support.reports import Page, case, failing_case, rate, report, unreached_case
from tests.support.traces import span, trace

WHOLE_COMMENT = """\
### ❌ 1 of 2 cases fails · smoke · `a1b2c3d`

Pass rate 12% (2–47%) · 8 trials · gpt-4o-mini · 7,200 tokens · $0.04 · 41 s

| Case | Pass rate (95% interval) | Minimum | Verdict |
| --- | --- | --- | --- |
| order status goes to billing | 0/7 (0–35%) | 80% | ❌ fail |

#### order status goes to billing

- Expected Support Triage Specialist to hand `A1092` to Billing Resolver. It answered alone. \
(7 of 7 trials)

Its pass rate is proved to be below 80%.

Trial 1, traced in `traces/order-status/1.json`:

```mermaid
sequenceDiagram
    actor p0 as User
    participant p1 as Support Triage Specialist
    p0->>p1: Is order A1092 still pending?
    p1-->>p0: Yes, it is.
```

```sh
crewgate run --case 'order status goes to billing'
```

<details><summary>Pass rate by kind of check</summary>

| Checks on | Pass rate (95% interval) |
| --- | --- |
| answers | 100% (68–100%) |
| handoffs | 0% (0–35%) |

The chance that a case passes k trials in a row: pass^2 40%.

</details>

<details><summary>1 passing case</summary>

| Case | Pass rate (95% interval) | Minimum | Verdict |
| --- | --- | --- | --- |
| greeting is answered | 1/1 (21–100%) | 80% | ✅ pass |

</details>

<sub>[Full results and traces](https://example.com/run) · crewgate 1.0.0 · docker sandbox</sub>
"""

UNSURE = case("unsure", verdict="unsure", passed=14, trials=20)
ROW = failing_case("row 3", blocking=False, dataset="cases.csv")


def dataset(verdict, passing):
    return DatasetReport(
        name="cases.csv", verdict=verdict, rows=10, rows_passing=passing, min_rows_passing=0.9
    )


def test_a_failing_run_reads_from_the_verdict_down_to_the_evidence():
    layers = {"delegation": rate(0, 7), "output": rate(8, 8)}
    run = report(case(), failing_case(), layers=layers, pass_k={1: 0.5, 2: 0.4}, sandbox="docker")
    assert render_comment(run, run_url="https://example.com/run") == WHOLE_COMMENT


@pytest.mark.parametrize(
    ("run", "headline"),
    [
        (report(case()), "✅ 1 case passes"),
        (report(case(), case(), case(verdict="skipped", trials=0)), "✅ All 2 cases pass"),
        (report(case(), UNSURE), "✅ 1 of 2 cases passes, 1 unsure"),
        (report(failing_case(), failing_case(), unreached_case()), "❌ 2 of 3 cases fail"),
        (report(case(), unreached_case()), "⚠️ 1 of 2 cases could not be evaluated"),
        (report(case(), verdict="error", complete=False), "⚠️ The run did not finish"),
        (report(unreached_case()), "⚠️ Nothing was evaluated"),
        (
            report(case(), ROW, datasets=[dataset("pass", 9)]),
            "✅ 1 of 2 cases passes, 1 row within a dataset's allowance",
        ),
    ],
)
def test_the_headline_says_whether_to_merge(run, headline):
    assert render_comment(run).startswith(f"### {headline} · smoke")


def test_troubled_cases_are_listed_worst_first_and_never_as_plain_passes():
    outage = FailureSummary(check="trial", message="The provider answered 503.", trials=3)
    run = report(
        case("wobbly", passed=2, trials=3, flaky=True),
        UNSURE,
        unreached_case("cut off", errors=3, ungraded=[outage]),
        failing_case("broken"),
    )
    comment = render_comment(run)
    assert [line for line in comment.splitlines() if line.startswith("|")][2:] == [
        "| broken | 0/7 (0–35%) | 80% | ❌ fail |",
        "| cut off | 3 not evaluated | 80% | ⚠️ not evaluated |",
        "| unsure | 14/20 (48–85%) | 80% | ⚠️ unsure |",
        "| wobbly | 2/3 (21–94%) | 80% | ⚠️ flaky |",
    ]
    assert "The provider answered 503. (3 trials not evaluated)" in comment
    assert "passing case" not in comment


def test_a_run_that_could_not_start_gives_its_cause_and_the_end_of_its_log():
    problem = "The build failed.\n" + "Downloading\n" * 5_000 + "No solution found"
    stopped = unreached_case(
        errors=1, ungraded=[FailureSummary(check="trial", message="The build failed.")]
    )
    comment = render_comment(report(stopped, unreached_case(), problem=problem))
    assert "Nothing was evaluated" in comment
    assert "The build failed." in comment
    assert "No solution found" in comment
    assert "table" not in Page(comment).tags


def test_a_cancelled_run_says_so_in_its_heading():
    comment = render_comment(report(case(verdict="error"), complete=False, problem="Cancelled."))
    assert comment.splitlines()[0].endswith("incomplete")
    assert "| 1/1 (21–100%) | 80% | ⚠️ not evaluated |" in comment


def test_a_dataset_shows_its_share_beside_its_minimum():
    comment = render_comment(report(failing_case(), datasets=[dataset("fail", 5)]))
    assert "❌ `cases.csv`: 5 of 10 rows passed, and 90% must." in comment


@pytest.mark.parametrize(("cost", "shown"), [(None, "cost unknown"), (0.0004, "under $0.01")])
def test_a_cost_is_never_shown_as_nothing_unless_it_is(cost, shown):
    assert shown in render_comment(report(case(), usage=UsageTotals(live_calls=1, cost_usd=cost)))


def test_a_rate_is_never_rounded_up_to_perfect():
    assert "Pass rate 99% (99–99%)" in render_comment(report(case(passed=999, trials=1000)))


def test_another_suite_and_a_variant_are_named_in_the_heading():
    comment = render_comment(report(case(), suite="billing/crewgate.yaml"), variant="large")
    assert "· smoke · `billing/crewgate.yaml` · large · `a1b2c3d`" in comment


def test_a_long_trial_keeps_its_start_and_its_end():
    tries = (span("handoff", "B", input=f"try {n}", status="claimed") for n in range(100))
    example = example_trial(trace(span("agent", "A", *tries)), "")
    comment = render_comment(report(failing_case(example=example)))
    assert "Note over p0: 78 more steps" in comment
    assert re.findall(r"p1-xp2: \(claimed, never ran\) try (\d+)", comment) == [
        str(n) for n in (*range(17), *range(95, 100))
    ]


def regressed(name, change):
    return failing_case(name, baseline=CaseBaseline(status="new failure", changes=[change]))


def test_a_change_that_the_cases_share_is_said_once_and_others_under_their_cases():
    alike = render_comment(report(regressed("a", "the prompt"), regressed("b", "the prompt")))
    assert alike.count("the prompt") == 1
    assert alike.index("the prompt") < alike.index("#### a")
    unlike = render_comment(report(regressed("a", "the prompt"), regressed("b", "a tool")))
    places = [unlike.index(text) for text in ("#### a", "the prompt", "#### b", "a tool")]
    assert places == sorted(places)


def test_a_cause_names_its_cases_unless_they_are_all_that_are_in_trouble():
    causes = [SharedCause(triage="regression", evidence="It answered alone.", cases=["a", "b"])]
    a, b, c = map(failing_case, "abc")
    assert "Seen in" not in render_comment(report(a, b, causes=causes))
    assert 'Seen in "a" and "b".' in render_comment(report(a, b, c, causes=causes))


@pytest.mark.parametrize(("shown", "first"), [(UNSURE, "A note."), (failing_case(), "| Case")])
def test_notes_come_before_a_pass_and_after_a_failure(shown, first):
    comment = render_comment(report(shown, notes=["A note."]))
    assert min(["A note.", "| Case"], key=comment.index) == first


def test_many_changes_to_the_suite_are_all_listed_but_mostly_folded():
    baseline = RunBaseline(runs=1, weakened=[f"Check {n} is gone." for n in range(20)])
    shown, rest = render_comment(report(case(), baseline=baseline)).split(
        "14 more changes</summary>"
    )
    assert (shown.count("is gone"), rest.count("is gone")) == (6, 14)


def test_what_is_left_out_of_ended_replays_is_said():
    cases = (
        case(divergence=ReplayDivergence(what=f"Change {n}", diff="+" * 2_000)) for n in range(7)
    )
    comment = render_comment(report(*cases))
    assert comment.count("+…\n```") == 5
    assert "2 more replay differences" in comment


def test_a_trials_cost_beside_the_baseline_is_never_shown_as_nothing():
    baseline = RunBaseline(runs=1, cost_usd=ValueChange(before=0.00012, after=0.00003))
    assert "costs $0.000030 (-75%)" in render_comment(report(case(), baseline=baseline))


def test_the_summary_holds_what_the_comment_has_no_room_for():
    run = report(*(failing_case(f"case {number}") for number in range(60)))
    assert "case 59" not in render_comment(run)
    assert "30 more cases in the full results" in render_comment(run)
    assert "#### case 59" in render_summary(run)


def test_triage_has_a_column_only_where_it_adds_to_the_verdicts():
    new, stale = failing_case(triage="regression"), failing_case(triage="stale test")
    assert "| Triage |" not in render_comment(report(new))
    assert "| Triage |" in render_comment(report(new, stale))
