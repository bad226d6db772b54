"""Answering a model call from a recording, when the request is the same."""

from evaluator.replay.difference import Difference
from evaluator.replay.player import Player
from evaluator.replay.recording import RecordedCall, Recording, Shelf
from evaluator.replay.volatile import Volatility, today

__all__ = ["Difference", "Player", "RecordedCall", "Recording", "Shelf", "Volatility", "today"]
