"""Ends a trial from deep inside the crew's code, even if that code catches every exception."""

from collections.abc import Callable
from typing import NoReturn


class TrialAborter:
    """Raises an error that ends the trial, and remembers it so that it can be raised again.

    A bare `except` in the crew, or a background thread, could otherwise swallow the error.
    """

    def __init__(self, on_abort: Callable[[BaseException], None]) -> None:
        self._on_abort = on_abort
        self._error: BaseException | None = None

    def __call__(self, error: BaseException) -> NoReturn:
        self.remember(error)
        self._on_abort(error)
        raise error

    def remember(self, error: BaseException) -> None:
        """Keep an error for `check` to raise, unless there is an earlier one."""
        self._error = self._error or error

    def check(self) -> None:
        """Raise the first error again, if the trial has been aborted."""
        if self._error:
            raise self._error
