"""How a trial's crew ended, and the sentence that tells the user why."""

import dataclasses
from typing import Any

from pydantic import BaseModel

from evaluator.checks.limit import describe_loop
from evaluator.text import clip
from evaluator.trace import Ending, Raised, Trace
from evaluator.trial.limits import LimitEnforcer


class KickoffResult(BaseModel):
    """How the crew's latest kickoff ended: the worker's reply, or ours if it sent none."""

    ending: Ending = "finished"
    reason: str | None = None
    raised: Raised | None = None
    output: str | None = None
    result: Any = None
    also_yielded: tuple[str, ...] = ()
    whole: bool = False


def cut_short(how: str, limits: LimitEnforcer) -> KickoffResult:
    """Return the result of a kickoff whose process ended before it replied."""
    limit = limits.stopped_at
    if limits.began is None:
        how = f"it passed {limit}" if limit else how
        return KickoffResult(ending="unrunnable", reason=f"Loading the project failed: {how}.")
    if limit:
        return KickoffResult(ending="stopped", reason=f"It was stopped at {limit}.")
    return KickoffResult(ending="crashed", reason=f"It crashed: {how}.")


def never_started(trace: Trace, entry: str) -> Trace:
    """Explain an empty trial by its log, since launchers often catch an error and print it."""
    reason = f"{entry} ended with no answer, and started no crew."
    if printed := "\n".join(clip(line, 300) for line in trace.log.strip().splitlines()[-12:]):
        reason += f" The last that it printed:\n{printed}"
    return dataclasses.replace(trace, ending="unrunnable", reason=reason)


def describe_ending(trace: Trace) -> str | None:
    """Say why a trial did not finish, naming the loop that it was in or what it raised."""
    if trace.ending == "stopped":
        return f"{trace.reason} {describe_loop(trace)}".strip()
    if trace.ending == "raised" and trace.raised:
        return f"It raised {trace.raised.types[0]}: {clip(trace.raised.message, 400)}"
    return trace.reason
