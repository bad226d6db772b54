"""Reads from a command line whether it runs the project's Python code, and can be traced."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

_PYTHON = re.compile(r"python[\d.]*")
_IGNORES_STARTUP_FILE = re.compile(r"-[bBdOPqsuv]*[IES][A-Za-z]*")
_IMPORTED = re.compile(r"\b(?:import|from)\s+(\w+)")


@dataclass(frozen=True, kw_only=True)
class PythonCommand:
    """A command that runs the project's own code, or a framework, in a new interpreter."""

    text: str
    obstacle: str | None
    """The part of the command that stops Python from loading our `sitecustomize`, if any."""


def read_command(
    command: Any, folder: Path, root: Path, frameworks: Collection[str]
) -> PythonCommand | None:
    """Describe a command that is run in `folder`, or return None if it cannot be running a crew."""
    words = _words(command)
    python = next((i for i, w in enumerate(words) if _PYTHON.fullmatch(Path(w).name)), None)
    if python is None:
        return None
    before, after = words[:python], words[python + 1 :]
    start = next((i for i, w in enumerate(after) if not w.startswith("-")), None)
    if start is None:
        return None
    options, target = after[:start], after[start]
    if options and options[-1].endswith(("c", "m")):
        modules = _IMPORTED.findall(target) if options[-1].endswith("c") else target.split(".")[:1]
        is_ours = any(name in frameworks or _is_project_module(name, root) for name in modules)
    else:
        is_ours = (folder / target).resolve().is_relative_to(root)
    if not is_ours:
        return None
    obstacles = [
        *filter(_IGNORES_STARTUP_FILE.fullmatch, options),
        *(w for w in before if w.startswith("PYTHONPATH=") and "PYTHONPATH" not in w[11:]),
        *(["env -i"] if "env -i" in " ".join(before) else []),
    ]
    return PythonCommand(
        text=" ".join(["python", *after])[:80], obstacle=next(iter(obstacles), None)
    )


def _words(command: Any) -> list[str]:
    is_line = isinstance(command, str | bytes | os.PathLike)
    words = [os.fsdecode(word) for word in ([command] if is_line else command)]
    if len(words) > 2 and Path(words[0]).name in ("sh", "bash") and words[1].endswith("c"):
        words = words[2:3]
    try:
        return shlex.split(words[0]) if len(words) == 1 else words
    except ValueError:  # The shell will refuse it too.
        return []


def _is_project_module(name: str, root: Path) -> bool:
    return any(next(root.rglob(pattern), None) for pattern in (f"{name}.py", f"{name}/*.py"))
