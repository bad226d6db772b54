"""The `judge` check, which asks a model whether the trial meets criteria written in plain words."""

import re
from collections.abc import Sequence
from typing import Annotated

from pydantic import AfterValidator, Field

from evaluator.checks.base import Evidence, advise_one_never_each
from evaluator.checks.judged import JudgedItem, JudgedSpansCheck
from evaluator.checks.questions import JudgeQuestion
from evaluator.checks.transcript import (
    answer_of,
    request_of,
    requests_sent,
    step,
    steps_of,
    transcript_of,
    within,
)
from evaluator.schema import NonBlankText, TextList
from evaluator.text import listing, quote
from evaluator.trace import Span


def evaluator_name(name: str) -> str:
    """Return the name of an evaluator of the user's own, or raise ValueError if it is not one."""
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]{0,39}", name):
        raise ValueError(
            "give a short name such as `tone`, and put the evaluator's address in a variable "
            "such as CREWGATE_JUDGE_TONE_URL"
        )
    return name.lower()


class CriteriaCheck(JudgedSpansCheck):
    """Checks with DeepEval's GEval that each criterion is met. Each gets its own verdict and
    reason.

    The judge reads the chosen spans together, with everything that happened inside them. It is
    shown HTTP requests only under `never`.
    """

    key = "judge"
    reads_only_references = True
    shorthand = "criteria"

    criteria: TextList = Field(min_length=1)
    """What should be true, in plain words. If this is a list, every item must be true."""
    min: float = Field(0.7, gt=0, le=1)
    """The lowest score that passes, from 0 to 1."""
    by: Annotated[NonBlankText, AfterValidator(evaluator_name)] | None = None
    """The name of your own evaluator, to ask instead of the judge's model."""

    @property
    def minimum(self) -> float:
        return self.min

    @property
    def outside_judge(self) -> str | None:
        return self.by and f"outside/{self.by}"

    def expectation(self, to: str) -> str:
        criteria = listing((quote(criterion, 120) for criterion in self.criteria), most=2)
        return f"{self.about or 'the crew'} {to} meet {criteria}"

    def why_not_under_never(self) -> str | None:
        return advise_one_never_each("criteria", self.criteria)

    def groups(self, evidence: Evidence, never: bool) -> list[list[JudgedItem]]:
        return criterion_items(self.criteria, evidence, self.chosen(evidence.trace), never=never)


def criterion_items(
    criteria: Sequence[str], evidence: Evidence, spans: Sequence[Span], *, never: bool
) -> list[list[JudgedItem]]:
    """Return a question for each criterion, about these spans or else about the whole trace."""
    trace, request = evidence.trace, request_of(evidence)
    if spans:
        answer = [{**step(span), **_prompt(span)} for span in spans]
        shown = {span.id for span in spans}
        steps = steps_of(inner for inner in within(trace, spans) if inner.id not in shown)
    else:
        answer, steps = answer_of(trace), transcript_of(trace)
    if never:
        inside = (inner for span in spans for inner in trace.descendants(span))
        steps += requests_sent(inside if spans else trace.spans)
    questions = (
        JudgeQuestion(
            kind="criterion",
            criterion=criterion,
            anywhere=never,
            request=request,
            answer=answer,
            steps=steps,
        )
        for criterion in criteria
    )
    return [[JudgedItem(question.criterion, question)] for question in questions]


def _prompt(span: Span) -> dict[str, object]:
    """Return an agent's prompt. A transcript omits it because its task or handoff says the same."""
    return {"prompt": span.input} if span.kind == "agent" else {}
