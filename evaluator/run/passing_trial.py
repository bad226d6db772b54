"""Finds a passing trial of a case, which `mutate` and `probe` then change."""

from evaluator.plan import PlannedCase
from evaluator.run.session import Session
from evaluator.text import clip
from evaluator.trial.context import RunContext
from evaluator.trial.result import RecordedReplies, TrialResult

_TRIES = 3
"""A case that passes 80% of the time fails this many attempts once in 125 runs."""


async def find_passing_trial(
    session: Session, context: RunContext, planned: PlannedCase
) -> TrialResult:
    """Return a passing trial, or else the last attempt. The first attempt is a replay if it can be.

    It gives up early on a critical failure, a spent budget or a provider's fatal error.
    """
    for attempt in range(_TRIES):
        playback = None if attempt else session.recordings.playback(planned)
        result = await replay_or_run(session, context, planned, 1, playback)
        grade, is_fatal = result.graded, any(each.fatal for each in result.exchanges)
        if not grade or grade.outcome == "pass" or grade.critical_failure or is_fatal:
            break
    return result


async def replay_or_run(
    session: Session,
    context: RunContext,
    planned: PlannedCase,
    number: int,
    playback: RecordedReplies | None,
) -> TrialResult:
    """Run a trial from a recording. One that cannot go on live from there starts again, live."""
    result = await session.run_trial(context, planned, number, playback)
    if playback and not result.graded and not result.over_budget:
        return await session.run_trial(context, planned, number)
    return result


def is_excused(planned: PlannedCase, result: TrialResult) -> bool:
    """Return whether a quarantine or a dataset's allowance lets the case fail as this trial did."""
    dataset, grade = planned.case.dataset, result.graded
    may_fail = planned.quarantined or bool(dataset and dataset.min_rows_passing is not None)
    return may_fail and grade is not None and not grade.critical_failure


def why_not_passed(result: TrialResult, otherwise: str = "The run reached its budget.") -> str:
    """Return the message of the first check that a trial did not pass, or else `otherwise`."""
    checks = result.graded.checks if result.graded else ()
    return clip(next((c.message for c in checks if c.outcome != "pass"), otherwise), 600)
