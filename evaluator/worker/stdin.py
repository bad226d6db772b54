"""Answers a crew's prompts for keyboard input from the case's `answers`."""

import builtins
import getpass
import io
import sys
from collections import deque
from collections.abc import Callable, Sequence
from typing import NoReturn

from .errors import Unanswered


class ScriptedStdin(io.TextIOBase):
    """A standard input that gives the case's answers, one per line, and never blocks."""

    encoding = "utf-8"

    def __init__(self, answers: Sequence[str], abort: Callable[[BaseException], NoReturn]) -> None:
        self._left = deque(answers)
        self._given = len(answers)
        self._abort = abort

    def install(self) -> None:
        """Replace `sys.stdin`, `input` and `getpass` for the rest of the trial."""
        # A library that has already saved a reference to `input` still reads from `sys.stdin`.
        sys.stdin = self
        builtins.input = self.ask
        getpass.getpass = lambda prompt="Password: ", stream=None: self.ask(prompt)

    @property
    def has_answers(self) -> bool:
        return bool(self._left)

    def ask(self, prompt: object = "", /) -> str:
        """Return the next answer, or end the trial if there is none left."""
        if not self._left:
            self._abort(Unanswered(self._complaint(" ".join(str(prompt).split()))))
        print(prompt)
        return self._left.popleft()

    def _complaint(self, prompt: str) -> str:
        asked = f'asked "{prompt[-200:]}"' if prompt else "waited for a person"
        held = "has no more" if self._given else "has no"
        return (
            f"The crew {asked}, and the case {held} `answers`. "
            'Add one; "" accepts the result of a task with `human_input`.'
        )

    def readable(self) -> bool:
        return True

    def readline(self, size: int = -1, /) -> str:  # type: ignore[override]
        return self.ask() + "\n"

    def read(self, size: int | None = -1, /) -> str:
        return "".join(self) if self._given else self.readline()

    def __next__(self) -> str:  # type: ignore[override]
        if self._given and not self._left:
            raise StopIteration
        return self.readline()
