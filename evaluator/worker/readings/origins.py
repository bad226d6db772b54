"""Tells the files that a trial wrote from those that came with the project."""

import filecmp
import os
from pathlib import Path

from ..context import TrialContext
from .common import CannotReadState


def is_untouched(context: TrialContext, file: Path) -> bool:
    """Return whether the file came with the project, and has not been written since.

    Time stamps are coarse, so a write just after the copy is recognised by the file's content.
    """
    original = context.original / file.relative_to(context.root)
    is_old = original.is_file() and file.stat().st_ctime_ns <= context.copied_at
    return is_old and filecmp.cmp(original, file, shallow=False)


def written_instead(
    context: TrialContext, as_written: str, working_directory: str | None
) -> str | None:
    """Say in a clause if the trial wrote a check's path, but from the crew's own folder."""
    folder = context.root / working_directory if working_directory else context.home
    file = Path(os.path.normpath(folder / as_written))
    if not (file.is_relative_to(context.root) and file.is_file()) or is_untouched(context, file):
        return None
    name = file.relative_to(context.root)
    return f"a check's path starts from the suite's folder, and the trial wrote {name}"


def refuse_if_written_elsewhere(
    context: TrialContext, file: Path, as_written: str, working_directory: str | None
) -> None:
    """Raise if the trial left this file alone, and wrote one at the same path in its own folder."""
    instead = written_instead(context, as_written, working_directory)
    if instead and is_untouched(context, file):
        raise CannotReadState(instead)
