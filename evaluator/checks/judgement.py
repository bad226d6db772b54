"""What a judge said about a trial, in the form that `report.json` stores."""

from typing import Literal

from pydantic import BaseModel


class JudgeOpinion(BaseModel):
    """The judge's scores and reason for one criterion, one task, or one span under a metric."""

    subject: str
    agent: str | None = None
    outcome: Literal["pass", "fail", "error"]
    scores: list[float]
    """One score for each time that it was graded."""
    reason: str


class Judgement(BaseModel):
    """Everything that the judge said for one check on one trial."""

    model: str = ""
    minimum: float = 0
    """The lowest score that passes: 1 to 10 for `score`, and otherwise 0 to 1."""
    about: str = ""
    """The part of the trial that was judged, such as "the handoffs". It is empty for all of it."""
    unstable: bool = False
    """True if the judge disagreed with itself when it graded the trial again."""
    cut: bool = False
    """True if the evidence was too long, so that the judge saw only part of it."""
    opinions: list[JudgeOpinion] = []
