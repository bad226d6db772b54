"""Keeps a build to framework versions that crewgate supports and that work together."""

import re
from dataclasses import replace

from packaging.requirements import Requirement
from packaging.specifiers import Specifier, SpecifierSet
from packaging.version import Version

from evaluator.project.dependencies.model import Dependencies
from evaluator.project.dependencies.old_crewai import TooOldCrewAI
from evaluator.project.dependencies.pins import named
from evaluator.project.frameworks import CREWAI, Framework
from evaluator.suite.sandbox import SandboxSettings

# CrewAI before 0.114 sets no upper limit on crewai-tools, whose 0.38 series was made for it.
_FIRST_TO_LIMIT_TOOLS = Version("0.114")
_TOOLS_FOR_LATER_RELEASES = Version("0.39")


def require_supported(found: Dependencies) -> None:
    """Raise an error if the project pins too old a CrewAI, and rule those out otherwise."""
    ranges, oldest = _ranges(found, CREWAI), Version(str(CREWAI.oldest))
    for allowed in ranges:
        if any(_ends_before(oldest, clause) for clause in allowed):
            raise TooOldCrewAI(f"`crewai{allowed}` in {found.origin}", ranges)
    if ranges and not any(_starts_from(oldest, c) for allowed in ranges for c in allowed):
        # Otherwise uv could silently choose an old release to satisfy another pin.
        found.constraints.append(CREWAI.minimum_requirement)


def pair_crewai_with_its_tools(found: Dependencies, settings: SandboxSettings) -> None:
    """Ask for a `crewai-tools` that works with the project's CrewAI, if the project leaves it open.

    Each package's older releases accept any later release of the other, and then fail to import.
    """
    added = replace(found, requirements=[*found.requirements, *settings.packages])
    crewai, tools = named(added, "crewai"), named(added, "crewai-tools")
    is_open = all(
        not each.url and all(c.operator == ">=" for c in each.specifier) for each in tools
    )
    if found.locked or not (crewai and is_open):
        return
    if tools:
        found.requirements.append("crewai[tools]")
    if any(_ends_before(_FIRST_TO_LIMIT_TOOLS, c) for each in crewai for c in each.specifier):
        floors = (_version(clause) for each in tools for clause in each.specifier)
        if all(floor < _TOOLS_FOR_LATER_RELEASES for floor in floors):
            found.constraints.append(f"crewai-tools<{_TOOLS_FOR_LATER_RELEASES}")


def _ranges(found: Dependencies, framework: Framework) -> list[SpecifierSet]:
    # Skip lines with a marker, which may not apply, and with a URL or variable, which hide the
    # version.
    plain = re.compile(rf"{framework.adapter.distribution}(?![\w.-])[^;@$]*", re.IGNORECASE)
    if any(map(plain.match, found.uv.get("override-dependencies", []))):
        return []
    lines = (*found.declared, *found.requirements, *found.constraints)
    pins = (plain.fullmatch(line.partition(" --")[0]) for line in lines)
    return [Requirement(pin[0]).specifier for pin in pins if pin]


def _ends_before(oldest: Version, clause: Specifier) -> bool:
    is_ceiling = clause.operator in ("==", "~=", "<", "<=")
    return is_ceiling and _version(clause) <= oldest and oldest not in clause


def _starts_from(oldest: Version, clause: Specifier) -> bool:
    return clause.operator in ("==", "~=", ">", ">=") and _version(clause) >= oldest


def _version(clause: Specifier) -> Version:
    return Version(clause.version.removesuffix(".*"))
