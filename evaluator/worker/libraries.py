"""Tells which libraries a project's source imports, ignoring its own modules of the same name."""

from __future__ import annotations

import re
from collections.abc import Iterable
from pathlib import Path

_STATEMENT = re.compile(
    r"^[ \t]*(?:from[ \t]+(?P<module>\w[\w.]*)[ \t]+import[\s(\\]*(?P<name>\w+|\*)"
    r"|import[ \t]+(?P<modules>\w[\w., \t]*))",
    re.MULTILINE,
)


def imported_libraries(root: Path, files: Iterable[Path], libraries: Iterable[str]) -> set[str]:
    """Return those of `libraries`, which may be dotted names, that any of the files imports."""
    wanted = set(libraries)
    found: set[str] = set()
    for file in files:
        for module, name in _imports(_read(file)):
            named = {lib for lib in wanted - found if f"{module}.{name}.".startswith(f"{lib}.")}
            if named and not is_project_import(root, file, module, name):
                found |= named
    return found


def mentions(files: Iterable[Path], word: str) -> bool:
    """Return whether any of the files holds the word, in any letter case."""
    return any(word in _read(file).lower() for file in files)


def is_project_import(root: Path, file: Path, module: str, name: str) -> bool:
    """Return whether `from module import name`, in that file, imports the project's own code.

    For example, half of all crews have an `agents.py`, and `agents` is also the module of the
    OpenAI Agents SDK.
    """
    top, *inner = module.split(".")
    above = (folder for folder in file.parents if folder.is_relative_to(root))
    for place in (base / top for folder in above for base in (folder, folder / "src")):
        first_inside = [*inner, name][0]
        if first_inside and _source_of(place / first_inside, bare=True) not in (None, file):
            return True
        if not inner and (source := _source_of(place)) and _supplies(_read(source), top, name):
            return True
    return False


def _source_of(place: Path, *, bare: bool = False) -> Path | None:
    files = (place / "__init__.py", place.with_name(f"{place.name}.py"))
    found = next((file for file in files if file.is_file()), None)
    return found or (next(place.glob("*.py"), None) if bare else None)


def _supplies(source: str, top: str, name: str) -> bool:
    imports = _imports(source)
    if any(module == top for module, _ in imports):
        return False  # A module that imports its own name must be importing the library.
    if name in ("", "*") or re.search(r"import\s+\*", source):
        return True
    binding = rf"\b(def|class)\s+{name}\b|\b{name}\s*[:=,]|\bimport\s*(\([^)]*|.*)\b{name}\b"
    return bool(re.search(binding, source))


def _imports(source: str) -> list[tuple[str, str]]:
    """List each imported module, with the first name that is imported from it."""
    found = []
    for match in _STATEMENT.finditer(source):
        if match["module"]:
            found.append((match["module"], match["name"]))
        else:
            found += [(part.split()[0], "") for part in match["modules"].split(",") if part.strip()]
    return found


def _read(file: Path) -> str:
    try:
        return file.read_text(encoding="utf-8-sig", errors="replace")
    except OSError:
        return ""
