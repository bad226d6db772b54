"""Ways for a trial to end that the user's code, and the framework's retries, must not catch."""


class CannotStartCrew(BaseException):
    """The crew cannot be started as the suite describes. The message is a plain sentence."""


class Unanswered(BaseException):
    """The crew asked a person for more than the case's `answers` hold."""
