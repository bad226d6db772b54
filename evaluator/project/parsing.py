"""Lenient reading of a project's Python. A file that is broken is the sandbox's to report."""

import ast
import re
import warnings
from importlib.util import decode_source
from pathlib import Path

_LARGEST = 2_000_000
_MOST_REPAIRS = 50
_BRACES = re.compile(r"\{[^{}]*}")


def read_python(path: Path) -> str:
    try:
        return decode_source(path.read_bytes()) if path.stat().st_size < _LARGEST else ""
    except (OSError, SyntaxError, UnicodeDecodeError):
        return ""


def parse(text: str) -> ast.Module | None:
    lines = text.split("\n")
    for _ in range(_MOST_REPAIRS):
        try:
            with warnings.catch_warnings(action="ignore"):
                return ast.parse("\n".join(lines)) if any(lines) else None
        except SyntaxError as error:
            # The crew's Python may be newer than ours, and allow any quotes inside an f-string.
            row = min(error.lineno or 1, len(lines)) - 1
            simpler = _BRACES.sub("{_}", lines[row])
            if simpler == lines[row]:
                break
            lines[row] = simpler
        except (ValueError, RecursionError, MemoryError):
            break
    return None
