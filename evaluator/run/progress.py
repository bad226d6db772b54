"""The events by which a run reports its progress."""

from evaluator.report.model import TrialRecord
from evaluator.run.case_progress import CaseProgress


class ProgressListener:
    """Receives a run's progress and ignores it. A display overrides the events that it shows."""

    def say(self, line: str) -> None:
        """Receive a line about the set-up, such as the start of a build."""

    def trial_finished(self, case: CaseProgress, record: TrialRecord) -> None:
        """Receive a trial that has just been added to its case."""

    def case_decided(self, case: CaseProgress) -> None:
        """Receive a case that will get no more trials."""
