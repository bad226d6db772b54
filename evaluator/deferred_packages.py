"""Installs a large dependency that the action has left out, once a suite turns out to need it."""

import importlib
import importlib.util
import subprocess
import sys
from pathlib import Path

from uv import find_uv_bin

from evaluator.errors import CannotEvaluate
from evaluator.text import clip

_REQUIREMENTS = {"deepeval": "deepeval", "playwright": "playwright", "psycopg": "psycopg[binary]"}
_LEFT_OUT = "crewgate-deferred.txt"
"""The file in which `action.yml` lists what it left out of the environment that it made."""
_CHECKOUT = Path(__file__).parents[1]


def ensure_installed(package: str) -> None:
    """Install the package at its pinned version, if this is the action's own environment.

    Any other environment is the user's, and is never changed. Raises CannotEvaluate.
    """
    if not _is_the_actions_environment() or importlib.util.find_spec(package):
        return
    install = [find_uv_bin(), "pip", "install", "--quiet", "--python", sys.executable]
    _install(package, [*install, "-c", "constraints.txt", _REQUIREMENTS[package]], "package index")
    importlib.invalidate_caches()


def install_browser() -> None:
    """Have Playwright download its Chromium, if this is the action's own environment."""
    if _is_the_actions_environment():
        command = [sys.executable, "-m", "playwright", "install", "--no-shell", "chromium"]
        _install("Chromium", command, "download site")


def _is_the_actions_environment() -> bool:
    return Path(sys.prefix, _LEFT_OUT).exists()


def _install(name: str, command: list[str], source: str) -> None:
    installed = subprocess.run(
        command,
        cwd=_CHECKOUT,  # In the workspace, the project's own uv settings would apply.
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
    )
    if installed.returncode:
        raise CannotEvaluate(
            f"The suite needs {name}, which could not be installed. Check that the runner can "
            f"reach its {source}, and run the job again. {clip(installed.stderr, 400)}"
        )
