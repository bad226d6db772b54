"""Chooses which of a project's dependency files to install from."""

import os
from collections.abc import Iterable
from pathlib import Path

from evaluator.errors import CannotEvaluate
from evaluator.project.dependencies import locks, pins, poetry, pyproject, requirements
from evaluator.project.dependencies.inferred import infer
from evaluator.project.dependencies.model import Dependencies, read_text, read_toml, table
from evaluator.project.dependencies.old_crewai import check_lock_allows, install_nearest_release
from evaluator.project.dependencies.python import PythonRequest, python_request
from evaluator.project.dependencies.supported import pair_crewai_with_its_tools, require_supported
from evaluator.suite.additions import suite_lines
from evaluator.suite.sandbox import SandboxSettings
from evaluator.text import listing

_UNREAD_FILES = ("Pipfile", "setup.py", "environment.yml")


def find_dependencies(
    home: Path, settings: SandboxSettings, *, suite_dir: Path, left_out: Iterable[Path] = ()
) -> Dependencies:
    """Read the dependencies of the project in `home`, with the suite's `sandbox` settings."""
    suite_dir = suite_dir.resolve()
    files = [(suite_dir / name).resolve() for name in settings.requirements]
    found = Dependencies(home=home.resolve())
    if manifest := next((file for file in files if file.name == "pyproject.toml"), None):
        if len(files) > 1 or not manifest.is_file():
            raise CannotEvaluate(
                "`sandbox.requirements` takes requirements files, or one pyproject.toml that "
                "exists. Paths start from the suite's folder."
            )
        found.home, files = manifest.parent, []
    elif not files:
        found.choice = _describe_choice(found.home, suite_dir)
    try:
        _read(found, settings, files, suite_dir)
        # Trials import the project from their own copy, so an installed copy would be out of date.
        found.local = [
            each for each in found.local if each.path not in (found.home, home.resolve())
        ]
        if not (found.declared or found.requirements or found.local):
            _infer(found, list(left_out))
        elif settings.ignore_pins and not settings.written_for_crewai:
            pins.remove_pins(found)
            found.origin += " (with its pins ignored)"
        if settings.written_for_crewai:
            install_nearest_release(found, settings.written_for_crewai)
        if settings.released_before:
            found.uv["exclude-newer"] = f"{settings.released_before}T00:00:00Z"
            found.origin += f" (as released before {settings.released_before})"
        require_supported(found)
        pair_crewai_with_its_tools(found, settings)
    except CannotEvaluate as error:
        error.args = (f"{error}\n{found.choice}".strip(),)
        raise
    return found


def _describe_choice(home: Path, suite_dir: Path) -> str:
    """Explain why a nested folder's dependencies are used, if the suite's folder has its own."""
    names = ("pyproject.toml", "requirements.txt")
    other = next((name for name in names if (suite_dir / name).is_file()), None)
    if other is None or suite_dir in (home, pyproject.workspace_root(home)):
        return ""
    return (
        f"crewgate used the dependencies in {os.path.relpath(home, suite_dir)}/, because that is "
        "the nearest folder above the entry point that declares any. To use those beside the suite "
        f"instead, add this:{suite_lines('sandbox', {'requirements': [other]})}"
    )


def _infer(found: Dependencies, left_out: list[Path]) -> None:
    found.requirements = infer(found.home, left_out)
    inferred = listing(found.requirements) or "nothing to install"
    unread = [name for name in _UNREAD_FILES if (found.home / name).is_file()]
    why = f"crewgate does not read {listing(unread)}" if unread else "the project declares none"
    found.origin = f"the imports, as {why}: {inferred}"
    found.locked = found.resolved = False


def _read(
    found: Dependencies, settings: SandboxSettings, files: list[Path], suite_dir: Path
) -> None:
    try:
        found.python = _python(found.home, settings)
        _read_first_that_applies(found, settings, files, suite_dir)
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        # The TOML is valid but has the wrong shape. uv or Poetry can say exactly where.
        raise CannotEvaluate(
            f"The pyproject.toml or lock of {found.home} has a value that is missing or of the "
            f"wrong kind ({error}). `uv lock` or `poetry check` will show where."
        ) from error


def _read_first_that_applies(
    found: Dependencies, settings: SandboxSettings, files: list[Path], suite_dir: Path
) -> None:
    home, wanted = found.home, (settings.extras, settings.groups)
    uv_lock, poetry_lock = pyproject.workspace_root(home) / "uv.lock", home / "poetry.lock"
    keeps_pins = not (settings.ignore_pins or settings.written_for_crewai)
    declares = not files and (pyproject.declared(home) or _is_bare_workspace(home))
    files = files or ([] if declares else _requirements_files(home))
    if files or not (declares or pyproject.declared(home, *wanted)):
        found.origin = listing(os.path.relpath(file, suite_dir) for file in files)
        found.requirements_files = files
        pyproject.add_project(found, home, *wanted, main=False)
        for file in files:
            requirements.add_file(found, file)
    elif keeps_pins and read_toml(uv_lock):
        found.origin = os.path.relpath(uv_lock, suite_dir)
        locks.add_uv_lock(found, uv_lock, *wanted)
    elif keeps_pins and read_toml(poetry_lock):
        found.origin = os.path.relpath(poetry_lock, suite_dir)
        locks.add_poetry_lock(found, poetry_lock, *wanted)
    else:
        if settings.written_for_crewai:
            for lock in (uv_lock, poetry_lock):
                check_lock_allows(lock, settings.written_for_crewai, suite_dir)
        found.origin = os.path.relpath(home / "pyproject.toml", suite_dir)
        pyproject.add_project(found, home, *wanted)
        for member in pyproject.members(home) if _is_bare_workspace(home) else ():
            pyproject.add_path(found, member, (), "", named_in=found.origin)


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
