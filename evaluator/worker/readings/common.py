"""What a probe may reach, and how a case's values get there."""

import json
import os
from pathlib import Path
from typing import Any

from ..context import TrialContext

PARAMETER = r":(?P<name>[A-Za-z_]\w*)"


class CannotReadState(Exception):
    """Nothing could be read. The message says why, as a clause."""


def path_in_project(place: TrialContext, path: str) -> Path:
    """Anything outside the trial's copy of the project would be shared with other trials."""
    found = Path(os.path.normpath(place.root / path))
    if not found.is_relative_to(place.root):
        raise CannotReadState("the path leads out of the project")
    return found


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
