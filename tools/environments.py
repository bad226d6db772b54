"""Environments with real frameworks in them, built on first use and kept in `.cache`."""

import fcntl
import hashlib
import subprocess
from pathlib import Path

import uv

_CACHE = Path(__file__).parents[1] / ".cache" / "test-environments"


def environment(*requirements: str) -> Path:
    """The interpreter of an environment that holds just these."""
    folder = _CACHE / hashlib.sha256(" ".join(requirements).encode()).hexdigest()[:12]
    folder.parent.mkdir(parents=True, exist_ok=True)
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / ".complete").exists():
            _uv("venv", "--clear", "--no-project", "--python", ">=3.11,<3.14", folder)
            _uv("pip", "install", "--python", folder, "--compile-bytecode", *requirements)
            (folder / ".complete").touch()
    return folder / "bin" / "python"


def _uv(*arguments: str | Path) -> None:
    subprocess.run([uv.find_uv_bin(), "--quiet", "--no-config", *arguments], check=True)
