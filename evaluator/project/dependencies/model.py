"""The common form that every kind of dependency file is read into."""

import tomllib
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement

from evaluator.errors import CannotEvaluate
from evaluator.project.dependencies.python import PythonRequest
from evaluator.text import decode, quote

MOST_MB = 20
ARCHIVES = (".whl", ".tar.gz", ".zip")

TomlTable = dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class LocalPackage:
    """A dependency that is installed from a local folder or archive instead of an index."""

    path: Path
    extras: tuple[str, ...] = ()
    marker: str = ""


@dataclass(kw_only=True)
class Dependencies:
    """Everything that must be installed for a project. Each file's reader adds to it."""

    home: Path
    origin: str = ""
    """The files that they came from, worded to follow "Installing dependencies from"."""
    choice: str = ""
    """Why this folder's files were used and how to use others, if the project has a choice."""
    requirements_files: list[Path] = field(default_factory=list)
    """The requirements files that were chosen, without those that they include."""
    locked: bool = False
    resolved: bool = False
    """Whether `requirements` already lists every indirect dependency, so that none may be added."""
    python: PythonRequest = field(default_factory=PythonRequest)
    declared: list[str] = field(default_factory=list)
    """Requirements from pyproject files, to which the `sources` in `uv` apply."""
    requirements: list[str] = field(default_factory=list)
    """Lines in the format of a requirements file. Local paths go in `local` instead."""
    constraints: list[str] = field(default_factory=list)
    local: list[LocalPackage] = field(default_factory=list)
    find_links: list[Path] = field(default_factory=list)
    uv: TomlTable = field(default_factory=dict)
    """The `tool.uv` settings that affect what is installed."""

    def add_local(self, path: Path, extras: Iterable[str], marker: str, *, named_in: str) -> bool:
        """Record a path dependency, and return whether it was new."""
        package = LocalPackage(path=path.resolve(), extras=tuple(sorted(extras)), marker=marker)
        if not is_package(path):
            raise CannotEvaluate(
                f"{named_in} depends on {package.path}, and there is no Python package there. "
                "Check that folder out too, or correct the path."
            )
        if package in self.local:
            return False
        self.local.append(package)
        return True


def is_package(path: Path) -> bool:
    is_archive = path.name.endswith(ARCHIVES) and path.is_file()
    return is_archive or any((path / name).is_file() for name in ("pyproject.toml", "setup.py"))


def read_bytes(file: Path) -> bytes:
    try:
        with file.open("rb") as stream:
            data = stream.read(MOST_MB * 1_000_000 + 1)
    except OSError as error:
        raise CannotEvaluate(f"Cannot read {file}: {error.strerror}.") from error
    if len(data) > MOST_MB * 1_000_000:
        raise CannotEvaluate(f"{file} is over {MOST_MB} MB, the limit for a dependency file.")
    return data


def read_text(file: Path) -> str:
    try:
        return decode(read_bytes(file))
    except UnicodeDecodeError as error:
        raise CannotEvaluate(f"{file} is not UTF-8 or UTF-16 text. Save it as UTF-8.") from error


def read_toml(file: Path) -> TomlTable:
    """Parse a TOML file. A file that does not exist is read as an empty one."""
    if not file.is_file():
        return {}
    try:
        return tomllib.loads(read_text(file))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        remedy = "Lock the project again." if file.suffix == ".lock" else "Correct it."
        raise CannotEvaluate(f"{file} is not valid TOML: {error}. {remedy}") from error


def table(document: TomlTable, dotted: str) -> TomlTable:
    for key in dotted.split("."):
        document = document.get(key, {})
    return document


def requirement(text: str, where: object) -> Requirement:
    try:
        return Requirement(text)
    except InvalidRequirement as error:
        raise CannotEvaluate(
            f"{where}: {quote(text, 80)} is not a requirement ({str(error).splitlines()[0]}). "
            "Write each on its own, like `crewai[tools]==1.9.3`."
        ) from error
