import socket
import subprocess
import sys

import pytest

from evaluator.errors import BadUsage, CannotEvaluate
from tests.support.sandboxes import sandbox


@pytest.fixture
def no_engine(tmp_path):
    return {"DOCKER_HOST": f"unix://{tmp_path}/absent.sock"}


def test_auto_falls_back_to_local_and_knows_why(root, no_engine):
    box = sandbox(root, environ=no_engine)
    assert box.name == "local"
    assert "no Docker Engine answers" in box.reason


@pytest.mark.parametrize(
    "asked", [{"network": False}, {"sandbox": "docker"}, {"settings": {"image": "crew"}}]
)
def test_what_needs_docker_never_falls_back(root, no_engine, asked):
    with pytest.raises(CannotEvaluate, match="needs Docker, and no Docker Engine answers"):
        sandbox(root, environ=no_engine, **asked)


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"network": False, "python": sys.executable}, "`network: false` needs Docker"),
        ({"network": False, "sandbox": "local"}, "`network: false` needs Docker"),
        ({"sandbox": "docker", "python": sys.executable}, "not in Docker"),
        ({"python": "no/such/python"}, "not a Python interpreter"),
    ],
)
def test_options_that_cannot_work_are_refused(root, asked, message):
    with pytest.raises(BadUsage, match=message):
        sandbox(root, **asked)


def test_auto_does_not_take_a_busy_engine_for_none(root, monkeypatch):
    monkeypatch.setattr("evaluator.sandbox.docker.engine._ANSWER_SECONDS", 0.05)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        host = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        with pytest.raises(CannotEvaluate, match="said nothing"):
            sandbox(root, environ={"DOCKER_HOST": host})


def test_the_docker_sdk_is_not_imported_until_it_is_needed():
    code = "import sys, evaluator.sandbox.choose; print('docker' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
