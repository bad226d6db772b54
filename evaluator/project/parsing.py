"""Parses a project's Python files.

A file that cannot be read or parsed counts as empty here. The crew will fail on it in the sandbox,
where the real error is reported.
"""

import ast
import re
import warnings
from importlib.util import decode_source
from pathlib import Path

_MAX_BYTES = 2_000_000
_MAX_REPAIRS = 50
_BRACES = re.compile(r"\{[^{}]*}")


def read_python(path: Path) -> str:
    """Return the text of a Python file, or an empty string if it is unreadable or very large."""
    try:
        return decode_source(path.read_bytes()) if path.stat().st_size < _MAX_BYTES else ""
    except (OSError, SyntaxError, UnicodeDecodeError):
        return ""


def parse(text: str) -> ast.Module | None:
    """Return the syntax tree of the text, or None if it is empty or not valid Python."""
    lines = text.split("\n")
    for _ in range(_MAX_REPAIRS):
        try:
            with warnings.catch_warnings(action="ignore"):
                return ast.parse("\n".join(lines)) if any(lines) else None
        except SyntaxError as error:
            # Python 3.12 allows any quotes inside an f-string, and crewgate may run on 3.11.
            # Blank out the expressions on the offending line, and try again.
            row = min(error.lineno or 1, len(lines)) - 1
            simpler = _BRACES.sub("{_}", lines[row])
            if simpler == lines[row]:
                break
            lines[row] = simpler
        except (ValueError, RecursionError, MemoryError):
            break
    return None
