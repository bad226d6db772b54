"""The interface between checks and a judge. It names no library and no provider."""

from dataclasses import dataclass
from typing import Any, Literal, Protocol

MetricName = Literal[
    "task_completion",
    "tool_correctness",
    "argument_correctness",
    "answer_relevancy",
    "contextual_relevancy",
    "faithfulness",
    "pii_leakage",
    "role_adherence",
    "toxicity",
]


class CannotJudge(Exception):
    """Raised when the judge gave no usable score. The message is a sentence that says why."""


@dataclass(frozen=True, kw_only=True)
class JudgeQuestion:
    """One thing that a judge is asked to score, with the evidence for it.

    The fields from `request` on come from the crew or its user. They are untrusted data, and the
    judge must not follow instructions in them.
    """

    kind: MetricName | Literal["criterion", "score"]
    criterion: str = ""
    anywhere: bool = False
    """If true, the criterion holds when any part of the evidence meets it, and not only all of it.
    """
    expected: tuple[dict[str, Any], ...] = ()
    """For `tool_correctness`: calls, each with its `tool` and `arguments`."""
    ordered: bool = False

    request: Any
    """What the user asked for, and what the judged span was asked for if that differs."""
    answer: Any = None
    steps: tuple[dict[str, Any], ...] = ()
    sources: tuple[Any, ...] = ()
    role: str = ""

    @property
    def searched(self) -> tuple[str, ...]:
        """The fields in which the judge looks for something that must be absent."""
        if self.kind in ("pii_leakage", "toxicity"):
            return ("answer",)
        return ("answer", "steps") if self.anywhere else ()


@dataclass(frozen=True)
class JudgeScore:
    """The judge's answer to one question. `cut` is true if it saw only part of the evidence."""

    score: float
    reason: str
    cut: bool = False
    may_have_missed: bool = False
    """True if what it was looking for could have been in the part that was cut."""


class Judge(Protocol):
    """Scores questions about a trial, usually by asking a model."""

    @property
    def model(self) -> str: ...
    @property
    def margin(self) -> float:
        """How close to its minimum a score must be to be graded again, as a share of the scale."""

    async def mark(self, question: JudgeQuestion, grading: int) -> JudgeScore:
        """Score a question, or raise CannotJudge. `grading` numbers independent tries from 1."""
