"""Runs a suite's cases a few times to see which checks they pass, for `init --observe`."""

import asyncio
import os
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from evaluator.errors import BadUsage, CannotEvaluate
from evaluator.options import RunOptions
from evaluator.plan import Plan, make_plan
from evaluator.report.model import CaseReport, Report
from evaluator.report.reading import read_trace
from evaluator.starter.checks import ProposedCheck
from evaluator.starter.observed_checks import held_every_time
from evaluator.starter.suite import is_todo
from evaluator.text import count, quote
from evaluator.trace import Trace

TRIALS = 3
MOST_CASES = 10

Runner = Callable[[Plan], Report]


@dataclass(frozen=True, kw_only=True)
class ObservedChecks:
    """The checks that passed in every observed trial of one case."""

    case: str
    trials: int
    checks: list[ProposedCheck]
    traces: list[Trace]
    """Every trial of the case, including those that were errors."""

    @property
    def caveat(self) -> str:
        return (
            f"These held in {self.trials} of {count(self.trials, 'trial')}. They say what the crew "
            "did, not what it should do: keep those that you mean."
        )


def observe(options: RunOptions, run: Runner) -> list[ObservedChecks]:
    """Run the selected cases in a temporary folder, so that the user's last results are kept."""
    with tempfile.TemporaryDirectory(prefix="crewgate-") as out:
        options = replace(options, out=Path(out))
        plan = make_plan(options, os.environ)
        _check(plan)
        report = run(plan)
        if report.problem:
            raise CannotEvaluate(report.problem)
        return [_of_case(case, options.out) for case in report.cases if case.records]


def observe_draft(text: str, options: RunOptions, run: Runner) -> ObservedChecks:
    """Observe a suite that has not been saved yet, given as text."""
    # The file goes where the suite will be, because its paths and `.env` are found from there.
    with tempfile.NamedTemporaryFile(dir=options.config.parent, prefix=".", suffix=".yaml") as file:
        Path(file.name).write_text(text, encoding="utf-8")
        return observe(replace(options, config=Path(file.name), case=()), run)[0]


def _check(plan: Plan) -> None:
    if len(plan.selected) > MOST_CASES:
        raise BadUsage(
            f"--observe takes up to {MOST_CASES} cases, and the suite has "
            f"{len(plan.selected):,}. Choose some with --case."
        )
    for case in (planned.case for planned in plan.selected):
        given = case.settings
        if any(map(is_todo, (*given.inputs.values(), *given.args, *given.answers))):
            raise BadUsage(
                f"The case {quote(case.name)} still has a TODO, and a run of it would show "
                "nothing. Fill it in, then run `crewgate init --observe` again."
            )


def _of_case(case: CaseReport, out: Path) -> ObservedChecks:
    traces = [read_trace(out / record.trace) for record in case.records]
    sound = [trace for trace in traces if not trace.fault]
    if not any(trace.ending == "finished" for trace in sound):
        why = traces[0].fault or traces[0].refusal or traces[0].reason
        raise CannotEvaluate(f"No trial of {quote(case.name)} ran to its end. {why}")
    sound.sort(key=lambda trace: (trace.ending != "finished", trace.trial))
    checks = asyncio.run(held_every_time(sound))
    return ObservedChecks(case=case.name, trials=len(sound), checks=checks, traces=traces)
