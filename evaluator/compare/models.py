"""Run one suite on each of several models."""

import contextlib
import dataclasses
from collections.abc import Sequence

from evaluator.compare.comparison import NamedReport
from evaluator.compare.swap import ModelSwap, check_models
from evaluator.errors import CannotEvaluate
from evaluator.pipeline import Pipeline
from evaluator.plan import Plan
from evaluator.report.model import Report, TrialRecord
from evaluator.report.store import exclusive_use
from evaluator.report.views import write_views
from evaluator.run.case_progress import CaseProgress
from evaluator.run.live import run_live
from evaluator.run.progress import ProgressListener
from evaluator.run.setup import redactor_for, sandbox_for
from evaluator.sandbox.base import Sandbox
from evaluator.text import count, listing, quote, slug

_TRIALS_TO_APPEAR = 3
"""After this many trials per case, an `--agent` that has made no call is taken to be misspelt."""


def run_on_each_model(
    plan: Plan,
    models: Sequence[str],
    agent: str | None,
    progress: ProgressListener,
    sandbox: Sandbox | None = None,
) -> list[NamedReport]:
    """Run the suite once for each model, writing each report to its own folder under `compare`."""
    check_models(models)
    runs = []
    with exclusive_use(plan.options.out):
        for number, model in enumerate(models, start=1):
            progress.say(f"Running {agent or 'every agent'} on {model}.")
            out = plan.options.out / "compare" / f"{number}-{slug(model)}"
            own = dataclasses.replace(plan, options=dataclasses.replace(plan.options, out=out))
            name = f"{model} ({number})" if models.count(model) > 1 else model
            runs.append(NamedReport(name, _run_on(own, ModelSwap(model, agent), progress, sandbox)))
    return runs


def _run_on(
    plan: Plan, swap: ModelSwap, progress: ProgressListener, sandbox: Sandbox | None
) -> Report:
    out, redactor = plan.options.out, redactor_for(plan)
    note = f"`crewgate compare` asked for {swap.model} for {swap.agent or 'every agent'}."
    report = Pipeline(
        display=lambda _: contextlib.nullcontext(_SwapMonitor(plan, swap, progress)),
        publish=lambda report: write_views(report, out),
        choose_sandbox=lambda plan: sandbox or sandbox_for(plan),
    ).run(dataclasses.replace(plan, divert=swap, notes=(note,)), run_live)
    if problem := report.problem or _unused(swap) or _unanswered(swap, report):
        raise CannotEvaluate(
            redactor.text(
                f"The run on {swap.model} cannot be compared. {problem}\nIts report is in {out}."
            )
        )
    return report


def _unused(swap: ModelSwap) -> str | None:
    """Explain a run in which no request had its model swapped."""
    if swap.swapped:
        return None
    if not (swap.agent and swap.callers):
        whose = " from a known agent" if swap.agent else ""
        return f"No model call{whose} came through the gateway, so there was nothing to swap."
    return (
        f"--agent: {quote(swap.agent)} made no model call through the gateway. "
        f"Name one that did: {listing(map(quote, swap.callers), 'or')}."
    )


def _unanswered(swap: ModelSwap, report: Report) -> str | None:
    """Explain a run in which the model rejected every request, which must not score 0%."""
    if any(spend.role == "crew" and swap.is_for(spend.agent) for spend in report.spending):
        return None
    said = (each.message for case in report.cases for each in case.failures + case.ungraded)
    return f"It answered no call. {next(said, '')}"


class _SwapMonitor(ProgressListener):
    """Stops a run as soon as it is clear that it is not using the requested model."""

    def __init__(self, plan: Plan, swap: ModelSwap, shown: ProgressListener) -> None:
        self._swap, self._shown = swap, shown
        self._cases, self._decided = len(plan.selected), 0
        self._finished = 0

    def say(self, line: str) -> None:
        self._shown.say(line)

    def trial_finished(self, case: CaseProgress, record: TrialRecord) -> None:
        self._shown.trial_finished(case, record)
        self._finished += record.outcome != "error"
        if self._swap.refusal:
            raise CannotEvaluate(self._swap.refusal)
        if not self._swap.agent and case.bypassed_gateway:
            raise CannotEvaluate(
                "Some of the crew's model calls bypass the gateway, where they cannot be "
                "swapped. Name an --agent whose calls do not, or compare two reports."
            )
        if self._finished >= _TRIALS_TO_APPEAR * self._cases and (why := _unused(self._swap)):
            raise CannotEvaluate(why)

    def case_decided(self, case: CaseProgress) -> None:
        self._decided += 1
        self._shown.say(f"{self._decided} of {count(self._cases, 'case')} done.")
