"""The interface for storing the history's files, and its implementation in a local folder."""

import fcntl
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from evaluator.files import open_atomically

FileUpdate = Callable[[bytes | None], bytes | None]
"""Maps a file's content (None if it is missing) to its new content (None to leave it alone)."""


class HistoryError(Exception):
    """The history could not be read or written. A run continues without it."""


class HistoryStore(Protocol):
    """A place that holds the history's files: a local folder or a Git branch."""

    def read(self, path: str) -> bytes | None: ...

    def update(self, path: str, change: FileUpdate) -> None:
        """Apply `change` to a file atomically. After a conflict, `change` is called again."""


@dataclass(frozen=True)
class FolderStore:
    """A `HistoryStore` in a local folder. A lock file keeps concurrent writers apart."""

    root: Path

    def read(self, path: str) -> bytes | None:
        try:
            return (self.root / path).read_bytes()
        except FileNotFoundError:
            return None
        except OSError as error:
            raise HistoryError(f"cannot read {self.root / path}: {error.strerror}.") from None

    def update(self, path: str, change: FileUpdate) -> None:
        file = self.root / path
        try:
            file.parent.mkdir(parents=True, exist_ok=True)
            with (self.root / ".lock").open("w") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                if (content := change(self.read(path))) is not None:
                    with open_atomically(file) as new:
                        new.write(content)
        except OSError as error:
            raise HistoryError(f"cannot write {file}: {error.strerror}.") from None
