"""The `score` check, which has a judge grade each task from 1 to 10."""

from collections.abc import Iterator

from pydantic import Field

from evaluator.checks.base import Evidence
from evaluator.checks.judged import JudgedCheck, JudgedItem, require_reply
from evaluator.checks.questions import JudgeQuestion
from evaluator.checks.transcript import answer_of, request_of, system_prompt_of
from evaluator.text import clip
from evaluator.trace import Span, Trace


class ScoreCheck(JudgedCheck):
    """Checks the mean of a judge's 1-10 grades for the tasks, like the score of `crewai test`.

    An agent that runs outside any task is graded as a task. If there are no tasks or agents, the
    final answer is graded.
    """

    key = "score"
    default_layer = "score"
    reads_spans = False
    shorthand = "min"
    scale = (1, 10)

    min: float = Field(gt=1, le=10)
    """The lowest mean that passes."""

    @property
    def minimum(self) -> float:
        return self.min

    @property
    def needs_deepeval(self) -> bool:
        return False

    def expectation(self, to: str) -> str:
        return f"the tasks {to} score at least {self.min:g} out of 10"

    def groups(self, evidence: Evidence, never: bool) -> list[list[JudgedItem]]:
        trace, request = evidence.trace, request_of(evidence)
        parts = [_part(trace, span, request) for span in _work(trace, None)]
        if not parts:
            require_reply(trace)
        whole = JudgeQuestion(kind="score", request=request, answer=answer_of(trace))
        return [parts or [JudgedItem("The answer", whole)]]


def _work(trace: Trace, parent: Span | None) -> Iterator[Span]:
    for span in trace.children(parent):
        if span.kind in ("task", "agent"):
            yield span
            yield from (inner for inner in trace.descendants(span) if inner.kind == "task")
        else:
            yield from _work(trace, span)


def _part(trace: Trace, span: Span, request: dict[str, object]) -> JudgedItem:
    # Under a manager, a task's own agent may not be the one that took it up.
    agent = next((s.name for s in trace.children(span) if s.kind == "agent"), span.agent)
    question = JudgeQuestion(
        kind="score",
        request=request | {"task": span.input},
        answer=answer_of(span),
        role=system_prompt_of(trace, agent),
    )
    return JudgedItem(clip(span.name, 120), question, agent)
