"""Where the history's files lie."""

import fcntl
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from evaluator.files import open_atomically

FileUpdate = Callable[[bytes | None], bytes | None]
"""From a file's content, if it exists, to its new content, if it needs any."""


class HistoryError(Exception):
    """The history could not be read or written. A run goes on without it."""


class HistoryStore(Protocol):
    def read(self, path: str) -> bytes | None: ...

    def update(self, path: str, change: FileUpdate) -> None:
        """As if no one else were writing. `change` may be called more than once."""


@dataclass(frozen=True)
class FolderStore:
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
