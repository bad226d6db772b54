"""Tells whether a case fails in the same way as before, or in a new one.

A way of failing is the fingerprint of a check, or a crash with its kind of exception. A trial that
crashed counts only as that crash, since its checks failed for want of an answer.
"""

from collections.abc import Mapping

from evaluator.history.records import CRASH, crash_key
from evaluator.report.model import TrialRecord
from evaluator.stats import chance_of_decline

FailureCounts = Mapping[str, int]
"""The number of trials that failed in each way."""

_FALSE_ALARMS = 0.01


def ways_of_failing(record: TrialRecord) -> set[str]:
    """Return the ways in which one trial failed."""
    failed = {check.fingerprint for check in record.checks if check.outcome == "fail"}
    return {crash_key(record.crash)} if CRASH in failed else failed


def new_failure(
    now: FailureCounts, trials: int, before: FailureCounts, trials_before: int, cases: int
) -> str | None:
    """Return a way of failing that is new or has become much more common, if there is one.

    `cases` is the number of cases among which the chance of a false alarm is shared.
    """
    is_only_way = len({*now, *before}) == 1  # The gate has already tested that one.
    for way, failures in now.items():
        earlier = before.get(way, 0)
        # A rare slip is absent from many baselines. One in every other trial is not.
        if not earlier and 2 * failures >= trials:
            return way
        pair = (trials_before - earlier, trials_before), (trials - failures, trials)
        if not is_only_way and chance_of_decline([pair]) <= _FALSE_ALARMS / cases / len(now):
            return way
    return None
