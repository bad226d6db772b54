"""The example, through `crewgate run`, in real containers. All of these share one image."""

import json
import os
import shutil
import signal
import subprocess
import sys
import uuid
from pathlib import Path

import pytest

from tests.support.images import base_image, build_options, build_variables, engine
from tests.support.model import serve_script
from tests.support.needs import REPOSITORY, need
from tests.support.sandboxes import eventually, exists, running, write

pytestmark = [pytest.mark.docker, pytest.mark.slow]

EXAMPLE = REPOSITORY / "examples" / "support-crew"
KEY = "not-a-real-key-4711"
SOCKET = Path("/var/run/docker.sock")

WRAPPER = """
import os, pathlib, subprocess
from support_crew.crew import SupportCrew

def run(customer_message):
    if customer_message.startswith("sleep"):
        subprocess.run(customer_message.split())
    if customer_message == "hoard":
        hoard = [b"x" * 2**20 for _ in range(3000)]
    if customer_message == "look around":
        seen = [path.read_bytes() for path in pathlib.Path("/proc").glob("[0-9]*/environ")]
        assert os.getuid() and "eth0" not in os.listdir("/sys/class/net")
        assert not any(b"real-key" in variables for variables in seen)
        assert not [*pathlib.Path("/crewgate").rglob(".env"), *pathlib.Path().rglob(".git")]
    return SupportCrew().crew().kickoff(inputs={"customer_message": customer_message})
"""


@pytest.fixture
def project(tmp_path):
    return shutil.copytree(EXAMPLE, tmp_path / "crew", ignore=shutil.ignore_patterns(".*"))


@pytest.fixture
def provider():
    with serve_script(EXAMPLE / "scripted-model.yaml") as model:
        yield {"OPENAI_BASE_URL": model.url, "OPENAI_API_KEY": KEY}


def start(project, provider, messages, **more):
    cases = [
        {
            "name": text,
            "inputs": {"customer_message": text},
            "expect": [{"output": {"contains": "9"}}],
        }
        for text in messages
    ]
    suite = {"crew": "src/wrapper.py:run", "cases": cases, **more}
    write(project, {"crewgate.yaml": json.dumps(suite), "src/wrapper.py": WRAPPER})
    return subprocess.Popen(
        [Path(sys.executable).with_name("crewgate"), "run", "--sandbox=docker", "--trials=1"],
        cwd=project,
        env=os.environ | provider | build_variables(),
    )


def cases(project):
    report = json.loads((project / ".crewgate/report.json").read_text())
    return {case["name"]: case for case in report["cases"]}


def test_with_no_network_a_crew_reaches_its_model_but_no_secret_nor_all_memory(project, provider):
    write(project, {".env": f"OPENAI_API_KEY={KEY}", ".git/config": ""})
    messages, limit = ["look around", "sleep 3", "hoard"], {"trial_memory_mb": 700}
    assert start(project, provider, messages, network=False, sandbox=limit).wait() == 1
    assert [cases(project)[name]["verdict"] for name in messages] == ["pass", "pass", "fail"]
    assert "memory" in cases(project)["hoard"]["failures"][0]["message"]


def test_a_trial_that_fills_the_container_takes_no_other_with_it(project, provider):
    assert start(project, provider, ["sleep 3", "hoard"], sandbox={"memory_mb": 900}).wait() == 3
    assert cases(project)["sleep 3"]["verdict"] == "pass"
    assert "memory" in cases(project)["hoard"]["ungraded"][0]["message"]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_no_container(project, provider, stop):
    with start(project, provider, ["sleep 603"]) as process:
        eventually(lambda: running("sleep 603") or process.poll() is not None, seconds=900)
        found = running("sleep 603")
        process.send_signal(stop)
    assert process.returncode == 3
    assert not exists(found[0])


@pytest.fixture
def own_image():
    """On a base that trusts this machine's authorities, as a company's base image would."""
    need(SOCKET.exists(), f"the engine is not at {SOCKET}")
    options, base = build_options(), engine().containers.create(base_image(), "true")
    name = f"crewgate-test-{uuid.uuid4().hex[:8]}"
    changes = ["ENV PIP_COMPILE=0"]  # One run imports too little to repay compiling it all.
    if index := options.get("index_url"):
        changes.append(f"ENV PIP_INDEX_URL={index}")
    if bundle := options.get("ca_bundle"):
        subprocess.run(["docker", "cp", "-L", bundle, f"{base.id}:/ca.pem"], check=True)
        changes.append("ENV PIP_CERT=/ca.pem SSL_CERT_FILE=/ca.pem")
    base.commit(name, "base", changes=changes)
    base.remove()
    try:
        engine().images.build(
            path=str(REPOSITORY),
            tag=f"{name}:service",
            buildargs={"BASE_IMAGE": f"{name}:base"},
            network_mode="host",
            rm=True,
            forcerm=True,
        )
        yield f"{name}:service"
        engine().images.remove(f"{name}:service")
    finally:
        engine().images.remove(f"{name}:base")


def test_our_own_image_does_the_same_run(project, provider, own_image):
    variables = provider | build_variables()
    variables.pop("CREWGATE_CA_BUNDLE", None)  # The image has it.
    output = engine().containers.run(
        own_image,
        environment=variables,
        volumes=[f"{project}:/project", f"{SOCKET}:{SOCKET}"],
        user=os.getuid(),
        group_add=[SOCKET.stat().st_gid],
        network_mode="host",  # The stand-in for the provider listens on loopback.
        stderr=True,
        remove=True,
    )
    assert b"Sandbox: Docker" in output
    assert {case["verdict"] for case in cases(project).values()} - {"skipped"} == {"pass"}
