"""The facts about a case's trials from which its verdict follows."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from evaluator.checks.base import Outcome
from evaluator.stats import PassCount


@dataclass(frozen=True, kw_only=True)
class TrialCounts:
    """Everything about a case's trials that its verdict depends on."""

    passed: int = 0
    failed: int = 0
    errors: int = 0
    failures: Mapping[str, int] = field(default_factory=dict)
    """The number of live trials that failed in each way, as `verdicts.failures` names them."""
    before_control: tuple[int, int] | None = None
    """The passes and failures when the gate decided, if a control run has added trials since."""
    wholly_live: "TrialCounts | None" = None
    """The counts without the trials that began from a recording, if there are any such trials."""
    critical_failure: bool = False
    unrunnable: bool = False
    """Whether the crew failed to start in some trial."""
    app_did_not_start: bool = False
    """Whether that was because one of the suite's apps did not start."""
    replay: Outcome | None = None
    """The outcome of a trial that a recording answered in full. It is no part of the counts."""
    missing_secret: str | None = None
    """A message that names the key or variable without which no live trial can run."""
    obstacle: str | None = None
    """A message that says why the case cannot pass on these trials, whatever they show."""

    @property
    def graded(self) -> int:
        return self.passed + self.failed

    @property
    def tally(self) -> PassCount:
        return self.passed, self.graded

    @property
    def rate(self) -> float:
        return self.passed / self.graded

    @property
    def beside_control(self) -> "TrialCounts":
        """The counts to compare with a control run, which is wholly live.

        A recorded start escapes a model that has got worse since the night, so the trials that
        began from one may count against a change, but never for it.
        """
        live = self.wholly_live
        return live if live and live.graded and live.rate < self.rate else self

    @property
    def decided_on(self) -> tuple[int, int]:
        """The passes and failures that the gate's own verdict rests on."""
        return self.before_control or (self.passed, self.failed)
