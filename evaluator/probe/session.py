"""The two ways to run probes: by themselves, or after the cases of a tier that has `probes`."""

import contextlib
import dataclasses

from evaluator.errors import BadUsage, CannotEvaluate, MissingSecret
from evaluator.plan import Plan
from evaluator.probe.model import ProbeReport
from evaluator.probe.options import ProbeOptions
from evaluator.probe.planning import plan_for_probing
from evaluator.probe.trials import ProbeRun
from evaluator.report.model import Report
from evaluator.report.store import exclusive_use
from evaluator.run.live import run_live
from evaluator.run.progress import ProgressListener
from evaluator.run.session import Session, open_session
from evaluator.run.setup import missing_variables_message, sandbox_for
from evaluator.sandbox.base import Sandbox
from evaluator.trial.context import RunContext
from evaluator.verdicts.run import settled


def probe(
    plan: Plan, progress: ProgressListener, options: ProbeOptions, sandbox: Sandbox | None = None
) -> ProbeReport:
    """Probe the plan's cases. A run that is cut short still reports the trials that finished."""
    report = ProbeReport(is_dry_run=options.dry_run)
    if not plan.selected:
        reasons = dict.fromkeys(planned.skipped or "" for planned in plan.cases)
        raise CannotEvaluate(f"There is no case to probe. {' '.join(reasons)}")
    if missing := missing_variables_message(plan):
        raise MissingSecret(missing)
    plan = plan_for_probing(plan, options, report)
    if script := plan.options.model_script:
        report.notes.append(f"The model was scripted, by {script.name}, so no real one was tested.")

    async def start_and_probe(session: Session) -> None:
        async with session.start_trials() as context:
            await ProbeRun(session, context, options, report).run()

    with (
        exclusive_use(plan.options.out),
        open_session(plan, progress, lambda plan: sandbox or sandbox_for(plan)) as session,
    ):
        try:
            if plan.cases:
                session.supervise(start_and_probe(session))
        except CannotEvaluate as error:
            report.problems.append(str(error))
        report.usage = session.budget.usage
        report.notes += [*session.recordings.notes, *session.budget.notes]
    if options.only and not (report.results or report.problems):
        raise BadUsage("--only: no probe has such a name. Run with --dry-run alone to list them.")
    return report


def run_with_probes(session: Session) -> Report:
    """Run the session's cases and then its tier's probes, within the one budget."""
    options, found = ProbeOptions.for_tier(session.plan.tier), ProbeReport()
    plan = plan_for_probing(session.plan, options, found)

    async def run_probes(context: RunContext) -> None:
        if missing := missing_variables_message(plan):
            found.problems.append(missing)
            return
        async with contextlib.AsyncExitStack() as stack:
            # Blocking a host cuts a container off its network, and the cases must keep theirs.
            if plan.suite.settings.hosts != context.plan.suite.settings.hosts:
                context = await stack.enter_async_context(session.start_other_project(plan))
            context = dataclasses.replace(context, plan=plan)
            await ProbeRun(session, context, options, found, follows_gate=True).run()

    report = run_live(session, then=run_probes)
    if report.problem:
        found.problems.append("The run ended early, so there may be more probes than these.")
    return settled(report.model_copy(update={"probes": found.summary}))
