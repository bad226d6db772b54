"""Decides which of a project's files are copied into a trial.

`.gitignore` is not consulted, because crews often need data that is too big or too private to
commit. To leave more out, users write a `.crewgateignore`, which has the same syntax.
"""

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from pathspec import GitIgnoreSpec

from evaluator.errors import CannotEvaluate
from evaluator.text import decode, listing

IGNORE_FILE = ".crewgateignore"
MOST_FILES = 50_000
MOST_MB = 1_000

_NEVER_COPIED = frozenset(
    {".git", ".hg", ".svn", ".crewgate", ".venv", ".tox", ".nox", "node_modules"}
    | {".cache", "__pycache__", ".mypy_cache", ".pytest_cache", ".ruff_cache", ".hypothesis"}
    | {".env", ".envrc", ".netrc", ".pypirc", ".git-credentials", ".ssh", ".aws"}
)


@dataclass(frozen=True, kw_only=True)
class ProjectListing:
    """The files that a trial gets, as paths relative to the project's root."""

    files: list[Path]
    empty_folders: list[Path]
    """Folders with nothing else to copy in them. A crew may expect to write there."""
    stray_links: list[Path]
    """Symbolic links that point outside those files. They are left out, because following one could
    copy any file of the host into the sandbox.
    """


def project_files(root: Path, *, exclude: Iterable[Path] = ()) -> list[Path]:
    """Return the sorted paths, relative to `root`, of the files that a trial gets."""
    return list_project(root, exclude=exclude).files


def list_project(root: Path, *, exclude: Iterable[Path] = ()) -> ProjectListing:
    """Walk the project, and stop with an error as soon as it proves too big to copy."""
    root = root.resolve()
    files: list[Path] = []
    links: list[Path] = []
    folders: list[Path] = []
    sizes: Counter[str] = Counter()
    counts: Counter[str] = Counter()
    total = 0
    for path, entry in _walk(root, {path.resolve() for path in exclude}):
        is_folder = entry.is_dir(follow_symlinks=False)
        (links if entry.is_symlink() else folders if is_folder else files).append(path)
        size = 0 if is_folder else entry.stat(follow_symlinks=False).st_size
        total += size
        sizes[path.parts[0]] += size
        counts[path.parts[0]] += not is_folder
        if total > MOST_MB * 1_000_000:
            raise _too_big(root, f"{MOST_MB:,} MB", sizes)
        if len(files) + len(links) > MOST_FILES:
            raise _too_big(root, f"{MOST_FILES:,} files", counts)
    targets = {root / path for path in (Path(), *files, *folders)} if links else set()
    stray = {link for link in links if Path(os.path.realpath(root / link)) not in targets}
    kept = sorted({*files, *links} - stray)
    empty = {Path(), *folders} - {path.parent for path in (*kept, *folders)}
    return ProjectListing(files=kept, empty_folders=sorted(empty), stray_links=sorted(stray))


def _walk(root: Path, exclude: set[Path]) -> Iterator[tuple[Path, os.DirEntry[str]]]:
    ignored = _ignored(root)
    folders = [Path()]
    while folders:
        folder = folders.pop()
        for entry in _entries(root / folder):
            path = folder / entry.name
            if _is_never_copied(entry.name) or root / path in exclude:
                continue
            if entry.is_dir(follow_symlinks=False):
                if not ignored.match_file(f"{path.as_posix()}/") and not _is_environment_or_cache(
                    entry
                ):
                    folders.append(path)
                    yield path, entry
            elif (entry.is_symlink() or entry.is_file()) and not ignored.match_file(path):
                yield path, entry


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    try:
        return list(os.scandir(folder))
    except OSError as error:
        raise unreadable_error(folder, error) from error


def unreadable_error(path: Path, error: OSError) -> CannotEvaluate:
    """Return the error to raise for a file or folder that cannot be read."""
    return CannotEvaluate(
        f"Cannot read {path}: {error.strerror}. Make it readable, or list it in {IGNORE_FILE}."
    )


def _is_never_copied(name: str) -> bool:
    name = name.lower()
    # Google's GitHub action writes its credentials into the checkout, as `gha-creds-*.json`.
    starts = (".env.", "gha-creds-")
    return name in _NEVER_COPIED or name.startswith(starts) or name.endswith(".env")


def _is_environment_or_cache(folder: os.DirEntry[str]) -> bool:
    marks = ("pyvenv.cfg", "conda-meta", "CACHEDIR.TAG")
    return any(os.path.lexists(Path(folder, mark)) for mark in marks)


def _ignored(root: Path) -> GitIgnoreSpec:
    file = root / IGNORE_FILE
    try:
        return GitIgnoreSpec.from_lines(
            decode(file.read_bytes()).split("\n") if file.exists() else []
        )
    except (OSError, ValueError) as error:
        raise CannotEvaluate(
            f"Cannot read {file}: {error}. Write it like a .gitignore, and save it as UTF-8."
        ) from error


def _too_big(root: Path, limit: str, weights: Counter[str]) -> CannotEvaluate:
    largest = listing(f"`{name}`" for name, _ in weights.most_common(3))
    return CannotEvaluate(
        f"{root} holds more than {limit}, and every trial would copy it all. "
        f"List what the crew does not need in {IGNORE_FILE}. The largest so far: {largest}."
    )
