"""Traces with blind spots and notices, as they were first stored."""

import dataclasses
import json
from pathlib import Path

import pytest

from evaluator.report.reading import read_trace

SAMPLES = Path(__file__).with_name("trace-with-blind-spots")


@pytest.mark.parametrize(
    ("name", "field"), [("paused.json", "blind_spots"), ("failed-tool.json", "notices")]
)
def test_blind_spots_and_notices_open_whole(name, field):
    [stored] = json.loads((SAMPLES / name).read_text())[field]
    [opened] = getattr(read_trace(SAMPLES / name), field)
    assert json.loads(json.dumps(dataclasses.asdict(opened))).items() >= stored.items()
