"""The check on the structured result."""

import contextlib
from typing import Any

from evaluator.checks.base import Evidence, Grade
from evaluator.checks.echoes import without_inputs, without_prompts, without_questions
from evaluator.checks.facts import mentions
from evaluator.checks.output import in_turn
from evaluator.checks.structure import MissingField, as_json, as_structure, field_at
from evaluator.checks.value_tests import ValueCheck
from evaluator.schema import Text
from evaluator.trace import Trace

_REPLY_FIELDS = ("final_answer", "answer", "response", "reply", "output")


class ResultCheck(ValueCheck):
    """Checks a field of the structured result, or of a flow's final state.

    A missing field fails, and under `never` it cannot be graded. If there is no structured result
    and the answer is JSON, the answer is used. In a conversation the last result is tested, but
    `excludes` and `never` apply to every turn's. A field such as `reply` meets no claim with text
    that an earlier turn left there.
    """

    key = "result"
    default_layer = "output"

    path: Text = ""
    """The field to test, such as `order.items[0].sku`. By default, the whole result."""

    def expectation(self, to: str) -> str:
        return f"{f'result.{self.path}' if self.path else 'the result'} {to} {self._claims()}"

    async def grade(self, evidence: Evidence) -> Grade:
        trace = evidence.trace
        grade = self._earlier_violation(trace) or self.test_trace(trace)
        if grade.outcome != "pass":
            return grade
        if self._is_an_old_reply(evidence):
            return Grade("fail", f"That was left in the state by an earlier turn. {grade.observed}")
        return self._unless_denied(grade, self._field(trace))

    async def forbid(self, evidence: Evidence) -> Grade:
        if earlier := self._earlier_violation(evidence.trace, never=True):
            return earlier
        try:
            return self.test(self._field(evidence.trace), never=True)
        except LookupError as missing:
            return Grade("error", str(missing))

    def test_trace(self, trace: Trace) -> Grade:
        """Apply the tests to the chosen field of the trace's result."""
        try:
            value = self._field(trace)
            own = without_prompts(value if self.path else without_inputs(value, trace))
            return self._test_own_work(value, own if self.path else without_questions(own, trace))
        except LookupError as missing:
            misspelt = isinstance(missing, MissingField) and missing.misspelt
            return Grade("fail", str(missing), stale=misspelt)

    def _is_an_old_reply(self, evidence: Evidence) -> bool:
        """Return whether the field is a reply that a graph or flow kept from the turn before."""
        turns = evidence.turns or evidence.trace.turns
        is_a_claim = self.seeks_text or self.matches
        if not (len(turns) > 1 and self.path in _REPLY_FIELDS and is_a_claim):
            return False
        reply, before = self._field(evidence.trace), as_structure(turns[-2].result)
        is_kept = (
            isinstance(before, dict) and isinstance(reply, str) and reply == before.get(self.path)
        )
        last = evidence.trace.during(turns[-1]) if evidence.trace.turns else evidence.trace
        said = [span.output for span in last.spans if span.kind != "flow"]
        return bool(is_kept and reply and last.find("flow")) and not mentions(said, reply)

    def _earlier_violation(self, trace: Trace, *, never: bool = False) -> Grade | None:
        """Return the failure of the first turn before the last whose result broke a ban."""
        for turn in trace.turns[:-1]:
            with contextlib.suppress(LookupError):  # An early turn may not have the field yet.
                if (grade := self.test(self._field(trace.during(turn)), never=never)).witnessed:
                    return in_turn(turn, grade)
        return None

    def _field(self, trace: Trace) -> Any:
        try:
            whole = as_json(trace.output or "") if trace.result is None else trace.result
        except LookupError:
            raise LookupError("There was no structured result.") from None
        return field_at(self.path, whole)
