"""Lists the files that go into a sandbox, and writes them as a folder or a tar archive."""

import io
import os
import shutil
import tarfile
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO

from evaluator.errors import CannotEvaluate
from evaluator.project.files import list_project, unreadable_error
from evaluator.project.model import Project
from evaluator.sandbox.bundle import worker_files
from evaluator.text import listing


@dataclass(frozen=True)
class Symlink:
    """A symbolic link to create in a sandbox."""

    target: str


@dataclass(frozen=True)
class EmptyFolder:
    """An empty folder to create in a sandbox, in which any user can write."""


FileContent = bytes | Path | Symlink | EmptyFolder
FileSet = Mapping[str, FileContent]
"""Maps each relative path to its content: bytes, a file to copy, a link or an empty folder."""


def snapshot(project: Project, exclude: Iterable[Path], say: Callable[[str], None]) -> FileSet:
    """Return the files that a sandbox starts with: the worker, the project and working folders."""
    root = project.root.resolve()
    found = list_project(root, exclude=exclude)
    if found.stray_links:
        names = listing((path.as_posix() for path in found.stray_links), most=5)
        say(f"Leaving out links that lead away from the project's files: {names}")
    return {
        **{Path("project", path).as_posix(): EmptyFolder() for path in found.empty_folders},
        **dict.fromkeys(("scratch", "home", "tmp"), EmptyFolder()),
        **{f"worker/{name}": content for name, content in worker_files().items()},
        **{f"project/{path.as_posix()}": file_content(root / path) for path in found.files},
    }


def file_content(path: Path) -> Path | Symlink:
    """Return what to put in the sandbox for this file. A link is made relative."""
    # An absolute link would lead from a trial's copy back into the user's checkout.
    return Symlink(os.path.relpath(path.resolve(), path.parent)) if path.is_symlink() else path


def write_folder(files: FileSet, folder: Path) -> None:
    """Write the files into a temporary folder. Raises CannotEvaluate if that fails."""
    try:
        for name, content in files.items():
            _write(folder / name, content)
    except OSError as error:
        raise CannotEvaluate(
            f"Cannot write to {folder}: {error.strerror}. Make room there, or set TMPDIR."
        ) from error


def _write(path: Path, content: FileContent) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    match content:
        case bytes():
            path.write_bytes(content)
        case EmptyFolder():
            path.mkdir()
        case Symlink():
            path.symlink_to(content.target)
        case Path():
            with open_file(content) as original, path.open("wb") as copy:
                shutil.copyfileobj(original, copy)
            path.chmod(_mode(content))


def write_archive(files: FileSet, stream: IO[bytes]) -> None:
    """Write a reproducible tar archive of the files, and rewind the stream."""
    folders = {str(folder) for name in files for folder in PurePosixPath(name).parents} - {"."}
    with tarfile.open(fileobj=stream, mode="w") as archive:
        for folder in sorted(folders):
            archive.addfile(_header(folder, kind=tarfile.DIRTYPE, mode=0o755))
        for name, content in sorted(files.items()):
            match content:
                case bytes():
                    archive.addfile(_header(name, size=len(content)), io.BytesIO(content))
                case EmptyFolder():
                    archive.addfile(_header(name, kind=tarfile.DIRTYPE, mode=0o1777))
                case Symlink():
                    link = _header(name, kind=tarfile.SYMTYPE)
                    link.linkname = content.target
                    archive.addfile(link)
                case Path():
                    with open_file(content) as original:
                        header = _header(name, size=content.stat().st_size, mode=_mode(content))
                        archive.addfile(header, original)
    stream.seek(0)


def _header(
    name: str, *, kind: bytes = tarfile.REGTYPE, size: int = 0, mode: int = 0o644
) -> tarfile.TarInfo:
    header = tarfile.TarInfo(name)
    header.type, header.size, header.mode = kind, size, mode
    header.mtime = 1_000_000_000  # Zip files, and so wheels, cannot hold a date before 1980.
    return header


def _mode(path: Path) -> int:
    return 0o755 if path.stat().st_mode & 0o100 else 0o644


def open_file(path: Path) -> io.BufferedReader:
    """Open one of the user's files, or raise an error that says why it cannot be read."""
    try:
        return path.open("rb")
    except OSError as error:
        raise unreadable_error(path, error) from error
