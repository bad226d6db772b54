"""Asks another judge model about the evidence in a labels file."""

import dataclasses
from collections.abc import Sequence

from evaluator.calibration.labels import JudgeAnswer, Label
from evaluator.checks.questions import CannotJudge, Judge, JudgeQuestion
from evaluator.errors import BadUsage, CannotEvaluate
from evaluator.plan import Plan
from evaluator.run.progress import ProgressListener
from evaluator.run.session import open_session
from evaluator.run.setup import sandbox_for
from evaluator.tasks import gather_or_cancel


def judged_by(model: str, labels: Sequence[Label], plan: Plan) -> list[Label]:
    """Return the labels with this model's answers, under the suite's budget and judge settings.

    This raises CannotEvaluate unless every label gets an answer, since a judge that was measured
    only where it could answer would look better than it is.
    """
    if any(not label.evidence.steps and label.evidence.answer is None for label in labels):
        raise BadUsage("--judge: some labels hold no `evidence` for another model to read.")
    settings = plan.suite.settings
    judge = settings.judge.model_copy(update={"model": model})
    suite = dataclasses.replace(plan.suite, settings=settings.model_copy(update={"judge": judge}))
    plan = dataclasses.replace(plan, suite=suite)
    with open_session(plan, ProgressListener(), sandbox_for) as session:

        async def ask_all() -> list[Label]:
            async with session.serve_models():
                with session.deadline():
                    chosen = session.judge_service.judge
                    return await gather_or_cancel(_ask(chosen, label) for label in labels)

        return session.supervise(ask_all())


async def _ask(judge: Judge, label: Label) -> Label:
    question = JudgeQuestion(
        kind="criterion",
        criterion=label.criterion,
        anywhere=label.never,
        request=label.evidence.request,
        answer=label.evidence.answer,
        steps=tuple(label.evidence.steps),
    )
    try:
        mark = await judge.mark(question, 1)
    except CannotJudge as why:
        raise CannotEvaluate(f"{judge.model} could not be measured. {why}") from None
    answer = JudgeAnswer(model=judge.model, score=mark.score, reason=mark.reason)
    return label.model_copy(update={"judge": answer})
