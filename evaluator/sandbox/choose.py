"""Picking the sandbox for a run."""

import shutil
from collections.abc import Mapping
from pathlib import Path

from evaluator.errors import BadUsage
from evaluator.options import Options
from evaluator.project.model import Project
from evaluator.sandbox.base import Sandbox
from evaluator.sandbox.job import Job
from evaluator.sandbox.local import LocalSandbox
from evaluator.suite.sandbox import SandboxSettings


def choose_sandbox(
    project: Project,
    settings: SandboxSettings,
    options: Options,
    *,
    suite_dir: Path,
    network: bool,
    environ: Mapping[str, str],
) -> Sandbox:
    job = Job(
        project=project,
        settings=settings,
        options=options,
        suite_dir=suite_dir,
        network=network,
        environ=environ,
    )
    python = _interpreter(options.python or "python3", environ)
    return LocalSandbox(job=job, python=python, reason=f"in the environment of {python}")


def _interpreter(name: str, environ: Mapping[str, str]) -> Path:
    """Never resolved: a virtual environment's `python` is a link to one without its packages."""
    path = Path(name).expanduser()
    if (path / "bin" / "python").exists():
        return path.absolute() / "bin" / "python"
    if found := shutil.which(name if "~" not in name else path, path=environ.get("PATH")):
        return Path(found).absolute()
    raise BadUsage(
        f"--python: `{name}` is not a Python interpreter or a virtual environment. "
        "Give a path such as .venv/bin/python, or leave the option out to have one built."
    )
