"""Code shared by the checks that ask a judge, including asking again when a score is close."""

import statistics
from abc import abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import ClassVar

from evaluator.checks.about import SpanSelector
from evaluator.checks.base import (
    WORST_FIRST,
    Check,
    Evidence,
    Grade,
    Layer,
    NameReference,
    Outcome,
    advise_without_never,
    join_first_few,
)
from evaluator.checks.echoes import answer_is_in_state
from evaluator.checks.judgement import Judgement, JudgeOpinion
from evaluator.checks.questions import CannotJudge, Judge, JudgeQuestion, JudgeScore
from evaluator.tasks import gather_or_cancel
from evaluator.text import clip, listing
from evaluator.trace import Span, Trace

_MOST_GRADINGS = 3
_ROUNDING = 1e-9
_PARTLY_READ = (
    "The judge found nothing, but the evidence was too long for it to read in full. "
    "Raise the judge's `max_characters`, or choose fewer spans with `about`."
)


class NothingToJudge(Exception):
    """Raised when the thing to be judged never happened. The check then fails with this message."""


class ReplyNotSeen(Exception):
    """Raised when the judge would be shown no reply. The check then cannot be graded."""


def require_reply(trace: Trace) -> None:
    """Raise ReplyNotSeen if the crew gave no answer, but may have left one in its state."""
    if answer_is_in_state(trace):
        raise ReplyNotSeen(
            "There was no answer for the judge to read, though the state may hold the reply. "
            "Return the reply from the last step, or name its agent or task with `about`."
        )


@dataclass(frozen=True)
class JudgedItem:
    """One question for the judge, with the subject and agent under which it is reported."""

    subject: str
    question: JudgeQuestion
    agent: str | None = None


@dataclass(frozen=True)
class _GroupGrade:
    """The outcome for one group of questions, whose scores are averaged."""

    outcome: Outcome
    observed: str
    opinions: Sequence[JudgeOpinion] = ()
    unstable: bool = False
    cut: bool = False


class JudgedCheck(Check):
    """The base class of checks that ask a judge. Each group of questions must average the minimum.

    A score near the minimum is graded again. If the gradings fall on both sides of the minimum,
    they say nothing about the crew. The check then cannot be graded, which keeps the trial out of
    the pass rate without passing it.
    """

    reads_spans = True
    scale: ClassVar[tuple[int, int]] = (0, 1)

    @property
    def asks_model(self) -> bool:
        return True

    @property
    def outside_judge(self) -> str | None:
        """The service to ask instead of the judge's model: `patronus/NAME` or `outside/NAME`."""
        return None

    @property
    def needs_deepeval(self) -> bool:
        return not self.outside_judge

    @property
    @abstractmethod
    def minimum(self) -> float:
        """The lowest score that passes."""

    @abstractmethod
    def groups(self, evidence: Evidence, never: bool) -> list[list[JudgedItem]]:
        """Return the questions to ask, in groups that are averaged. May raise NothingToJudge."""

    def why_not_under_never(self) -> str | None:
        return advise_without_never(self.key)

    async def grade(self, evidence: Evidence) -> Grade:
        return await self._grade(evidence, never=False)

    async def forbid(self, evidence: Evidence) -> Grade:
        return await self._grade(evidence, never=True)

    async def _grade(self, evidence: Evidence, never: bool) -> Grade:
        name = self.outside_judge
        if not (judge := evidence.judge_named(name) if name else evidence.judge):
            return Grade("error", "There is no judge.")
        try:
            groups = self.groups(evidence, never)
        except NothingToJudge as absent:
            return Grade("fail", str(absent))
        except ReplyNotSeen as unseen:
            return Grade("error", str(unseen))
        named = len(groups) > 1
        rulings = await gather_or_cancel(self._rule(judge, group, never, named) for group in groups)
        outcome = min((r.outcome for r in rulings), key=WORST_FIRST.index)
        judgement = Judgement(
            model=judge.model if self.asks_model else "",
            minimum=self.minimum,
            about=self._scope(evidence),
            # If any group clearly failed, the crew failed, even if another group was in doubt.
            unstable=outcome == "error" and any(ruling.unstable for ruling in rulings),
            cut=any(ruling.cut for ruling in rulings),
            opinions=[opinion for ruling in rulings for opinion in ruling.opinions],
        )
        said = join_first_few(ruling.observed for ruling in rulings if ruling.outcome == outcome)
        return Grade(outcome, said, judged=judgement)

    def _scope(self, evidence: Evidence) -> str:
        """Describe the part of the trial that the judge is shown. It is empty for all of it."""
        return f"turn {len(evidence.turns)}" if evidence.turns else ""

    async def _rule(
        self, judge: Judge, group: list[JudgedItem], never: bool, named: bool
    ) -> _GroupGrade:
        try:
            gradings = await self._gradings(judge, group)
        except CannotJudge as why:
            return _GroupGrade("error", str(why))
        means = list(map(_mean, gradings))
        holds = [self._reaches(mean) != never for mean in means]
        outcome: Outcome = "pass" if all(holds) else "error" if any(holds) else "fail"
        if outcome == "pass" and any(mark.may_have_missed for mark in gradings[0]):
            return _GroupGrade("error", _PARTLY_READ, cut=True)
        opinions = [
            JudgeOpinion(
                subject=part.subject,
                agent=part.agent,
                outcome=outcome,
                scores=[round(mark.score, 4) for mark in marks],
                reason=clip(marks[0].reason, 2000),
            )
            for part, marks in zip(group, zip(*gradings, strict=True), strict=True)
        ]
        on = f' on "{clip(group[0].subject, 80)}"' if named else ""
        if outcome == "error":
            scores = listing(f"{mean:.3g}" for mean in means)
            observed = (
                f"The judge is unstable{on}: it gave the same trial {scores}, "
                f"on both sides of {self.minimum:g}."
            )
        else:
            worst = min(opinions, key=lambda opinion: opinion.scores[0])
            which = f'"{clip(worst.subject, 80)}" did worst. ' if len(group) > 1 else ""
            observed = f"It scored {means[0]:.3g}{on}. {which}{clip(worst.reason, 400)}"
        cut = any(mark.cut for mark in gradings[0])
        return _GroupGrade(outcome, observed, opinions, unstable=outcome == "error", cut=cut)

    async def _gradings(self, judge: Judge, group: list[JudgedItem]) -> list[list[JudgeScore]]:
        async def grading(number: int) -> list[JudgeScore]:
            return await gather_or_cancel(judge.mark(part.question, number) for part in group)

        gradings = [await grading(1)]
        first, (lowest, highest) = _mean(gradings[0]), self.scale
        near = abs(first - self.minimum) <= judge.margin * highest + _ROUNDING
        if self.asks_model and judge.margin and near and lowest < first < highest:
            for number in range(2, _MOST_GRADINGS + 1):
                gradings.append(await grading(number))
                if self._reaches(_mean(gradings[-1])) != self._reaches(first):
                    break
        return gradings

    def _reaches(self, score: float) -> bool:
        return score >= self.minimum - _ROUNDING


class JudgedSpansCheck(JudgedCheck):
    """The base class of judged checks that can be narrowed to some spans with `about`."""

    default_layer = "spans"

    about: SpanSelector | None = None
    """The spans to judge. By default, the whole trace. If none match, the check fails."""

    @property
    def layer(self) -> Layer:
        return "delegation" if self.about and self.about.kind == "handoff" else "spans"

    @property
    def nightly_only(self) -> bool:
        return self.layer == "delegation"

    def references(self) -> Iterable[NameReference]:
        return self.about.references() if self.about else ()

    def _scope(self, evidence: Evidence) -> str:
        return " in ".join(filter(None, (str(self.about or ""), super()._scope(evidence))))

    def chosen(self, trace: Trace) -> list[Span]:
        """Return the spans that `about` selects, or an empty list to mean the whole trace."""
        spans = self.about.spans(trace) if self.about else []
        if self.about and not spans:
            raise NothingToJudge(self.about.absence(trace))
        return spans


def _mean(marks: Sequence[JudgeScore]) -> float:
    return statistics.fmean(mark.score for mark in marks)
