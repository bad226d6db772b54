"""Ending a trial from deep inside the crew, whatever stands in the way."""

from typing import NoReturn


class TrialAborter:
    """Raises an error, and sees that it arrives: a bare `except` or a thread could lose it."""

    def __init__(self) -> None:
        self._error: BaseException | None = None

    def __call__(self, error: BaseException) -> NoReturn:
        self._error = self._error or error
        raise error

    def check(self) -> None:
        if self._error:
            raise self._error
