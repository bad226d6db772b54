"""Errors that the user can fix. Each message names the cause and the remedy."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar


class CrewgateError(Exception):
    """The base class of errors that are shown as a message, with no traceback."""

    exit_code: ClassVar[int]


class BadUsage(CrewgateError):
    """The command, or a file that it names, is wrong. Nothing was built or run."""

    exit_code = 2


class CannotEvaluate(CrewgateError):
    """There is no result, for a reason other than the crew's behaviour, such as a failed build."""

    exit_code = 3


class MissingSecret(CannotEvaluate):
    """A key or a variable has no value, as on a pull request from a fork."""


@dataclass(frozen=True, order=True)
class FileMistake:
    """One mistake in a file that the user wrote, with its line."""

    file: Path
    line: int
    message: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.message}"


class BadSuite(BadUsage):
    """A suite or its datasets have mistakes. The message lists them in file order."""

    SHOWN = 50

    def __init__(self, mistakes: Iterable[FileMistake]) -> None:
        self.mistakes = sorted(set(mistakes))
        lines = [str(mistake) for mistake in self.mistakes[: self.SHOWN]]
        if len(self.mistakes) > self.SHOWN:
            lines.append(f"... and {len(self.mistakes) - self.SHOWN} more")
        super().__init__("\n".join(lines))
