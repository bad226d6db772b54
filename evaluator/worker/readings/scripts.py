"""Recognises a `state` command whose script is missing, or would test nothing."""

import ast
import re
from pathlib import Path

from .common import CannotReadState

_RUNS_SCRIPT = re.compile(
    r"(?<![\w.-])(?:python[\d.]*|pytest|(?:ba|z)?sh|node|ruby|perl|php|run)(?: +-[\w=-]+)* +[\"']?"
    r"(?P<script>[\w./-]+\.(?:py|sh|[cm]?js|ts|rb|pl|php))(?![\w./-])"
)
_ONLY_PYTHON = re.compile(r"python[\d.]* ([\w./-]+\.py)")


def refuse_script_that_runs_nothing(line: str | list[str], folder: Path) -> None:
    """Raise for `python FILE` if the file only defines things, as a file of tests does."""
    found = _ONLY_PYTHON.fullmatch(line.strip() if isinstance(line, str) else " ".join(line))
    try:
        statements = ast.parse((folder / found[1]).read_bytes()).body if found else []
    except (OSError, SyntaxError, ValueError):  # Running it will say what is wrong.
        return
    acts = [each for each in statements if not _is_a_definition(each)]
    if found and not acts and any(isinstance(each, ast.FunctionDef) for each in statements):
        raise CannotReadState(
            f"{found[1]} calls none of its functions. If they are tests, use pytest"
        )


def _is_a_definition(statement: ast.stmt) -> bool:
    if isinstance(statement, (ast.Expr, ast.Assign)):
        return isinstance(statement.value, ast.Constant)
    return isinstance(statement, (ast.Import, ast.ImportFrom, ast.FunctionDef, ast.ClassDef))


def missing_script(line: str | list[str], folder: Path) -> str | None:
    """Return a script that the command gives to an interpreter, if there is no such file."""
    text = line if isinstance(line, str) else " ".join(line)
    if re.search(r"\bcd\b|--dir|--project", text):  # Its paths then start from another folder.
        return None
    scripts = (found["script"] for found in _RUNS_SCRIPT.finditer(text))
    return next((script for script in scripts if not (folder / script).exists()), None)
