"""What every judge does with a question's evidence before it leaves the machine."""

import json
from abc import ABC, abstractmethod
from dataclasses import replace

from evaluator.checks.questions import JudgeQuestion, JudgeScore
from evaluator.checks.truncation import truncate_evidence
from evaluator.secrets import Redactor
from evaluator.suite.judge import JudgeSettings

_EVIDENCE = ("request", "answer", "steps", "sources", "role")


class RedactingJudge(ABC):
    """Masks the secrets in the evidence and truncates it, and then has a subclass score it."""

    def __init__(self, model: str, settings: JudgeSettings, redactor: Redactor) -> None:
        self.model, self.margin = model, settings.margin
        self._redactor, self._max_characters = redactor, settings.max_characters

    async def mark(self, question: JudgeQuestion, grading: int) -> JudgeScore:
        if question.kind == "tool_correctness":  # No model reads it, so it need not fit one.
            return await self._measure(question, grading)
        # Mask secrets before truncating, because half of a secret would not be recognised.
        whole = self._redactor.data({name: getattr(question, name) for name in _EVIDENCE})
        part = truncate_evidence(whole, self._max_characters)
        mark = await self._measure(replace(question, **part), grading)
        unread = any(
            json.dumps(part[name]) != json.dumps(whole[name]) for name in question.searched
        )
        return replace(mark, cut=part is not whole, may_have_missed=unread)

    @abstractmethod
    async def _measure(self, question: JudgeQuestion, grading: int) -> JudgeScore:
        """Score a question whose evidence is safe to send, or raise CannotJudge."""
