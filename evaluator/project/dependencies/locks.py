"""Reads `uv.lock` and `poetry.lock`, so that exactly the locked versions are installed."""

import os
import re
import subprocess
import tempfile
from collections.abc import Iterable
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from uv import find_uv_bin

from evaluator.errors import CannotEvaluate
from evaluator.project.dependencies import poetry, pyproject, requirements
from evaluator.project.dependencies.model import Dependencies, read_text, read_toml, table
from evaluator.project.dependencies.pins import unpinning_advice
from evaluator.text import clip, listing


def add_uv_lock(
    found: Dependencies, lock: Path, extras: Iterable[str], groups: Iterable[str]
) -> None:
    """Add the lock's versions and hashes. Its URLs are dropped, so that a mirror can be used."""
    found.locked = found.resolved = True
    pyproject.add_settings(found, found.home)
    _refuse_stale(found, lock, pyproject.declared(found.home, extras, groups), "uv lock")
    flags = [*(f"--extra={name}" for name in extras), *(f"--group={name}" for name in groups)]
    requirements.add_text(found, _export(lock, found.home, flags), lock)
    # The lock fixes the versions, so keep only the settings that say where to find packages.
    found.uv = {key: value for key, value in found.uv.items() if "index" in key or "links" in key}
    _from_any_index(found)


def add_poetry_lock(
    found: Dependencies, lock: Path, extras: Iterable[str], groups: Iterable[str]
) -> None:
    """Add the project's requirements, constrained to the versions and hashes in the lock."""
    found.locked = True
    _refuse_stale(found, lock, pyproject.declared(found.home, extras, groups), "poetry lock")
    pyproject.add_project(found, found.home, extras, groups)
    document = read_toml(lock)
    found.constraints += poetry.lock_constraints(document)
    _from_any_index(found)
    commits = dict(poetry.lock_commits(document))
    for place, needed in enumerate(map(Requirement, found.declared)):
        if commit := commits.get(canonicalize_name(needed.name)):
            found.declared[place] = str(poetry.at_url(needed, commit))


def _from_any_index(found: Dependencies) -> None:
    """Let any index supply any package, so that a mirror works. The hashes make this safe."""
    found.uv.pop("sources", None)
    found.uv["index"] = [index | {"explicit": False} for index in found.uv.get("index", [])]
    found.uv["index-strategy"] = "unsafe-first-match"


def _refuse_stale(
    found: Dependencies, lock: Path, declared: list[Requirement], command: str
) -> None:
    """Raise an error if the lock does not satisfy pyproject.toml.

    Otherwise a pull request that changes a version would pass on trials of the old version.
    """
    packages = read_toml(lock).get("package", [])
    settings = table(read_toml(lock.with_name("pyproject.toml")), "tool.uv")
    overridden = {
        canonicalize_name(re.split(r"[^\w.-]", line)[0])
        for line in settings.get("override-dependencies", [])
    }
    unmet = [
        f"`{needed.name}{needed.specifier}`"
        for needed in declared
        if (name := canonicalize_name(needed.name)) not in overridden
        and not needed.marker
        and not any(
            canonicalize_name(package["name"]) == name
            and ("version" not in package or needed.specifier.contains(package["version"], True))
            for package in packages
        )
    ]
    if unmet:
        raise CannotEvaluate(
            f"The project is broken under its own lock: {found.origin} does not provide "
            f"{listing(unmet)}, which pyproject.toml asks for. "
            f"Run `{command}` and commit the result. {unpinning_advice(())}"
        )


def _export(lock: Path, home: Path, flags: list[str]) -> str:
    """Run `uv export` offline on a copy, as uv reads only UTF-8 and must not edit the project."""
    name = table(read_toml(home / "pyproject.toml"), "project").get("name")
    with tempfile.TemporaryDirectory(prefix="crewgate-") as folder:
        projects = [place / "pyproject.toml" for place in (home, *pyproject.members(lock.parent))]
        for file in filter(Path.is_file, (lock, *projects)):
            if file.is_relative_to(lock.parent):
                copy = folder / file.relative_to(lock.parent)
                copy.parent.mkdir(parents=True, exist_ok=True)
                copy.write_text(read_text(file), encoding="utf-8")
        result = subprocess.run(
            [
                *(find_uv_bin(), "export", "--frozen", "--offline", "--no-config", "--no-cache"),
                *("--no-default-groups", "--no-emit-project", "--no-editable", "--no-header"),
                f"--package={name}" if name else "--all-packages",
                *flags,
            ],
            cwd=folder,
            env={"PATH": os.defpath, "NO_COLOR": "1"},
            capture_output=True,
            encoding="utf-8",
        )
    if result.returncode:
        raise CannotEvaluate(
            f"The project is broken under its own lock: uv cannot use {lock}. "
            f"Run `uv lock` and commit the result. It said: {clip(result.stderr, 600)}\n"
            + unpinning_advice(())
        )
    return result.stdout
