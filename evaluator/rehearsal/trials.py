"""Runs one trial of each case of a rehearsal."""

import asyncio
from dataclasses import dataclass, replace

from evaluator.gateway import GatewaySession
from evaluator.plan import PlannedCase
from evaluator.project.locate import outline
from evaluator.rehearsal.variables import stand_ins, variables_in_error
from evaluator.trace import Trace
from evaluator.trial.context import RunContext
from evaluator.trial.runner import Trial

_MOST_RETRIES = 5
SECONDS_AFTER_A_MODEL = 60.0
"""How long a trial may go on once it has shown what a rehearsal is for. Many crews sleep and retry
when they do not like an answer.
"""


@dataclass(frozen=True, kw_only=True)
class RehearsedTrial:
    """One trial of a rehearsal, with the gateway's record of its calls and requests."""

    planned: PlannedCase
    trace: Trace
    session: GatewaySession
    reached_a_model: bool
    added_variables: tuple[str, ...]
    """The variables that the suite does not list, and that this trial was given stand-ins for."""


async def rehearse_cases(context: RunContext) -> list[RehearsedTrial]:
    """Run the first case until it starts, and then the others with the variables that it took."""
    first, *others = context.plan.selected
    trial = await _start(context, first)
    rest = (_run(context, planned, trial.added_variables) for planned in others)
    return [trial, *await asyncio.gather(*rest)] if trial.reached_a_model else [trial]


async def _start(context: RunContext, planned: PlannedCase) -> RehearsedTrial:
    """Run a case, and run it again with more variables for as long as that gets it further.

    They are not all given at first, since many are optional and switch on a service.
    """
    trial = await _run(context, planned, ())
    in_source = () if trial.reached_a_model else outline(context.plan.project).variables
    for _ in range(_MOST_RETRIES):
        if trial.reached_a_model or not (further := await _with_more(context, trial, in_source)):
            break
        trial = further
    return trial


async def _with_more(
    context: RunContext, trial: RehearsedTrial, in_source: tuple[str, ...]
) -> RehearsedTrial | None:
    """Try the variables that the error names, and then all those that the source reads."""
    for names in (variables_in_error(trial.trace), in_source):
        known = {*context.env, *trial.added_variables}
        if new := [name for name in stand_ins(names) if name not in known]:
            again = await _run(context, trial.planned, (*trial.added_variables, *new))
            if again.reached_a_model or _failure(again.trace) != _failure(trial.trace):
                return again
    return None


def _failure(trace: Trace) -> object:
    """Identify how a trial failed. A traceback would differ by the trial's own folder."""
    return (trace.raised.types, trace.raised.message) if trace.raised else trace.ending


def _was_answered(session: GatewaySession) -> bool:
    return any(exchange.generates and exchange.usage for exchange in session.exchanges)


async def _stop_soon_after_a_model(trial: Trial) -> None:
    while not _was_answered(trial.session):
        await asyncio.sleep(0.5)
    await asyncio.sleep(SECONDS_AFTER_A_MODEL)
    trial.stop(f"a rehearsal's limit of {SECONDS_AFTER_A_MODEL:g} s after the first model call")


async def _run(context: RunContext, planned: PlannedCase, added: tuple[str, ...]) -> RehearsedTrial:
    context = replace(context, env=context.env | stand_ins(added))
    async with Trial.open(context, planned) as trial:
        watch = asyncio.create_task(_stop_soon_after_a_model(trial))
        try:
            trace = await trial.run(1)
        finally:
            watch.cancel()
    answered = _was_answered(trial.session)
    # A model class of the crew's own may answer without any request.
    answered |= any(span.status == "ok" for span in trial.bypassed)
    return RehearsedTrial(
        planned=planned,
        trace=trace,
        session=trial.session,
        reached_a_model=answered and trace.ending != "unrunnable",
        added_variables=added,
    )
