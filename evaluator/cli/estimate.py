"""What a run would do, and about what it would cost: `crewgate run --dry-run`."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import starmap

from rich.table import Table

from evaluator.errors import BadUsage
from evaluator.plan import Plan, PlannedCase
from evaluator.report.model import Report
from evaluator.report.reading import REPORT_FILE, read_report
from evaluator.report.terminal import make_console, plain_text
from evaluator.report.totals import total_usage
from evaluator.report.wording import dollars
from evaluator.run.budget import amount_of
from evaluator.run.recordings import RunRecordings
from evaluator.run.setup import redactor_for
from evaluator.text import clip, count, listing
from evaluator.verdicts.baseline_gate import FULL_TRIALS

_MOST_ROWS = 40


@dataclass(frozen=True)
class _Line:
    planned: PlannedCase
    replayable: bool
    usd: float | None
    """For one live trial."""

    @property
    def fewest(self) -> int:
        return 0 if self.replayable else self.planned.gate.trials_to_pass

    @property
    def most(self) -> int:
        return self.planned.gate.max_trials


def print_plan(plan: Plan) -> None:
    console, replays = make_console(), RunRecordings(plan, redactor_for(plan))
    costs = _costs_last_time(plan)
    lines = [
        _Line(planned, replays.playback(planned) is not None, costs.get(planned.case.name))
        for planned in plan.selected
    ]
    table = Table("Case", "Checks", "Live trials", "Each", box=None, pad_edge=False)
    for line in lines[:_MOST_ROWS]:
        trials = f"{line.fewest} to {line.most}{', replayed first' * line.replayable}"
        each = "unknown" if line.usd is None else f"${line.usd:.4f}"
        name, checks = clip(line.planned.case.name, 60), str(len(line.planned.expect))
        table.add_row(plain_text(name), checks, trials, each)
    cases = f"{count(len(lines), 'case')} of {len(plan.cases):,}"
    console.print(
        plain_text(f"The {plan.tier_name} tier would run {cases}, on {plan.project.entry}.\n")
    )
    console.print(table)
    console.print(plain_text("\n" + "\n".join(_totals(plan, lines))))


def _totals(plan: Plan, lines: list[_Line]) -> Iterator[str]:
    fewest, most = sum(line.fewest for line in lines), sum(line.most for line in lines)
    yield f"That is {count(fewest, 'live trial')} if every one passes, and {most:,} at the most."
    if known := [line.usd for line in lines if line.usd is not None]:
        usual = sum(known) / len(known)
        each = [(usual if line.usd is None else line.usd, line) for line in lines]
        low = dollars(sum(usd * line.fewest for usd, line in each))
        high = dollars(sum(usd * line.most for usd, line in each))
        yield f"At the last run's prices, that costs {low}, and {high} at the most."
    else:
        yield "The cost is unknown until a run has used a model with a known price."
    if plan.tier.probes:
        yield "The tier also runs probes. `crewgate probe --dry-run` gives their cost."
    if plan.base:
        yield f"A case that fails also gets up to {FULL_TRIALS} trials on the base commit."
    budget = plan.suite.settings.budget.model_dump(exclude={"trial"}, exclude_none=True)
    if budget:
        yield f"The budget stops it at {listing(starmap(amount_of, budget.items()), 'or')}."
    yield "Nothing was built or run."


def _costs_last_time(plan: Plan) -> dict[str, float]:
    """By case, from the baseline or else the last run, with the judge's share spread evenly."""
    report = Report(tier="", verdict="error")
    with contextlib.suppress(BadUsage):
        report = read_report(plan.options.baseline or plan.options.out / REPORT_FILE)
    judge = report.judge_usage.cost_usd if report.judge_usage else 0
    costs = {}
    for case in report.cases:
        # A trial that was replayed, even in part, paid less than a live one would.
        live = [r.usage for r in case.records if r.counts and not r.usage.replayed_calls]
        if live and judge is not None and (usd := total_usage(live).cost_usd) is not None:
            costs[case.name] = usd / len(live) + judge / report.trials
    return costs
