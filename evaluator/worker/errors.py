"""Errors that end a trial.

They derive from BaseException, so that neither `except Exception` in the user's code nor a
framework's retries catch them.
"""


class CannotStartCrew(BaseException):
    """The crew cannot be started as the suite describes. The message is shown to the user."""


class Unanswered(BaseException):
    """The crew asked a person for more input than the case's `answers` provide."""
