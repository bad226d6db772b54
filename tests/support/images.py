"""The base image for tests that need Docker, and what a build needs on this machine."""

import contextlib
import fcntl
import functools
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import docker
from docker.errors import DockerException

from tests.support.needs import need

OFFICIAL = "python:3.11-slim"
HOME_MADE = "crewgate-test-base:bookworm"


@functools.cache
def engine():
    """The SDK's client. Skips the test when no engine answers."""
    client = None
    with contextlib.suppress(DockerException):
        client = docker.from_env(timeout=600)
    need(client, "no Docker Engine answers")
    return client


@functools.cache
def base_image():
    """An image with Python 3.11: made with debootstrap where that can be done, else pulled."""
    with (Path(tempfile.gettempdir()) / f"crewgate-test-base-{os.getuid()}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        for name in (HOME_MADE, OFFICIAL):
            if engine().images.list(name):
                return name
        if shutil.which("debootstrap") and os.getuid() == 0:
            _bootstrap()
            return HOME_MADE
        with contextlib.suppress(DockerException):
            engine().images.pull(OFFICIAL)
        need(engine().images.list(OFFICIAL), f"cannot pull {OFFICIAL}, nor run debootstrap as root")
        return OFFICIAL


def build_options():
    """Fields of `Options`. A company's mirror may be reachable only from the host's network."""
    options = {"base_image": base_image(), "build_network": "host"}
    if bundle := os.environ.get("SSL_CERT_FILE"):
        options["ca_bundle"] = Path(bundle)
    if index := os.environ.get("UV_DEFAULT_INDEX") or os.environ.get("PIP_INDEX_URL"):
        options["index_url"] = index
    return options


def build_variables():
    """The same, as `CREWGATE_` variables for a subprocess."""
    return {f"CREWGATE_{name.upper()}": str(value) for name, value in build_options().items()}


def _bootstrap():
    packages = "--include=python3,python3-venv,python3-pip,ca-certificates"
    with tempfile.TemporaryDirectory() as folder:
        root, archive = Path(folder, "root"), Path(folder, "root.tar")
        subprocess.run(["debootstrap", "--variant=minbase", packages, "bookworm", root], check=True)
        subprocess.run(["tar", "-C", root, "--exclude=*.deb", "-cf", archive, "."], check=True)
        engine().api.import_image_from_file(str(archive), *HOME_MADE.split(":"))
