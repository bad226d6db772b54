"""The files through which all the processes of one trial share a trace."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any


class TrialJournal:
    """A folder with a counter for span ids, the trial's settings and its children's messages.

    Files are used because they need no inherited descriptor. Each write is a single append, which
    the kernel does not interleave with another process's, so there is no lock to hold at a fork.
    """

    def __init__(self, folder: Path, reader: int | None = None) -> None:
        self.folder = folder
        self._reader = reader
        self._read_up_to = 0

    @property
    def is_reader(self) -> bool:
        """Whether this is the trial's own process, the only one that may read the messages."""
        return os.getpid() == self._reader

    def next_span_id(self) -> int:
        """Return an id that is higher than any that a process of this trial has had."""
        return self._append("ids", b".")

    def append(self, message: dict[str, object]) -> None:
        """Leave a message for the trial's own process to pass on."""
        self._append("messages", json.dumps([os.getpid(), message]).encode() + b"\n")

    def new_messages(self) -> Iterator[tuple[int, dict[str, Any]]]:
        """Yield each unread message, with the id of the process that left it."""
        file = self.folder / "messages"
        if not file.exists() or file.stat().st_size == self._read_up_to:
            return
        with file.open("rb") as lines:
            lines.seek(self._read_up_to)
            while (line := lines.readline()).endswith(b"\n"):
                self._read_up_to += len(line)
                pid, message = json.loads(line)
                yield pid, message

    def write_settings(self, settings: dict[str, Any]) -> None:
        """Store what a new process needs to join the trial, without a reader ever seeing a part."""
        draft = self.folder / f"settings-{self._append('drafts', b'.')}"
        draft.write_text(json.dumps(settings), encoding="ascii")
        draft.replace(self.folder / "settings")

    def read_settings(self) -> Any:
        return json.loads((self.folder / "settings").read_bytes())

    def _append(self, name: str, data: bytes) -> int:
        """Append to a file, and return the offset at which the data ends."""
        with (self.folder / name).open("ab", buffering=0) as file:
            file.write(data)
            return file.tell()
