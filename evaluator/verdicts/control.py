"""Compares a case that fails on a change with the same case run on the base commit, now.

The baseline says how a case did on other days. Only a control run can tell a harmful change from a
provider or a service that is having a bad day.
"""

import math

from evaluator.report.model import ControlOutcome
from evaluator.stats import PassCount, chance_of_decline, evidence_of_gap
from evaluator.verdicts.baseline_gate import FULL_TRIALS, NEVER_PASSES, STEADY
from evaluator.verdicts.counts import TrialCounts
from evaluator.verdicts.failures import new_failure
from evaluator.verdicts.gate import MinimumGate

_FIRST_TRIALS = 7
_TRIALS_A_ROUND = 4
_TRIALS_TO_SHOW_BROKEN = 10
"""A case that passes 60% of the time passes at most one of this many in 2 runs of 1,000."""
_BETTER = math.log(200)
_BETTER_AT_THE_END = math.log(2)
"""This is low because the change has already been found to fail, against its baseline."""
_PROBABLY_LOWER = 0.05
_PROVED_LOWER = 0.01
"""The p-value that blames a change for a fall of less than half."""


def next_control_size(control: TrialCounts) -> int:
    """Return how many graded trials the control should have after its next round."""
    return min(max(_FIRST_TRIALS, control.graded + _TRIALS_A_ROUND), FULL_TRIALS)


def control_outcome(
    gate: MinimumGate, change: TrialCounts, control: TrialCounts, base_minimum: float
) -> ControlOutcome | None:
    """Say how the base commit compares with the change, or return None while that is unclear.

    `gate` is the change's gate, which has found the case to fail or to be a known failure.
    """
    if control.graded < _FIRST_TRIALS:
        return None
    gap = evidence_of_gap(control.tally, change.tally)
    if gap >= _BETTER:
        return "better"
    if _is_shown_not_halved(gate, change, control, gap, base_minimum):
        is_new = new_failure(
            change.failures, change.graded, control.failures, control.graded, gate.cases
        )
        was_minimum_raised = base_minimum < gate.minimum
        if is_new or (was_minimum_raised and control.rate >= base_minimum):
            return "different"
        # A fall of less than half can take a case below its minimum too.
        is_ahead = control.rate >= gate.minimum or is_probably_lower(change.tally, control.tally)
        if change.rate >= gate.minimum or not is_ahead:
            return "alike"
    return _last_outcome(gate, change, control, gap) if control.graded >= FULL_TRIALS else None


def is_probably_lower(change: PassCount, control: PassCount) -> bool:
    """Say whether luck is an unlikely reason for the change to pass less often than the control."""
    return chance_of_decline([(control, change)]) <= _PROBABLY_LOWER


def _last_outcome(
    gate: MinimumGate, change: TrialCounts, control: TrialCounts, gap: float
) -> ControlOutcome:
    """Decide a control run that has used all its trials without showing the two to be alike."""
    # A change whose suite allows it few trials cannot earn an excuse by leaving room for doubt.
    if gap >= _BETTER_AT_THE_END or change.graded < FULL_TRIALS:
        return "better"
    if change.rate >= gate.minimum:
        return "unclear"
    if chance_of_decline([(control.tally, change.tally)]) <= _PROVED_LOWER:
        return "better"
    return "unclear" if control.failed else "different"


def _is_shown_not_halved(
    gate: MinimumGate, change: TrialCounts, control: TrialCounts, gap: float, base_minimum: float
) -> bool:
    if control.rate <= NEVER_PASSES and control.graded >= _TRIALS_TO_SHOW_BROKEN:
        return True
    # The history has already shown a known failure to be no worse, so the control need only
    # confirm that the base commit still fails, and no less than the change does.
    is_known = gate.decide(*change.decided_on) == "known"
    still_fails = control.rate < base_minimum and (gap <= 0 or control.rate <= change.rate)
    return gap <= STEADY or (is_known and still_fails)
