"""Replay: answer a model call from a recording when its request has not changed."""

from evaluator.replay.difference import RequestDifference
from evaluator.replay.player import RecordingPlayer
from evaluator.replay.recording import RecordedCall, Recording, RecordingStore
from evaluator.replay.volatile import RequestMatcher, today

__all__ = [
    "RecordedCall",
    "Recording",
    "RecordingPlayer",
    "RecordingStore",
    "RequestDifference",
    "RequestMatcher",
    "today",
]
