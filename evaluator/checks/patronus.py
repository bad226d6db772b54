"""The `patronus` check, which asks one of Patronus AI's evaluators about the trial."""

from evaluator.checks.base import Evidence
from evaluator.checks.criteria import criterion_items
from evaluator.checks.judged import JudgedItem, JudgedSpansCheck, NothingToJudge, require_reply
from evaluator.schema import NonBlankText
from evaluator.text import quote


class PatronusCheck(JudgedSpansCheck):
    """Checks that a Patronus evaluator passes the crew's answer, given its input and sources."""

    key = "patronus"
    reads_only_references = True
    shorthand = "criteria"

    criteria: NonBlankText
    """The name of a criterion that Patronus holds, such as `patronus:is-concise`."""
    evaluator: NonBlankText = "judge"
    """The evaluator's name at Patronus, such as `lynx`."""

    @property
    def minimum(self) -> float:
        return 0.5

    @property
    def outside_judge(self) -> str:
        return f"patronus/{self.evaluator}"

    def expectation(self, to: str) -> str:
        return f"{self.about or 'the crew'} {to} pass {quote(self.criteria, 120)} at Patronus"

    def groups(self, evidence: Evidence, never: bool) -> list[list[JudgedItem]]:
        spans, answer = self.chosen(evidence.trace), evidence.trace.output
        if not spans and (answer is None or not str(answer).strip()):
            require_reply(evidence.trace)
            raise NothingToJudge("There was no answer.")
        return criterion_items([self.criteria], evidence, spans, never=never)
