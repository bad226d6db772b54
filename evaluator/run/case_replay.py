"""Chooses the recorded trial that each trial of a case replays."""

from evaluator.plan import PlannedCase
from evaluator.replay.selection import SAMPLE_SIZE
from evaluator.run.recordings import RecordingPlayback, RunRecordings
from evaluator.trial.result import TrialResult


class CaseReplay:
    """Replays a case's recorded routes in turn, and then the starts of its sample if it changed.

    The sample is used in the order in which it was run, with its failures. The gate therefore sees
    what it would have seen of wholly live trials.
    """

    def __init__(self, recordings: RunRecordings, planned: PlannedCase) -> None:
        self._recordings, self._planned = recordings, planned
        self.route: int | None = 0
        """The route to replay next, or None once the case is known to be unchanged or changed."""
        self._position: int | None = None
        """The place in the sample of the next start to reuse, or None if none is to be reused."""

    def next_playback(self) -> RecordingPlayback | None:
        """Return what the case's next trial replays, or None if it is to be wholly live."""
        if self.route is not None:
            route, self.route = self.route, None
            return self._recordings.playback(self._planned, route)
        if self._position is None or self._position >= SAMPLE_SIZE:
            return None
        self._position += 1
        return self._recordings.start(self._planned, self._position - 1)

    def counts(self, playback: RecordingPlayback, result: TrialResult) -> bool:
        """Take note of a trial that had a playback, and say whether it counts for its case."""
        if result.crew.must_restart:  # The trials that could go on would be an unfair sample.
            self._position = None
            return True
        if playback.route is None:
            return True
        passed = bool(result.graded and result.graded.outcome == "pass")
        if result.was_replayed:
            if passed and playback.route + 1 < len(playback.recording.routes):
                self.route = playback.route + 1
            return self.route is None  # The case has not passed until its last route has.
        if not (self._planned.reuses_starts and playback.recording.sample):
            return True
        is_in_turn = playback.trial.position == 0
        self._position = int(is_in_turn)
        # Out of turn, it was chosen for having passed, so another pass would flatter the change.
        return is_in_turn or not passed
