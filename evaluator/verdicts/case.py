"""Decides one case from its trials: whether it needs more, and what its verdict is."""

import dataclasses
from dataclasses import dataclass
from typing import NamedTuple

from evaluator.checks.base import Outcome
from evaluator.report.model import Verdict
from evaluator.text import count
from evaluator.verdicts.gate import MinimumGate

_SPARE_TRIALS = 2
"""Every case may replace at least this many trials that could not be graded."""


class Decision(NamedTuple):
    """A case's verdict, with the reason for it in a sentence."""

    verdict: Verdict
    reason: str


@dataclass(frozen=True, kw_only=True)
class TrialCounts:
    """Everything about a case's trials that its verdict depends on."""

    passed: int = 0
    failed: int = 0
    errors: int = 0
    critical_failure: bool = False
    unrunnable: bool = False
    """Whether the crew failed to start in some trial."""
    replay: Outcome | None = None
    """The outcome of a trial that a recording answered in full. It is no part of the counts."""
    missing_secret: str | None = None
    """A message that names the key or variable without which no live trial can run."""
    obstacle: str | None = None
    """A message that says why the case has no trials that could be graded."""

    @property
    def graded(self) -> int:
        return self.passed + self.failed


def trials_wanted(gate: MinimumGate, counts: TrialCounts) -> int:
    """Return how many trials to launch next, which is zero once no more would help."""
    is_over = counts.critical_failure or counts.unrunnable or counts.replay == "pass"
    if is_over or _has_too_many_errors(gate, counts):
        return 0
    return gate.needed(counts.passed, counts.failed)


def decide_case(gate: MinimumGate, counts: TrialCounts) -> Decision:
    """Return the case's verdict. It is `error` if the trials are too few for the gate."""
    if counts.critical_failure:
        return Decision("fail", "A critical check failed.")
    if counts.replay == "pass":
        return Decision("pass", "Its replay passed.")
    if counts.replay and counts.missing_secret and not counts.graded:
        return Decision("fail", "Its replay failed, and there is no key to confirm that with.")
    return _decide_on_live_trials(gate, counts)


def gate_for_saved_trials(gate: MinimumGate, counts: TrialCounts) -> MinimumGate:
    """Return the gate to use when no more trials can be run.

    Where the usual gate would ask for more, the plain pass rate is compared with the minimum.
    """
    if gate.decide(counts.passed, counts.failed) or counts.graded <= counts.errors:
        return gate
    trials = counts.graded
    return dataclasses.replace(gate, min_trials=trials, max_trials=trials, rule="exact")


def _has_too_many_errors(gate: MinimumGate, counts: TrialCounts) -> bool:
    """Ungraded trials are replaced until they outnumber both the graded ones and the minimum."""
    return counts.errors > max(counts.graded, gate.min_trials, _SPARE_TRIALS)


def _decide_on_live_trials(gate: MinimumGate, counts: TrialCounts) -> Decision:
    rate = f"{counts.passed} of {count(counts.graded, 'trial')} passed"
    minimum = f"the minimum of {gate.minimum * 100:g}%"
    verdict = gate.decide(counts.passed, counts.failed)
    if (counts.failed and gate.minimum == 1) or (verdict == "fail" and gate.rule == "exact"):
        return Decision("fail", f"{rate}, which is below {minimum}.")
    if verdict == "fail":
        return Decision("fail", f"{rate}, which proves it below {minimum}.")
    if verdict == "unsure" and gate.trials_to_fail is None:
        reason = f"{rate}. The tier's `trials.max` is too low ever to prove a failure."
        return Decision("unsure", reason)
    if verdict == "unsure":
        return Decision("unsure", f"{rate}, too close to {minimum} to tell.")
    if verdict == "pass":
        return Decision("pass", f"{rate}.")
    return Decision("error", _why_undecided(gate, counts, rate))


def _why_undecided(gate: MinimumGate, counts: TrialCounts, rate: str) -> str:
    if counts.obstacle:
        return counts.obstacle
    if counts.missing_secret:
        return f"It was not run. {counts.missing_secret}"
    if counts.unrunnable:
        return "The crew could not start."
    if _has_too_many_errors(gate, counts) or counts.errors >= max(counts.graded, 1):
        total = counts.graded + counts.errors + bool(counts.replay)
        return f"{counts.errors} of {count(total, 'trial')} could not be graded."
    if counts.replay and not counts.graded:
        return "Its replay failed, and no live trial was graded to confirm that."
    if not counts.graded:
        return "The run ended before any of its trials was graded."
    return f"The run ended before it was decided: {rate}."
