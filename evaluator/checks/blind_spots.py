"""Decides what a trial's blind spots mean for the grade of a check.

Every check's grade passes through here, so a check only has to declare the evidence it needs.
"""

from evaluator.checks.base import Check, Evidence, Grade
from evaluator.trace import BlindSpot, Kind, Trace
from evaluator.trace.record import is_named


def doubt_grade(grade: Grade, check: Check, evidence: Evidence, *, never: bool) -> Grade:
    """Turn a grade into an error if what was out of sight could have reversed it.

    What was seen stands: a violation still fails, and an event that a check looks for still passes.
    """
    if check.looks_for_event and not never:
        rests_on_absence = grade.outcome == "fail" and not grade.witnessed
    else:
        rests_on_absence = grade.outcome == "pass"
    spot = next(
        (spot for spot in evidence.blind_spots if _affects(spot, check, evidence.trace)), None
    )
    if not (spot and rests_on_absence):
        return grade
    return out_of_sight(spot)


def out_of_sight(spot: BlindSpot) -> Grade:
    """Return the grade of a check that this blind spot keeps from being decided."""
    remedy = f"To grade only what was seen, add `{spot.cause}` to `allow_blind_spots`."
    return Grade("error", f"Part of the trial was out of sight. {spot.reason} {remedy}")


def _affects(spot: BlindSpot, check: Check, trace: Trace) -> bool:
    def may_concern(kind: Kind, hidden: str | None) -> bool:
        """A blind spot of one agent or tool does not concern a check that names only others."""
        named = [name for kinds, name in check.references() if kind in kinds]
        if not (hidden and named and check.reads_only_references):
            return True
        return any(is_named(trace, kind, hidden, name) for name in named)

    is_needed = any(aspect in check.needed_evidence() for aspect in spot.hides)
    return is_needed and may_concern("agent", spot.agent) and may_concern("tool", spot.tool)
