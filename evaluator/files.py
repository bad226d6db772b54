"""Writing a file whole or not at all, should the run be killed."""

import contextlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

from evaluator.errors import CannotEvaluate


@contextlib.contextmanager
def open_atomically(path: Path) -> Iterator[BinaryIO]:
    """A new file, which takes the place of `path` only if the block ends well. Raises OSError."""
    partial = path.with_name(path.name + ".partial")
    try:
        with partial.open("wb") as file:
            yield file
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_atomically(path: Path, text: str | Iterable[str]) -> None:
    """A long text can be given in pieces. Raises CannotEvaluate."""
    try:
        with open_atomically(path) as file:
            for piece in [text] if isinstance(text, str) else text:
                file.write(piece.encode(errors="replace"))
    except OSError as error:
        raise CannotEvaluate(f"Cannot write {path}: {error.strerror}.") from None
