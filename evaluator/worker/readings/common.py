"""Helpers that the state-reading commands share: paths, parameters and their error."""

import json
import os
from pathlib import Path
from typing import Any

from ..context import TrialContext

PARAMETER = r":(?P<name>[A-Za-z_]\w*)"


class CannotReadState(Exception):
    """The state for a check could not be read. The message is a clause that says why."""


def path_in_project(context: TrialContext, path: str) -> Path:
    """Resolve a path in the trial's copy of the project.

    A path that leads outside the copy is refused, because other trials would share that file.
    """
    found = Path(os.path.normpath(context.root / path))
    if not found.is_relative_to(context.root):
        raise CannotReadState("the path leads out of the project")
    return found


def as_text(value: Any) -> str:
    """Return text as it is, and any other value as JSON."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
