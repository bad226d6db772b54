"""Why a run took place, which decides how it is compared and recorded."""

from dataclasses import dataclass

from evaluator.history.records import RunRecord, run_record_of
from evaluator.report.model import Report, RunPolicy


@dataclass(frozen=True, kw_only=True)
class Trigger:
    """The event that started a run. The default is a run on someone's own machine."""

    default_branch: bool = False
    proposal: bool = False
    """Whether the run tests a pull request or a merge group, in any tier."""
    scheduled: bool = False
    run: int = 0
    """The CI job's number, or zero outside CI."""
    attempt: int = 1

    def is_night(self, policy: RunPolicy) -> bool:
        """Say whether a run under this policy counts as a nightly run."""
        return not self.proposal and (self.scheduled or policy.nightly)

    def tests_a_change(self, policy: RunPolicy) -> bool:
        """Say whether the run tests code that the default branch may not have yet."""
        return not (self.default_branch or self.is_night(policy))

    def record(self, report: Report) -> RunRecord:
        """Reduce the report to what the history keeps of it."""
        night = self.is_night(report.policy)
        return run_record_of(report, run=self.run, attempt=self.attempt, night=night)
