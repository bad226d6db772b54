"""Reads and removes the versions that a project pins, for `sandbox.ignore_pins`."""

import re
from collections.abc import Iterable, Iterator

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from evaluator.project.dependencies.model import Dependencies
from evaluator.project.frameworks import FRAMEWORKS
from evaluator.suite.additions import suite_lines

_UV_PINS = re.compile(r"(override|constraint)-dependencies|exclude-newer|resolution")


def parsed(line: str) -> Requirement | None:
    """Return the requirement on a line, or None for an option, a bare URL or a variable."""
    try:
        return Requirement(line.partition(" --")[0])
    except InvalidRequirement:
        return None


def requirements_in(lines: Iterable[str]) -> Iterator[Requirement]:
    return filter(None, map(parsed, lines))


def named(found: Dependencies, distribution: str) -> list[Requirement]:
    """Return every requirement and constraint on one package."""
    every = requirements_in((*found.declared, *found.requirements, *found.constraints))
    return [needed for needed in every if canonicalize_name(needed.name) == distribution]


def has_pins(found: Dependencies) -> bool:
    """Return whether the project restricts the version of any package."""
    every = requirements_in((*found.declared, *found.requirements))
    return found.locked or any(needed.specifier for needed in every)


def remove_pins(found: Dependencies) -> None:
    """Keep the names, extras and URLs of what the project needs, and drop every version."""
    found.declared = list(map(_unpinned, found.declared))
    lines = (line for line in found.requirements if line != "--require-hashes")
    found.requirements = list(map(_unpinned, lines))
    found.constraints = []
    found.uv = {key: value for key, value in found.uv.items() if not _UV_PINS.match(key)}


def _unpinned(line: str) -> str:
    if not (needed := parsed(line)):
        return line
    needed.specifier = SpecifierSet()
    return str(needed)


def framework_pins(found: Dependencies) -> list[str]:
    """Return the exact version of each framework that the project pins."""
    pins = (
        f"{name}{clause}"
        for name in (framework.adapter.distribution for framework in FRAMEWORKS)
        for needed in named(found, name)
        for clause in needed.specifier
        if clause.operator == "==" and not needed.marker
    )
    return list(dict.fromkeys(pins))


def unpinning_advice(packages: Iterable[str]) -> str:
    """Return the advice to set the project's versions aside, with `packages` in their place."""
    wanted = list(dict.fromkeys(packages))
    lines = suite_lines("sandbox", {"ignore_pins": True} | ({"packages": wanted} if wanted else {}))
    return f"To test on other versions without changing the project, add this to the suite:{lines}"
