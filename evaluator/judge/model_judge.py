"""The judge that answers the questions of `score`, `judge` and `metric` checks."""

import asyncio
import importlib
import os
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from functools import cache

from evaluator.checks.questions import CannotJudge, JudgeQuestion, JudgeScore
from evaluator.deferred_packages import ensure_installed
from evaluator.errors import CannotEvaluate
from evaluator.judge.base import RedactingJudge
from evaluator.judge.client import JudgeClient
from evaluator.judge.prompts import TaskGrade, instructions, score_prompt
from evaluator.secrets import Redactor
from evaluator.suite.judge import JudgeSettings
from evaluator.text import clip

Measure = Callable[[JudgeQuestion, JudgeClient, int], Awaitable[JudgeScore]]

_DEEPEVAL_SETTINGS = {
    "DEEPEVAL_TELEMETRY_OPT_OUT": "1",
    "DEEPEVAL_TELEMETRY_ENABLED": "0",
    "DEEPEVAL_DISABLE_DOTENV": "1",
    "DEEPEVAL_DISABLE_LEGACY_KEYFILE": "1",
    "DEEPEVAL_UPDATE_WARNING_OPT_IN": "0",
    "DEEPEVAL_VERBOSE_MODE": "0",
    "ERROR_REPORTING": "0",
}


class ModelJudge(RedactingJudge):
    """Grades a check's question with a model."""

    def __init__(self, client: JudgeClient, settings: JudgeSettings, redactor: Redactor) -> None:
        super().__init__(settings.model, settings, redactor)
        self._client = client

    async def _measure(self, question: JudgeQuestion, grading: int) -> JudgeScore:
        if question.kind != "score":
            measure = await asyncio.wrap_future(load_deepeval())
            try:
                return await measure(question, self._client, grading)
            except (CannotJudge, CannotEvaluate):
                raise
            except Exception as error:  # One odd trial must not cost the run its other results.
                raise CannotJudge(f"DeepEval failed: {clip(repr(error))}") from error
        system, prompt = instructions(grading), score_prompt(question)
        grade = await self._client.ask(system, [prompt], TaskGrade, grading == 1)
        return JudgeScore(grade.score, grade.reason)


@cache
def load_deepeval() -> Future[Measure]:
    """Start importing DeepEval on a thread, since it takes seconds and may never be needed."""
    ensure_installed("deepeval")
    os.environ.update(_DEEPEVAL_SETTINGS)
    loaded: Future[Measure] = Future()
    loaded.set_running_or_notify_cancel()  # One waiter's cancellation must not reach the rest.

    def load() -> None:
        try:
            loaded.set_result(importlib.import_module("evaluator.judge.metrics").measure)
        except Exception as error:
            loaded.set_exception(
                CannotEvaluate(
                    f"DeepEval could not be imported: {error}. "
                    "Check your DEEPEVAL_ variables, or install crewgate again."
                )
            )

    threading.Thread(target=load, daemon=True).start()
    return loaded
