"""The first format of `rehearsal.json` keeps every field."""

import json
from pathlib import Path

from evaluator.rehearsal.model import RehearsalReport
from tests.released.test_compatibility import assert_whole


def test_a_stored_rehearsal_opens_whole():
    stored = json.loads((Path(__file__).with_name("rehearsal-1") / "rehearsal.json").read_text())
    assert_whole(stored, RehearsalReport.model_validate(stored).model_dump(mode="json"))
