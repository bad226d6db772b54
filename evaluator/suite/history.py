"""The suite's `history` and `incident` sections."""

import re
from typing import Annotated

from pydantic import AfterValidator

from evaluator.schema import NonBlankText, SuiteSection, TextList


def _branch_name(name: str) -> str:
    if not re.fullmatch(r"\w[\w-]*([./]\w[\w-]*)*", name, re.ASCII):
        raise ValueError("use letters, digits and `-`, with `/` or `.` between the parts")
    return name


class HistorySettings(SuiteSection):
    """Where results are stored between runs on GitHub. A bare value is short for `enabled`."""

    shorthand = "enabled"

    enabled: bool = True
    """Whether GitHub jobs read and write the data branch."""
    branch: Annotated[NonBlankText, AfterValidator(_branch_name)] = "crewgate-history"
    """The data branch. The first run of the default branch creates it."""


class IncidentSettings(SuiteSection):
    """The issue that is opened when a nightly run fails. A bare value is short for `enabled`."""

    shorthand = "enabled"

    enabled: bool = True
    """Whether a failing nightly run opens an issue."""
    labels: TextList = ("crewgate",)
    """Labels for a new issue."""
    assignees: TextList = ()
    """The GitHub logins to which a new issue is assigned."""
