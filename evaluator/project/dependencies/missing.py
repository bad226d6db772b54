"""Works out which suite lines would install a module that the crew's environment lacks."""

import contextlib
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from evaluator.errors import CannotEvaluate
from evaluator.project.dependencies import pins, pyproject, requirements
from evaluator.project.dependencies.inferred import well_known_package
from evaluator.project.dependencies.model import Dependencies
from evaluator.project.frameworks import CREWAI

# CrewAI depends on these, so a project that has no lock gets them without declaring them.
_COME_WITH_CREWAI = frozenset(
    {"aiohttp", "httpx", "jinja2", "langchain-core", "mcp", "numpy", "openai", "openpyxl"}
    | {"pillow", "pydantic-settings", "python-dotenv", "pyyaml", "requests", "rich", "typer"}
    | {"beautifulsoup4", "chromadb", "pdfplumber", "tenacity", "tiktoken", "tqdm", "uvicorn"}
)
# The package that each of CrewAI's provider extras installs. Before 1.0, LiteLLM served them all.
_PACKAGE_OF_EXTRA = {"bedrock": "boto3", "tools": "crewai-tools"}
_FIRST_WITH_EXTRAS = Version("1.0")


@dataclass(frozen=True, kw_only=True)
class SandboxAddition:
    """A value to add to a list under the suite's `sandbox`, with the reason for it."""

    key: str
    values: tuple[str, ...]
    reason: str


def find_provider(module: str, found: Dependencies, suite_dir: Path) -> SandboxAddition | None:
    """Return where the project declares this module's package without installing it, if it does."""
    names = _package_names(module)
    for file in _unused_requirements_files(found, suite_dir):
        listed = _read(file)
        if wanted := next((each for each in listed if _name(each) in names), None):
            return _from_file(wanted, listed, file, found, suite_dir)
    with contextlib.suppress(CannotEvaluate):  # A group that is not in use may be broken.
        for key, choice, listed in pyproject.optional_requirements(found.home):
            if wanted := next((each for each in listed if _name(each) in names), None):
                reason = f"`{wanted.name}` is only in the optional {key[:-1]} `{choice}`."
                return SandboxAddition(key=key, values=(choice,), reason=reason)
    return None


def _from_file(
    wanted: Requirement, listed: list[Requirement], file: Path, found: Dependencies, suite_dir: Path
) -> SandboxAddition:
    shown = os.path.relpath(file, suite_dir)
    reason = f"`{wanted.name}` is in {shown}, but dependencies come from {found.origin}."
    declared = () if found.requirements_files else pyproject.declared(found.home)
    if {*map(_name, declared)} - {*map(_name, listed)}:  # The file is not enough by itself.
        return SandboxAddition(key="packages", values=(str(wanted),), reason=reason)
    files = (os.path.relpath(each, suite_dir) for each in (*found.requirements_files, file))
    return SandboxAddition(key="requirements", values=tuple(files), reason=reason)


def predict_additions(
    modules: Iterable[str], providers: Iterable[str], found: Dependencies, suite_dir: Path
) -> Iterator[SandboxAddition]:
    """Yield what must be installed for these imports and model providers, and would not be."""
    installed = _installed(found)
    for module in modules:
        if installed.isdisjoint(_package_names(module)):
            package = well_known_package(module)
            if addition := find_provider(module, found, suite_dir):
                yield addition
            elif package:
                reason = f"The code imports `{module}`, which {found.origin} does not list."
                yield SandboxAddition(key="packages", values=(package,), reason=reason)
    crewai = pins.named(found, CREWAI.adapter.distribution)
    if crewai and all(map(_allows_extras, crewai)):
        for provider in providers:
            extra = CREWAI.extras.get(provider)
            if extra and _PACKAGE_OF_EXTRA.get(extra, extra) not in installed:
                reason = f"CrewAI needs its `{extra}` extra for {provider}'s models."
                yield SandboxAddition(key="packages", values=(f"crewai[{extra}]",), reason=reason)


def _allows_extras(needed: Requirement) -> bool:
    ceilings = (c for c in needed.specifier if c.operator in ("==", "~=", "<", "<="))
    return all(
        Version(clause.version.removesuffix(".*")) > _FIRST_WITH_EXTRAS
        or _FIRST_WITH_EXTRAS in clause
        for clause in ceilings
    )


def _installed(found: Dependencies) -> set[str]:
    """Return the names of the packages that are sure to be installed."""
    every = pins.requirements_in((*found.declared, *found.requirements, *found.constraints))
    names: set[str] = set() if found.locked else set(_COME_WITH_CREWAI)
    for needed in every:
        names.add(_name(needed))
        if _name(needed) == CREWAI.adapter.distribution:
            names.update(_PACKAGE_OF_EXTRA.get(extra, extra) for extra in needed.extras)
    return names


def _package_names(module: str) -> set[str]:
    """Return the names under which the package of a module is likely to be declared."""
    parts = module.split(".")
    names = ["-".join(parts[:length]) for length in (1, 2, 3)]
    names += [f"python-{parts[0]}", f"py{parts[0]}", f"{parts[0]}-python", f"{parts[0]}-binary"]
    if (known := well_known_package(module)) and "[" not in known:
        names.append(known)
    return set(map(canonicalize_name, names))


def _unused_requirements_files(found: Dependencies, suite_dir: Path) -> list[Path]:
    folders = dict.fromkeys([found.home, found.home / "requirements", suite_dir.resolve()])
    files = (file for folder in folders for file in sorted(folder.glob("*.txt")))
    return [
        file
        for file in files
        if "requirements" in f"{file.parent.name}/{file.name}".lower()
        and file not in found.requirements_files
    ]


def _read(file: Path) -> list[Requirement]:
    other = Dependencies(home=file.parent)
    with contextlib.suppress(CannotEvaluate):  # A file that is not in use may well be broken.
        requirements.add_file(other, file)
    return list(pins.requirements_in(other.requirements))


def _name(needed: Requirement) -> str:
    return canonicalize_name(needed.name)
