"""Environments with real frameworks in them, built on first use and kept in `.cache`."""

import fcntl
import hashlib
import os
import subprocess

import uv

from tests.support.needs import REPOSITORY

LATEST = os.environ.get("CREWGATE_TESTS_CREWAI", "1.15.44")
OLDER = ("0.203.2", "1.0.0", "1.9.3")


def crew_python(version=LATEST):
    return environment(f"crewai=={version}")


def environment(*requirements):
    """The interpreter of an environment that holds just these."""
    name = hashlib.sha256(" ".join(requirements).encode()).hexdigest()[:12]
    folder = REPOSITORY / ".cache" / "test-environments" / name
    folder.parent.mkdir(parents=True, exist_ok=True)
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / ".complete").exists():
            _uv("venv", "--clear", "--no-project", "--python", ">=3.11,<3.14", folder)
            _uv("pip", "install", "--python", folder, "--compile-bytecode", *requirements)
            (folder / ".complete").touch()
    return folder / "bin" / "python"


def _uv(*arguments):
    subprocess.run([uv.find_uv_bin(), "--quiet", "--no-config", *arguments], check=True)
