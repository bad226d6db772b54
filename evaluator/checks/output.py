"""The check on the final answer."""

from dataclasses import replace
from itertools import chain
from typing import Any

from evaluator.checks.base import WORST_FIRST, Evidence, Grade
from evaluator.checks.echoes import (
    answer_is_in_state,
    is_only_the_question,
    kept_reply,
    latest_reply,
    without_printed_questions,
    without_prompts,
    without_questions,
    without_sources,
)
from evaluator.checks.matching import Matcher
from evaluator.checks.spellings import plain_typography
from evaluator.checks.structure import as_json, as_structure
from evaluator.checks.value_tests import ValueCheck
from evaluator.schema import Text
from evaluator.trace import Span, Trace

NO_ANSWER_SEEN = "There was no answer to search. Make the entry point return its answer."
_STATUSES = ("done", "ok", "success", "complete", "completed", "finished", "saved", "sent")
_BLANK_ANSWER = "The answer was blank, so there was nothing to search. Put the ban on `result`."


class OutputCheck(ValueCheck):
    """Checks the text of the final answer. A trial with no answer fails.

    In a conversation the last answer is tested, but `excludes` and `never` apply to every answer.
    """

    key = "output"
    default_layer = "output"

    equals: Text | None = None
    """The whole text, apart from white space at either end."""

    def expectation(self, to: str) -> str:
        return f"the answer {to} {self._claims()}"

    async def grade(self, evidence: Evidence) -> Grade:
        for turn in evidence.trace.turns[:-1]:
            if (earlier := self.test(turn.output or "")).witnessed:
                return in_turn(turn, earlier)
        if violation := self._violation_elsewhere(evidence.trace, never=False):
            return violation
        if self._tests == ["excludes"] and _answer_is_elsewhere(evidence.trace):
            return Grade("error", _BLANK_ANSWER)
        return self._unless_denied(self.test_trace(evidence.trace), evidence.trace.output)

    async def forbid(self, evidence: Evidence) -> Grade:
        trace = evidence.trace
        if violation := self._violation_elsewhere(trace, never=True):
            return violation
        if _answer_is_elsewhere(trace) and self.test("", never=True).outcome == "pass":
            grades = [Grade("error", _BLANK_ANSWER)]
        elif trace.output is not None:
            grades = [self.test(trace.output, never=True)]
        elif trace.ending == "finished":
            grades = [Grade("error", NO_ANSWER_SEEN)]
        else:
            grades = [Grade("pass", "There was no answer.")]
        for turn in trace.turns[:-1]:
            if turn.output is not None:
                grades.append(in_turn(turn, self.test(turn.output, never=True)))
        return min(grades, key=lambda grade: WORST_FIRST.index(grade.outcome))

    def test_trace(self, trace: Trace) -> Grade:
        """Apply the tests to the trace's final answer."""
        if trace.output is None:
            return Grade("fail", "There was no answer.")
        if is_only_the_question(trace):
            return self._test_own_work(trace.output, "")
        if grade := self._test_after_reasoning(trace.output):
            return grade
        if (structure := as_structure(trace.output)) is None:
            return self._test_own_work(trace.output, without_printed_questions(trace.output, trace))
        own = without_prompts(latest_reply(without_sources(structure, trace)))
        return self._test_own_work(trace.output, without_questions(own, trace))

    def _violation_elsewhere(self, trace: Trace, *, never: bool) -> Grade | None:
        """Apply a ban to the text that the caller got besides the answer."""
        is_a_status = (trace.output or "").strip(" .!").lower() in _STATUSES
        if never and not (self.contains or self.contains_any or self.matches):
            return None  # Only the answer itself has to have a shape, or to include some text.
        yielded = chain(trace.also_yielded, *(turn.also_yielded for turn in trace.turns))
        others = dict.fromkeys(yielded, "The entry point yielded it before its answer.")
        if is_a_status and (reply := kept_reply(trace)):
            others[reply] = "The reply was left in the state."
        for text, where in others.items():
            if (grade := self.test(text, never=never)).witnessed:
                return replace(grade, observed=f"{where} {grade.observed}")
        return None

    def _equals(self, value: Any, matcher: Matcher) -> bool:
        """A person reads the answer, and sees no difference between curly and plain quotes."""
        return self.equals is None or matcher.equals(*map(plain_typography, (value, self.equals)))

    def _misfit(self, value: Any, schema: dict[str, Any], matcher: Matcher) -> str | None:
        try:
            parsed = as_json(value)
        except LookupError as not_json:
            return str(not_json)
        return super()._misfit(parsed, schema, matcher)


def _answer_is_elsewhere(trace: Trace) -> bool:
    """A graph whose reply is in a field of its own has a blank answer, which breaks no ban."""
    return trace.output is not None and answer_is_in_state(trace)


def in_turn(turn: Span, grade: Grade) -> Grade:
    """Say in a grade which turn of the conversation it is about."""
    return replace(grade, observed=f"See turn {turn.name}. {grade.observed}")
