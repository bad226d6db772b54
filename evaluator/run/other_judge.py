"""Asks another judge about the evidence in a labels file."""

import dataclasses
from collections.abc import Sequence

from evaluator.calibration.labels import JudgeAnswer, Label
from evaluator.checks.criteria import evaluator_name
from evaluator.checks.questions import CannotJudge, Judge, JudgeQuestion
from evaluator.errors import BadUsage, CannotEvaluate
from evaluator.plan import Plan
from evaluator.run.progress import ProgressListener
from evaluator.run.session import open_session
from evaluator.run.setup import sandbox_for
from evaluator.tasks import gather_or_cancel


def judged_by(model: str, labels: Sequence[Label], plan: Plan) -> list[Label]:
    """Return the labels with this model's answers, under the suite's budget and judge settings.

    Patronus is asked only about the labels of `patronus` checks, and other judges about the rest.
    This raises CannotEvaluate unless each of those gets an answer, since a judge that was measured
    only where it could answer would look better than it is.
    """
    labels = [label for label in labels if _is_patronus(label.judge.model) == _is_patronus(model)]
    if not labels:
        raise BadUsage(
            f"--judge: {model} can answer none of these labels. Patronus knows its criteria only "
            "by name, and other judges only in words."
        )
    if any(not label.evidence.steps and label.evidence.answer is None for label in labels):
        raise BadUsage("--judge: some labels hold no `evidence` for another model to read.")
    outside = _outside_judge(model)
    settings = plan.suite.settings
    judge = settings.judge.model_copy(update={"model": model})
    suite = dataclasses.replace(plan.suite, settings=settings.model_copy(update={"judge": judge}))
    plan = dataclasses.replace(plan, suite=suite)
    with open_session(plan, ProgressListener(), sandbox_for) as session:

        async def ask_all() -> list[Label]:
            async with session.serve_models():
                with session.deadline():
                    service = session.judge_service
                    chosen = service.judge_named(outside) if outside else service.judge
                    return await gather_or_cancel(_ask(chosen, label) for label in labels)

        return session.supervise(ask_all())


def _is_patronus(model: str) -> bool:
    return model.partition("/")[0] == "patronus"


def _outside_judge(model: str) -> str | None:
    """Return the name of the outside judge that is meant, or None if a model is."""
    service, _, name = model.partition("/")
    if _is_patronus(model) and not name:
        raise BadUsage("--judge: name one of Patronus's evaluators, as in `patronus/lynx`.")
    if service != "outside":
        return model if _is_patronus(model) else None
    try:
        return f"outside/{evaluator_name(name)}"
    except ValueError as why:
        raise BadUsage(f"--judge: after `outside/`, {why}.") from None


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
    return label.model_copy(update={"judge": answer, "of_trial": None})
