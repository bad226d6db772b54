"""Telling from the pins alone that CrewAI is too old, which spares a build of some minutes."""

import re

from packaging.requirements import Requirement
from packaging.specifiers import Specifier
from packaging.version import Version

from evaluator.errors import CannotEvaluate
from evaluator.project.dependencies.model import Dependencies
from evaluator.worker.adapters.crewai import OLDEST

_OLDEST = Version(".".join(map(str, OLDEST)))
# With no marker, which might leave the line out, and no URL or variable, which hide the version.
_CREWAI = re.compile(r"crewai(?![\w.-])[^;@$]*", re.IGNORECASE)


def refuse_old_crewai(found: Dependencies) -> None:
    """What only the resolver can tell is left to the worker."""
    if any(map(_CREWAI.match, found.uv.get("override-dependencies", []))):
        return
    for line in (*found.declared, *found.requirements, *found.constraints):
        if pin := _CREWAI.fullmatch(line.partition(" --")[0]):
            allowed = Requirement(pin[0]).specifier
            if any(map(_ends_too_soon, allowed)):
                raise CannotEvaluate(
                    f"The project asks for `crewai{allowed}` in {found.origin}, and crewgate "
                    f"supports {_OLDEST} and later. Upgrade CrewAI there."
                )


def _ends_too_soon(clause: Specifier) -> bool:
    is_ceiling = clause.operator in ("==", "~=", "<", "<=")
    return (
        is_ceiling
        and Version(clause.version.removesuffix(".*")) <= _OLDEST
        and _OLDEST not in clause
    )
