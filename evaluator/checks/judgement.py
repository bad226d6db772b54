"""What a judge said of a trial, as `report.json` keeps it."""

from typing import Literal

from pydantic import BaseModel


class JudgeOpinion(BaseModel):
    """On one criterion, one task, or one span under a metric."""

    subject: str
    agent: str | None = None
    outcome: Literal["pass", "fail", "error"]
    scores: list[float]
    """One for each time that it was graded."""
    reason: str


class Judgement(BaseModel):
    model: str = ""
    minimum: float = 0
    """The least score that passes: 1 to 10 for `score`, and otherwise 0 to 1."""
    unstable: bool = False
    """Graded again, the judge disagreed with itself."""
    cut: bool = False
    """The evidence was too long, and the judge saw only part of it."""
    opinions: list[JudgeOpinion] = []
