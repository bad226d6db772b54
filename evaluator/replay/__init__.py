"""Answering a model call from a recording, when the request is the same."""

from evaluator.replay.difference import Difference
from evaluator.replay.player import Player
from evaluator.replay.recording import Call, Recording, Shelf
from evaluator.replay.volatile import Volatility, today

__all__ = ["Call", "Difference", "Player", "Recording", "Shelf", "Volatility", "today"]
