"""Advises on `sandbox.released_before`, for a project whose unpinned libraries have moved on."""

from datetime import date, timedelta

from evaluator.project.base_commit import last_commit_date
from evaluator.project.dependencies.model import Dependencies
from evaluator.suite.additions import suite_lines

_FIRST_WITH_SUPPORTED_CREWAI = date(2025, 2, 1)


def dating_advice(found: Dependencies) -> str | None:
    """Return the advice to install what the project's author had, if that would differ."""
    if found.locked or "exclude-newer" in found.uv or not (last := last_commit_date(found.home)):
        return None
    day = max(last + timedelta(days=1), _FIRST_WITH_SUPPORTED_CREWAI)
    if day >= date.today():
        return None
    return (
        f"The project was last changed on {last}. To install the versions of that time, add this "
        f"to the suite:{suite_lines('sandbox', {'released_before': day.isoformat()})}"
    )
