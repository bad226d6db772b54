"""Things that a user's machine may lack, and CI may not."""

import os
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).parents[2]


def need(condition, reason):
    """Skip without it, except under `.ci/run`, where nothing may be skipped."""
    if condition:
        return
    if os.environ.get("CREWGATE_TESTS_NO_SKIP"):
        pytest.fail(reason)
    pytest.skip(reason)


def shared_data(name):
    path = REPOSITORY.parent / "shared" / "data" / name
    need(path.exists(), f"the public data ../shared/data/{name} is not beside the checkout")
    return path
