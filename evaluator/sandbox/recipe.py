"""Plans the uv commands that build a crew's environment. Both sandboxes run the same plan."""

import hashlib
import json
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from evaluator.errors import CannotEvaluate
from evaluator.project.dependencies import Dependencies, PythonRequest, find_dependencies
from evaluator.project.dependencies.pins import framework_pins, has_pins
from evaluator.project.files import project_files
from evaluator.sandbox import access
from evaluator.sandbox.failure import BuildFacts, build_failure
from evaluator.sandbox.snapshot import FileContent, FileSet, file_content, open_file
from evaluator.sandbox.spec import SandboxSpec

FORMAT = 1
"""A version in every cache key. Raise it when the same recipe would now build something else."""

_INSTALL = ("uv", "pip", "install", "--compile-bytecode", "--constraint=constraints.txt")
_QUIET = {"NO_COLOR": "1", "UV_NO_PROGRESS": "1"}


@dataclass(frozen=True, kw_only=True)
class InstallStage:
    """One cached step of an install: commands to run in a folder that holds `files`."""

    title: str
    files: FileSet
    commands: list[tuple[str, ...]]
    variables: dict[str, str]

    def key(self, *before: str) -> str:
        """Return the cache key. It ignores variables, so a new token or proxy installs nothing."""
        digest = hashlib.sha256(json.dumps([FORMAT, before, self.commands]).encode())
        for name, content in sorted(self.files.items()):
            digest.update(os.fsencode(name) + b"\0" + _digest(content))
        return digest.hexdigest()[:24]


@dataclass(frozen=True, kw_only=True)
class InstallRecipe:
    """The steps that install a project's dependencies, and the Python version that they need."""

    python: PythonRequest
    facts: BuildFacts
    sources: str
    """The indexes and the variables that choose versions, without logins, for the cache key."""
    needs_git: bool
    stages: list[InstallStage]
    """Path dependencies come second, so that an edit to one leaves the rest installed."""

    def create(self, environment: object) -> tuple[str, ...]:
        """Return the command that creates an empty virtual environment at that path."""
        request = f"--python={self.python.specifier}"
        return ("uv", "venv", "--no-project", "--no-config", request, str(environment))

    def failure(self, command: tuple[str, ...], log: str) -> CannotEvaluate:
        """Return the error for a failed command. `log` must already be redacted.

        The lock file is not blamed for a package that the suite added.
        """
        stage = self.stages[0]
        adds = "packages.txt" in command and stage.files["packages.txt"]
        locked = self.facts.locked and command in stage.commands and not adds
        return build_failure(log, replace(self.facts, locked=locked))


def make_recipe(spec: SandboxSpec) -> InstallRecipe:
    """Read the project's dependency files, and plan how to install them."""
    found = find_dependencies(
        spec.project.home, spec.settings, suite_dir=spec.suite_dir, left_out=spec.left_out
    )
    wheels = {f"wheels/{path.name}": path for path in access.wheels(spec, found.find_links)}
    texts = {
        "pyproject.toml": _pyproject(found),
        "requirements.txt": "\n".join(found.requirements),
        "constraints.txt": "\n".join(found.constraints),
        "packages.txt": "\n".join(spec.settings.packages),
    }
    files: FileSet = {**wheels, **{name: text.encode() for name, text in texts.items()}}
    install = (
        *_INSTALL,
        *(["--find-links=wheels"] if wheels else []),
        *(f"--find-links={link}" for link in access.remote_links(spec)),
        *(["--no-index"] if spec.options.wheels and not spec.options.index_url else []),
    )
    variables = access.build_variables(spec) | _QUIET
    stages = [
        InstallStage(
            title=f"Installing dependencies from {found.origin}",
            files=files,
            commands=_commands(found, install, more=bool(spec.settings.packages)),
            variables=variables,
        )
    ]
    if found.local:
        stages.append(_local_stage(found, stages[0], install, spec.left_out))
    return InstallRecipe(
        python=found.python,
        facts=BuildFacts(
            python=found.python.preferred,
            origin=found.origin,
            locked=found.locked,
            pinned=has_pins(found),
            framework_pins=framework_pins(found),
            choice=found.choice,
            settings=spec.settings,
        ),
        sources=access.version_sources(spec),
        needs_git=any(re.search(r'git\+|"git" =', text) for text in texts.values()),
        stages=stages,
    )


def _requirement_arguments(found: Dependencies) -> tuple[str, ...]:
    if found.resolved:
        return ("--no-deps", "-r", "requirements.txt")
    return ("-r", "pyproject.toml", "-r", "requirements.txt", "-r", "packages.txt")


def _commands(
    found: Dependencies, install: tuple[str, ...], *, more: bool
) -> list[tuple[str, ...]]:
    commands = [(*install, *_requirement_arguments(found))]
    if found.resolved and more:
        commands.append((*install, "--constraint=requirements.txt", "-r", "packages.txt"))
    return commands


def _local_stage(
    found: Dependencies, first: InstallStage, install: tuple[str, ...], left_out: Iterable[Path]
) -> InstallStage:
    # The packages keep their places relative to each other, as they may refer to each other.
    base = os.path.commonpath([package.path.parent for package in found.local])
    files, lines = dict(first.files), []
    for package in found.local:
        place = f"local/{package.path.relative_to(base).as_posix()}"
        if package.path.is_file():
            files[place] = package.path
        else:
            for path in project_files(package.path, exclude=[found.home, *left_out]):
                files[f"{place}/{path.as_posix()}"] = file_content(package.path / path)
        extras = f"[{','.join(package.extras)}]" if package.extras else ""
        lines.append(f"./{place}{extras}" + (f" ; {package.marker}" if package.marker else ""))
    files["local.txt"] = "\n".join(lines).encode()
    return InstallStage(
        title="Installing path dependencies",
        files=files,
        commands=[(*install, *_requirement_arguments(found), "--no-sources", "-r", "local.txt")],
        # A package that takes its version from git finds no .git here.
        variables={"SETUPTOOLS_SCM_PRETEND_VERSION": "0.0.0"} | first.variables,
    )


def _pyproject(found: Dependencies) -> str:
    """Write a pyproject.toml with only the install settings, so other edits keep the cache."""
    project = {"name": "your-project", "version": "0", "dependencies": found.declared}
    return f"project = {_toml(project)}\ntool.uv = {_toml(found.uv)}\n"


def _toml(value: object) -> str:
    match value:
        case dict():
            return "{" + ", ".join(f"{_toml(k)} = {_toml(v)}" for k, v in value.items()) + "}"
        case list():
            return "[" + ", ".join(map(_toml, value)) + "]"
    return json.dumps(value, ensure_ascii=False, default=str)


def _digest(content: FileContent) -> bytes:
    if isinstance(content, Path):
        with open_file(content) as file:
            return hashlib.file_digest(file, "sha256").digest()
    return hashlib.sha256(repr(content).encode()).digest()
