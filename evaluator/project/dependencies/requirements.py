"""Reads requirements files, resolving includes and paths so that the lines work in any folder."""

import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

from evaluator.errors import CannotEvaluate
from evaluator.project.dependencies.model import (
    ARCHIVES,
    Dependencies,
    is_package,
    read_bytes,
    requirement,
)
from evaluator.project.dependencies.pyproject import add_path
from evaluator.text import decode, quote

MOST_NESTED = 20

_SUFFIXES = (".txt", ".in", ".pip", ".lock")
_OPTION = re.compile(r"(--[a-z-]+|-[a-z])[\s=]*(.*)")
_REMOTE = re.compile(r"(?!file:)[a-z+]+://|\$\{")
_NAMED = re.compile(r"[\w.-]+\s*(?:\[(?P<extras>[^\]]*)\])?\s*@\s*(?P<target>.+)")
_PATH = re.compile(r"(?P<path>.+?)(?:#egg=[\w.-]+)?(?:\[(?P<extras>[^\]]*)\])?")
# `pip freeze` on Windows lists these with no marker, and they cannot be installed anywhere else.
_WINDOWS_ONLY = ("pywin32", "pypiwin32", "pywinpty", "windows-curses")
_KEPT_OPTIONS = (
    *("-i", "--index-url", "--extra-index-url", "--no-index", "-f", "--find-links"),
    *("--no-binary", "--only-binary", "--prefer-binary", "--require-hashes", "--trusted-host"),
    *("-r", "--requirement", "-c", "--constraint", "--use-feature"),
)


def add_file(
    found: Dependencies, file: Path, *, constraints: bool = False, within: tuple[Path, ...] = ()
) -> None:
    """Add a requirements file. `within` holds the files that include it, to detect a cycle."""
    file = file.resolve()
    if file in within or len(within) > MOST_NESTED:
        raise CannotEvaluate(
            f"{file} includes itself, or lies over {MOST_NESTED} includes deep. Remove an `-r`."
        )
    if file.suffix.lower() not in _SUFFIXES:  # Errors quote lines, so never read just any file.
        raise CannotEvaluate(f"{file} is not a requirements file: its name must end in .txt.")
    add_text(found, _read(file), file, constraints=constraints, within=(*within, file))


def add_text(
    found: Dependencies,
    text: str,
    file: Path,
    *,
    constraints: bool = False,
    within: tuple[Path, ...] = (),
) -> None:
    """Add the lines of a requirements file, whose relative paths start from `file`."""
    lines = found.constraints if constraints else found.requirements
    for number, line in _logical_lines(text):
        where = f"{file}:{number}"
        if "\0" in line:
            raise CannotEvaluate(f"{where}: this is not text in one encoding. Save it as UTF-8.")
        option, value = match.groups() if (match := _OPTION.fullmatch(line)) else ("", line)
        value = value.strip("\"'") if option else value
        remote = _REMOTE.match(value)
        if option in ("-r", "--requirement", "-c", "--constraint") and not remote:
            limits = constraints or option in ("-c", "--constraint")
            add_file(found, _path(value, file.parent), constraints=limits, within=within)
        elif option in ("-f", "--find-links") and not remote:
            found.find_links.append(_path(value, file.parent))
        elif option in ("", "-e", "--editable"):
            if not _add_if_path(found, value, file, where):
                lines.append(_checked(value, where))
        elif option == "--pre":  # uv ignores it in a file.
            found.uv["prerelease"] = "allow"
        elif option in _KEPT_OPTIONS:
            lines.append(line)
        else:
            raise CannotEvaluate(
                f"{where}: {quote(line, 80)} is not an option that crewgate knows. Remove it."
            )


def _read(file: Path) -> str:
    # Package names are ASCII, so a legacy code page can only garble a comment or fail a line.
    return decode(read_bytes(file), errors="replace")


def _logical_lines(text: str) -> Iterator[tuple[int, str]]:
    """Yield each line with its number, joining continuations and dropping comments and blanks."""
    parts: list[str] = []
    for number, raw in enumerate([*text.split("\n"), ""], start=1):
        line = re.sub(r"(^|\s)#.*", "", raw.replace("\ufeff", "").replace("\xa0", " ")).strip()
        parts.append(line.removesuffix("\\").strip())
        if not line.endswith("\\"):
            if joined := " ".join(parts).strip():
                yield number - len(parts) + 1, joined
            parts = []


def _checked(line: str, where: str) -> str:
    if not _REMOTE.match(line) and "${" not in line:
        text, dashes, options = line.partition(" --")
        needed = requirement(text, where)
        if needed.name.lower() in _WINDOWS_ONLY and not needed.marker:
            return f"{text} ; sys_platform == 'win32'{dashes}{options}"
    return line


def _add_if_path(found: Dependencies, line: str, file: Path, where: str) -> bool:
    target, _, marker = (part.strip() for part in line.partition(" --")[0].partition(";"))
    named = _NAMED.fullmatch(target)
    target = named["target"] if named else target
    parts = _PATH.fullmatch(target)
    if not parts or _REMOTE.match(target):
        return False
    path = parts["path"]
    if not (named or path.startswith((".", "file:")) or "/" in path or path.endswith(ARCHIVES)):
        return False
    extras = re.findall(r"[\w.-]+", (named or parts)["extras"] or "")
    # pip and uv look from the working folder, which is usually the project's. A lock's paths
    # start from the lock.
    folders = [file.parent] if found.resolved else [found.home, file.parent]
    places = [_path(path, folder) for folder in folders]
    add_path(found, next(filter(is_package, places), places[0]), extras, marker, named_in=where)
    return True


def _path(text: str, folder: Path) -> Path:
    if text.startswith("file:"):
        text = unquote(text.removeprefix("file:").removeprefix("//"))
    return folder / text.replace("\\", "/")
