"""Finding out that CrewAI is too old before a build of some minutes, and not after it."""

import re

from packaging.requirements import Requirement
from packaging.specifiers import Specifier
from packaging.version import Version

from evaluator.errors import CannotEvaluate
from evaluator.project.dependencies.model import Dependencies
from evaluator.worker.adapters import crewai

OLDEST = Version(".".join(map(str, crewai.OLDEST)))
FLOOR = f"crewai>={OLDEST}"

# With no marker, which might leave the line out, and no URL or variable, which hide the version.
_CREWAI = re.compile(r"crewai(?![\w.-])[^;@$]*", re.IGNORECASE)


def require_supported_crewai(found: Dependencies) -> None:
    if any(map(_CREWAI.match, found.uv.get("override-dependencies", []))):
        return
    lines = (*found.declared, *found.requirements, *found.constraints)
    pins = (_CREWAI.fullmatch(line.partition(" --")[0]) for line in lines)
    ranges = [Requirement(pin[0]).specifier for pin in pins if pin]
    for allowed in ranges:
        if any(map(_ends_too_soon, allowed)):
            raise CannotEvaluate(
                f"The project asks for `crewai{allowed}` in {found.origin}, and crewgate "
                f"supports {OLDEST} and later. Upgrade CrewAI there."
            )
    if ranges and not any(_is_floor(clause) for allowed in ranges for clause in allowed):
        # Or the resolver would go back in silence to a CrewAI that suits another package's pin.
        found.constraints.append(FLOOR)


def _ends_too_soon(clause: Specifier) -> bool:
    is_ceiling = clause.operator in ("==", "~=", "<", "<=")
    return is_ceiling and _version(clause) <= OLDEST and OLDEST not in clause


def _is_floor(clause: Specifier) -> bool:
    return clause.operator in ("==", "~=", ">", ">=") and _version(clause) >= OLDEST


def _version(clause: Specifier) -> Version:
    return Version(clause.version.removesuffix(".*"))
