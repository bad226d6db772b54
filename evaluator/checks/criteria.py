"""The `judge` check, which asks a model whether the trial meets criteria written in plain words."""

from pydantic import Field

from evaluator.checks.base import Evidence, advise_one_never_each
from evaluator.checks.judged import JudgedItem, JudgedSpansCheck
from evaluator.checks.questions import JudgeQuestion
from evaluator.checks.transcript import answer_of, request_of, step, steps_of, transcript_of, within
from evaluator.schema import TextList
from evaluator.text import listing, quote
from evaluator.trace import Span


class CriteriaCheck(JudgedSpansCheck):
    """Checks with DeepEval's GEval that each criterion is met. Each gets its own verdict and
    reason.

    The judge reads the chosen spans together, with everything that happened inside them.
    """

    key = "judge"
    reads_only_references = True
    shorthand = "criteria"

    criteria: TextList = Field(min_length=1)
    """What should be true, in plain words. If this is a list, every item must be true."""
    min: float = Field(0.7, gt=0, le=1)
    """The lowest score that passes, from 0 to 1."""

    @property
    def minimum(self) -> float:
        return self.min

    def expectation(self, to: str) -> str:
        criteria = listing((quote(criterion, 120) for criterion in self.criteria), most=2)
        return f"{self.about or 'the crew'} {to} meet {criteria}"

    def why_not_under_never(self) -> str | None:
        return advise_one_never_each("criteria", self.criteria)

    def groups(self, evidence: Evidence, never: bool) -> list[list[JudgedItem]]:
        trace, request = evidence.trace, request_of(evidence)
        if spans := self.chosen(trace):
            answer = [{**step(span), **_prompt(span)} for span in spans]
            shown = {span.id for span in spans}
            steps = steps_of(inner for inner in within(trace, spans) if inner.id not in shown)
        else:
            answer, steps = answer_of(trace), transcript_of(trace)
        questions = (
            JudgeQuestion(
                kind="criterion",
                criterion=criterion,
                anywhere=never,
                request=request,
                answer=answer,
                steps=steps,
            )
            for criterion in self.criteria
        )
        return [[JudgedItem(question.criterion, question)] for question in questions]


def _prompt(span: Span) -> dict[str, object]:
    """Return an agent's prompt. A transcript omits it because its task or handoff says the same."""
    return {"prompt": span.input} if span.kind == "agent" else {}
