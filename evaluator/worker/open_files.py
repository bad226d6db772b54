"""Writes out what the crew left in the buffers of its open files, as Python would on exit."""

import contextlib
import gc
import io
import os
import stat


def flush_open_files() -> None:
    """Flush each ordinary file that is open for writing. A pipe or a socket could block."""
    # The frameworks' objects were frozen before the fork, so only the trial's own are listed.
    for each in gc.get_objects():
        if type(each) in (io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom):
            with contextlib.suppress(Exception):  # It may be closed, or wrap something else.
                if stat.S_ISREG(os.fstat(each.fileno()).st_mode):
                    each.flush()
