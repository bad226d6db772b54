"""Decides one case from its trials: whether it needs more, and what its verdict is."""

import dataclasses
from typing import NamedTuple

from evaluator.report.model import ControlRecord, TrialRecord, Verdict
from evaluator.text import count
from evaluator.verdicts.baseline_gate import BaselineGate
from evaluator.verdicts.control import is_probably_lower
from evaluator.verdicts.counts import TrialCounts
from evaluator.verdicts.failures import new_failure
from evaluator.verdicts.gate import MinimumGate

_SPARE_TRIALS = 2
"""Every case may replace at least this many trials that could not be graded."""
_STARTS_LEFT_OUT = "Trials that began from last night's recording are left out of that."


class Decision(NamedTuple):
    """A case's verdict, with the reason for it in a sentence."""

    verdict: Verdict
    reason: str


def can_use_more_trials(gate: MinimumGate, counts: TrialCounts) -> bool:
    """Say whether another trial could still change or inform the case's verdict."""
    is_over = counts.critical_failure or counts.unrunnable or counts.replay == "pass"
    return not (is_over or _has_too_many_errors(gate, counts))


def trials_wanted(gate: MinimumGate, counts: TrialCounts) -> int:
    """Return how many trials to launch next, which is zero once no more would help."""
    return gate.needed(*counts.decided_on) if can_use_more_trials(gate, counts) else 0


def why_irreplaceable(record: TrialRecord) -> str | None:
    """If other trials cannot make up for this one, which could not be graded, say why.

    What kept a critical check from being graded may be the very harm that it looks for, as when a
    crew drops the table that the check reads. An outage or a judge's fault is not the crew's doing.
    """
    ungraded = (c for c in record.checks if c.critical and c.outcome == "error" and not c.judged)
    if record.outcome == "error" and not record.replayed and any(ungraded):
        return f"A critical check could not be graded in trial {record.number}."
    return None


def decide_case(
    gate: MinimumGate,
    counts: TrialCounts,
    control: ControlRecord | None = None,
    *,
    allow_known: bool = True,
) -> Decision:
    """Return the case's verdict. It is `error` if the trials are too few for the gate."""
    if counts.critical_failure:
        return Decision("fail", "A critical check failed.")
    if counts.replay == "pass" and not counts.obstacle:
        return Decision("pass", "Its replay passed.")
    if counts.replay and counts.missing_secret and not counts.graded:
        return Decision("fail", "Its replay failed, and there is no key to confirm that with.")
    if control and control.outcome:
        decision = _decide_beside_control(gate, counts.beside_control, control, allow_known)
        if counts.beside_control is not counts:
            decision = Decision(decision.verdict, f"{decision.reason} {_STARTS_LEFT_OUT}")
    else:
        decision = _decide_on_live_trials(gate, counts)
        if decision.verdict == "known" and control and _is_behind(counts, control):
            unfinished = "The control run ended before it showed whether this change is the cause."
            decision = Decision("error", f"{_both_rates(counts, control)}. {unfinished}")
    is_blocked = counts.obstacle and decision.verdict != "fail"
    return Decision("error", counts.obstacle or "") if is_blocked else decision


def gate_for_saved_trials(gate: MinimumGate, counts: TrialCounts) -> MinimumGate:
    """Return the gate to use when no more trials can be run.

    Where the usual gate would ask for more, the plain pass rate is compared with the minimum.
    Trials that could not be graded cannot be replaced, so they must be too few to change a pass.
    """
    if gate.decide(*counts.decided_on) or counts.graded <= counts.errors:
        return gate
    if counts.passed / (counts.graded + counts.errors) < gate.minimum <= counts.rate:
        return gate
    trials = counts.graded
    return dataclasses.replace(gate, min_trials=trials, max_trials=trials, rule="exact")


def _has_too_many_errors(gate: MinimumGate, counts: TrialCounts) -> bool:
    """Ungraded trials are replaced until they outnumber both the graded ones and the minimum."""
    return counts.errors > max(counts.graded, gate.min_trials, _SPARE_TRIALS)


def _decide_on_live_trials(gate: MinimumGate, counts: TrialCounts) -> Decision:
    rate, minimum = _rate(counts), _minimum(gate)
    verdict = gate.decide(*counts.decided_on)
    known = gate.known_failures if isinstance(gate, BaselineGate) else None
    if isinstance(gate, BaselineGate) and known is not None and verdict in ("known", "unsure"):
        return _decide_known_failure(gate, counts, verdict, dict(known))
    if verdict == "fail" or (counts.failed and gate.minimum == 1 and known is None):
        return Decision("fail", f"{rate}, {_why_it_fails(gate, counts)}.")
    if verdict == "unsure" and not gate.proves_below_minimum(0, gate.max_trials):
        return Decision("unsure", f"{rate}. `trials.max` is too low to prove a failure.")
    if verdict == "unsure":
        return Decision("unsure", f"{rate}, too close to {minimum} to tell.")
    if verdict == "pass":
        return Decision("pass", f"{rate}.")
    return Decision("error", _why_undecided(gate, counts, rate))


def _why_it_fails(gate: MinimumGate, counts: TrialCounts) -> str:
    passed, failed = counts.decided_on
    if isinstance(gate, BaselineGate) and gate.proves_fall(passed, failed):
        return f"which is proved worse than the baseline's {_of(*gate.baseline)}"
    if isinstance(gate, BaselineGate) and gate.known_failures is not None:
        return f"which does not show it to be as good as the baseline's {_of(*gate.baseline)}"
    if gate.rule != "exact" and gate.minimum < 1 and gate.proves_below_minimum(passed, failed):
        return f"which proves it below {_minimum(gate)}"
    return f"which is below {_minimum(gate)}"


def _decide_known_failure(
    gate: BaselineGate, counts: TrialCounts, verdict: Verdict, known: dict[str, int]
) -> Decision:
    rate, trials = _rate(counts), gate.baseline[1]
    if way := new_failure(counts.failures, counts.graded, known, trials, gate.cases):
        return Decision(
            "fail",
            f"{rate}. The baseline fails too, but differently: {counts.failures[way]} of these "
            f"trials fail in a way that {_of(known.get(way, 0), trials)} did there.",
        )
    baseline = f"The baseline fails too, with {_of(*gate.baseline)}"
    if verdict == "known":
        return Decision("known", f"{rate}. {baseline}.")
    return Decision("unsure", f"{rate}. {baseline}, and it is unclear whether this is worse.")


def _decide_beside_control(
    gate: MinimumGate, counts: TrialCounts, control: ControlRecord, allow_known: bool
) -> Decision:
    both = _both_rates(counts, control)
    if control.outcome == "better" and _is_behind(counts, control):
        return Decision("fail", f"{both}, so this change is the cause.")
    if control.outcome == "better":
        return Decision("fail", f"{both}. That does not show this change to be as good.")
    if control.outcome == "different":
        return Decision("fail", f"{both}. The base commit does not fail in this way.")
    if counts.rate >= gate.minimum:
        return Decision("pass", f"{both}.")
    if control.outcome == "unclear":
        verdict: Verdict = "unsure" if allow_known else "fail"
        return Decision(verdict, f"{both}. It is unclear whether this change is the cause.")
    is_new = isinstance(gate, BaselineGate) and gate.baseline[0] / gate.baseline[1] >= gate.minimum
    cause = (
        "Both fail alike, so the model or a service has changed, or the base commit is broken."
        if is_new
        else "Both fail alike, so the cause is the base commit, the model or a service."
    )
    return Decision("known" if allow_known else "fail", f"{both}. {cause}")


def _is_behind(counts: TrialCounts, control: ControlRecord) -> bool:
    return is_probably_lower(counts.beside_control.tally, (control.passed, control.trials))


def _both_rates(counts: TrialCounts, control: ControlRecord) -> str:
    return f"{_rate(counts)}, and {_of(control.passed, control.trials)} on the base commit just now"


def _why_undecided(gate: MinimumGate, counts: TrialCounts, rate: str) -> str:
    if counts.missing_secret:
        return f"It was not run. {counts.missing_secret}"
    if counts.unrunnable:
        return f"{'An app' if counts.app_did_not_start else 'The crew'} could not start."
    if _has_too_many_errors(gate, counts) or counts.errors >= max(counts.graded, 1):
        total = counts.graded + counts.errors + bool(counts.replay)
        return f"{counts.errors} of {count(total, 'trial')} could not be graded."
    if counts.replay and not counts.graded:
        return "Its replay failed, and no live trial was graded to confirm that."
    if not counts.graded:
        return "The run ended before any of its trials was graded."
    return f"The run ended before it was decided: {rate}."


def _rate(counts: TrialCounts) -> str:
    return f"{counts.passed} of {count(counts.graded, 'trial')} passed"


def _minimum(gate: MinimumGate) -> str:
    return f"the minimum of {gate.minimum * 100:g}%"


def _of(part: int, whole: int) -> str:
    return f"{part:,} of {whole:,}"
