"""What a run tells whoever is watching."""

from evaluator.report.model import TrialRecord
from evaluator.run.case_progress import CaseProgress


class ProgressListener:
    """Says nothing. A display overrides what it shows."""

    def say(self, line: str) -> None:
        """A stage of the set-up."""

    def trial_finished(self, tally: CaseProgress, record: TrialRecord) -> None:
        pass

    def case_decided(self, tally: CaseProgress) -> None:
        pass
