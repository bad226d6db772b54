"""Chooses which of a project's dependency files to install from."""

import os
from collections.abc import Iterable
from pathlib import Path

from evaluator.errors import CannotEvaluate
from evaluator.project.dependencies import locks, poetry, pyproject, requirements
from evaluator.project.dependencies.inferred import infer
from evaluator.project.dependencies.model import Dependencies, read_text, read_toml, table
from evaluator.project.dependencies.python import PythonRequest, python_request
from evaluator.project.dependencies.supported import require_supported
from evaluator.suite.sandbox import SandboxSettings
from evaluator.text import listing


def find_dependencies(
    home: Path, settings: SandboxSettings, *, suite_dir: Path, left_out: Iterable[Path] = ()
) -> Dependencies:
    """Read the dependencies of the project in `home`, with the suite's `sandbox` settings."""
    found = Dependencies(home=home.resolve())
    try:
        found.python = _python(found.home, settings)
        _read(found, settings, suite_dir)
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        # The TOML is valid but has the wrong shape. uv or Poetry can say exactly where.
        raise CannotEvaluate(
            f"The pyproject.toml or lock of {home} has a value that is missing or of the wrong "
            f"kind ({error}). `uv lock` or `poetry check` will show where."
        ) from error
    # Trials import the project from their own copy, so an installed copy would be out of date.
    found.local = [package for package in found.local if package.path != found.home]
    if not (found.declared or found.requirements or found.local):
        found.requirements = infer(found.home, list(left_out))
        inferred = listing(found.requirements) or "nothing to install"
        found.origin = f"the imports, as the project declares none: {inferred}"
        found.locked = found.resolved = False
    require_supported(found)
    return found


def _read(found: Dependencies, settings: SandboxSettings, suite_dir: Path) -> None:
    home, wanted = found.home, (settings.extras, settings.groups)
    files = [suite_dir / name for name in settings.requirements]
    uv_lock = pyproject.workspace_root(home) / "uv.lock"
    declares = not files and (pyproject.declared(home) or _is_bare_workspace(home))
    files = files or ([] if declares else _requirements_files(home))
    if files or not (declares or pyproject.declared(home, *wanted)):
        found.origin = listing(os.path.relpath(file, home) for file in files)
        pyproject.add_project(found, home, *wanted, main=False)
        for file in files:
            requirements.add_file(found, file)
    elif read_toml(uv_lock):
        found.origin = os.path.relpath(uv_lock, home)
        locks.add_uv_lock(found, uv_lock, *wanted)
    elif read_toml(home / "poetry.lock"):
        found.origin = "poetry.lock"
        locks.add_poetry_lock(found, home / "poetry.lock", *wanted)
    else:
        found.origin = "pyproject.toml"
        pyproject.add_project(found, home, *wanted)


def _is_bare_workspace(home: Path) -> bool:
    """Return whether this is a locked uv workspace whose root only lists its members."""
    document = read_toml(home / "pyproject.toml")
    is_bare = "project" not in document and table(document, "tool.uv.workspace")
    return bool(is_bare) and (home / "uv.lock").is_file()


def _requirements_files(home: Path) -> list[Path]:
    document = read_toml(home / "pyproject.toml")
    if named := table(document, "tool.setuptools.dynamic.dependencies").get("file"):
        return [home / name for name in ([named] if isinstance(named, str) else named)]
    return sorted(path for path in home.iterdir() if path.name.lower() == "requirements.txt")[-1:]


def _python(home: Path, settings: SandboxSettings) -> PythonRequest:
    document = read_toml(home / "pyproject.toml")
    pins = [folder / ".python-version" for folder in (home, pyproject.workspace_root(home))]
    return python_request(
        chosen=settings.python_version,
        required=table(document, "project").get("requires-python")
        or poetry.required_python(document),
        pinned=next((read_text(pin) for pin in pins if pin.is_file()), ""),
    )
