"""Errors that end a trial.

They derive from BaseException, so that neither `except Exception` in the user's code nor a
framework's retries catch them.
"""


class CannotStartCrew(BaseException):
    """The crew cannot be started as the suite describes. The message is shown to the user."""


class Unanswered(BaseException):
    """The crew asked a person for more input than the case's `answers` provide."""


def is_clean_exit(error: BaseException | None) -> bool:
    """Return whether this is the code's own way to end normally, as `sys.exit(0)` is."""
    return isinstance(error, SystemExit) and error.code in (None, 0)
