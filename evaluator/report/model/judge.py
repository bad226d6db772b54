"""How far a judge agreed with the people who labelled its results."""

from typing import Self

from pydantic import NonNegativeInt, model_validator

from evaluator.report.model.base import FrozenModel

JudgeSetup = tuple[str, str, bool, float, str]
"""A judge's model, criterion, `never`, `min` and scope. A measurement holds for only one setup."""


class JudgeAgreement(FrozenModel):
    """A judge's record on some labels, taking the person to be right."""

    failures: NonNegativeInt
    caught: NonNegativeInt
    """The failures that the judge failed too."""
    good: NonNegativeInt
    wrongly_failed: NonNegativeInt

    @model_validator(mode="after")
    def _adds_up(self) -> Self:
        if self.caught > self.failures or self.wrongly_failed > self.good:
            raise ValueError("a part is larger than its whole")
        return self


class JudgeMeasurement(FrozenModel):
    """The agreement of one judge with people, on one criterion at one minimum."""

    model: str
    criterion: str
    never: bool = False
    minimum: float
    about: str = ""
    """The part of each trial that the judge was shown. It is empty for all of it."""
    agreement: JudgeAgreement

    @property
    def setup(self) -> JudgeSetup:
        return self.model, self.criterion, self.never, self.minimum, self.about
