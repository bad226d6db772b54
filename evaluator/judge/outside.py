"""The judges that are services, not models: Patronus, and an evaluator of the user's own."""

import json
from abc import abstractmethod
from typing import Any, ClassVar

from pydantic import BaseModel, Field

from evaluator.checks.questions import CannotJudge, JudgeQuestion, JudgeScore
from evaluator.checks.transcript import sources_in
from evaluator.judge.base import RedactingJudge
from evaluator.judge.client import (
    Post,
    RequestRejected,
    UnusableReply,
    describe_error,
    until_usable,
)
from evaluator.secrets import Redactor
from evaluator.suite.judge import JudgeSettings
from evaluator.text import clip, quote

EVALUATOR_FORMAT = 1
_MOST_CONTEXTS = 50  # Patronus refuses a longer list.


class OutsideJudge(RedactingJudge):
    """Sends each question to a service. A subclass writes the request and reads the reply."""

    path: ClassVar[str] = ""

    def __init__(self, model: str, post: Post, settings: JudgeSettings, redactor: Redactor) -> None:
        super().__init__(model, settings, redactor)
        self._post = post

    @staticmethod
    @abstractmethod
    def headers(key: str) -> dict[str, str]:
        """Return the header that carries the key."""

    @abstractmethod
    def _body(self, question: JudgeQuestion, grading: int) -> dict[str, Any]:
        """Return the request's JSON."""

    @abstractmethod
    def _score(self, reply: Any) -> JudgeScore:
        """Read the reply's JSON, or raise ValueError or UnusableReply."""

    async def _measure(self, question: JudgeQuestion, grading: int) -> JudgeScore:
        body = self._body(question, grading)

        async def attempt() -> JudgeScore:
            reply = await self._post(body)
            try:
                return self._score(json.loads(reply))
            except (ValueError, RecursionError) as error:
                said = quote(self._redactor.text(reply.decode(errors="replace")), 120)
                raise UnusableReply(f"{describe_error(error)} It said {said}.") from None

        try:
            return await until_usable(attempt)
        except RequestRejected as refusal:
            raise CannotJudge(f"The judge refused its request. {refusal}") from None


class _EvaluatorReply(BaseModel):
    score: float = Field(ge=0, le=1, strict=True, allow_inf_nan=False)
    reason: str | None = None


class OwnEvaluator(OutsideJudge):
    """Asks a server of the user's own how far a criterion is met, from 0 to 1."""

    @staticmethod
    def headers(key: str) -> dict[str, str]:
        return {"authorization": f"Bearer {key}"}

    def _body(self, question: JudgeQuestion, grading: int) -> dict[str, Any]:
        fields = ("criterion", "anywhere", "request", "steps", "answer")
        asked = {name: getattr(question, name) for name in fields}
        return {"format": EVALUATOR_FORMAT, **asked, "grading": grading}

    def _score(self, reply: Any) -> JudgeScore:
        read = _EvaluatorReply.model_validate(reply)
        return JudgeScore(read.score, read.reason or "")


class _PatronusEvaluation(BaseModel):
    passes: bool = Field(alias="pass", strict=True)
    explanation: str | None = None


class _PatronusResult(BaseModel):
    status: str
    error_message: str | None = None
    evaluation_result: dict[str, Any] | None = None


class _PatronusReply(BaseModel):
    results: tuple[_PatronusResult]


class PatronusJudge(OutsideJudge):
    """Asks one of Patronus's evaluators. Its verdict is the score: 1 for a pass, or else 0.

    Its `score_raw` is not used, because each evaluator has its own scale and direction.
    """

    path = "/v1/evaluate"

    @staticmethod
    def headers(key: str) -> dict[str, str]:
        return {"x-api-key": key}

    def _body(self, question: JudgeQuestion, grading: int) -> dict[str, Any]:
        evaluator = {"evaluator": self.model.partition("/")[2], "criteria": question.criterion}
        # Patronus judges only the output, so that must hold every answer of a conversation.
        answers = [step["crew_answered"] for step in question.steps if "crew_answered" in step]
        sources = list(map(_as_text, sources_in(question.steps)))
        if len(sources) > _MOST_CONTEXTS:
            sources[_MOST_CONTEXTS - 1 :] = ["\n\n".join(sources[_MOST_CONTEXTS - 1 :])]
        return {
            "evaluators": [evaluator | {"explain_strategy": "always"}],
            "evaluated_model_input": _as_text(_unwrapped(question.request)),
            "evaluated_model_output": "\n\n".join(map(_as_text, answers or [question.answer])),
            "evaluated_model_retrieved_context": sources or None,
            "capture": "none",
        }

    def _score(self, reply: Any) -> JudgeScore:
        [result] = _PatronusReply.model_validate(reply).results
        if result.status != "success" or result.error_message:
            said = clip(self._redactor.text(result.error_message or "no message"), 300)
            why = f"Patronus reported {quote(result.status, 40)}: {said.rstrip('.')}."
            raise (RequestRejected if result.status == "validation_error" else UnusableReply)(why)
        evaluation = _PatronusEvaluation.model_validate(result.evaluation_result or {})
        return JudgeScore(float(evaluation.passes), evaluation.explanation or "")


def _unwrapped(value: Any) -> Any:
    """Return the one thing that nested mappings hold, such as the text of a crew's only input."""
    while isinstance(value, dict) and len(value) == 1:
        [value] = value.values()
    return value


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
