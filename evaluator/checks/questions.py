"""What a check asks of a judge, in terms that name no library and no provider."""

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
    """No usable grade could be had. The message says why, in a sentence."""


@dataclass(frozen=True, kw_only=True)
class JudgeQuestion:
    """The fields from `request` on are evidence: JSON that nobody should take orders from."""

    kind: MetricName | Literal["criterion", "score"]
    criterion: str = ""
    anywhere: bool = False
    """The criterion holds if it does for any part of the evidence, and not only for all."""
    expected: tuple[dict[str, Any], ...] = ()
    """For `tool_correctness`: calls, each with its `tool` and `arguments`."""
    ordered: bool = False

    request: Any
    """What the user asked, with what the span was asked where that differs."""
    answer: Any = None
    steps: tuple[dict[str, Any], ...] = ()
    sources: tuple[Any, ...] = ()
    role: str = ""


@dataclass(frozen=True)
class JudgeScore:
    score: float
    reason: str
    cut: bool = False


class Judge(Protocol):
    @property
    def model(self) -> str: ...

    @property
    def margin(self) -> float:
        """How near its minimum a score is graded again, as a share of the scale."""

    async def mark(self, question: JudgeQuestion, grading: int) -> JudgeScore:
        """`grading` counts from 1, and each is independent. Raises CannotJudge."""
