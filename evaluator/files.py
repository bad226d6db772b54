"""Atomic writes, so that a run that is killed never leaves half a file."""

import contextlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

from evaluator.errors import CannotEvaluate


@contextlib.contextmanager
def open_atomically(path: Path) -> Iterator[BinaryIO]:
    """Open a new file that replaces `path` only if the block succeeds. May raise OSError."""
    partial = path.with_name(path.name + ".partial")
    try:
        with partial.open("wb") as file:
            yield file
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_atomically(path: Path, text: str | Iterable[str]) -> None:
    """Write the text, which may come in pieces, as UTF-8. Raises CannotEvaluate on failure."""
    try:
        with open_atomically(path) as file:
            for piece in [text] if isinstance(text, str) else text:
                file.write(piece.encode(errors="replace"))
    except OSError as error:
        raise CannotEvaluate(f"Cannot write {path}: {error.strerror}.") from None
