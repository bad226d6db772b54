"""Draws a random sample of the judge's verdicts, with their evidence, for a person to label."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from evaluator.checks.judgement import Judgement, JudgeOpinion
from evaluator.checks.questions import CannotJudge
from evaluator.checks.transcript import answer_of, transcript_of
from evaluator.checks.truncation import truncate_evidence
from evaluator.errors import BadUsage
from evaluator.report.html.pool import to_json
from evaluator.report.model import CaseReport, CheckRecord, Report, TrialRecord
from evaluator.report.reading import read_trial_trace
from evaluator.report.wording import LABELLED_CHECKS
from evaluator.trace import Trace

SAMPLE_SIZE = 100
_MOST_CHARACTERS = 20_000
_QUESTIONS = {
    "judge": "Is this true?",
    "never": "Is this true anywhere?",
    # Its criteria have names such as `hallucination`, to which "yes" could mean either verdict.
    "patronus": "Does the trial deserve to pass this?",
}


@dataclass(frozen=True)
class _JudgedTrial:
    """A trial with the judge's verdicts on it that a person can label."""

    case: CaseReport
    record: TrialRecord
    results: list[tuple[CheckRecord, Judgement, JudgeOpinion]]
    weight: float
    """Its share of the run's pass rate, or 0 if other verdicts would not change that rate."""


def labelling_data(report: Report, folder: Path) -> str | None:
    """Return the sample as JSON, or None if there is no verdict to label.

    The trials are in random order, so that the first few are a random sample too. Each has its
    results together, because only all of them say whether a person would have passed it.
    """
    trials = list(_judged_trials(report))
    random.Random(report.started_at).shuffle(trials)
    items: list[dict[str, Any]] = []
    is_random = True
    for trial in trials:
        if len(items) >= SAMPLE_SIZE:
            break
        try:
            items += _items(trial, _evidence(read_trial_trace(trial.record, folder)))
        except (BadUsage, CannotJudge):
            is_random = False  # The traces that cannot be shown may be unlike the rest.
    sample = {"sampleOf": _run(report, trials) if is_random else None, "items": items}
    return to_json(sample) if items else None


def _judged_trials(report: Report) -> Iterator[_JudgedTrial]:
    rated = [report.rated_trials(case) for case in report.cases]
    cases = sum(map(bool, rated))
    for case, in_rate in zip(report.cases, rated, strict=True):
        for record in case.records:
            results = [
                (check, check.judged, opinion)
                for check in record.checks
                if check.judged and check.check in LABELLED_CHECKS
                for opinion in check.judged.opinions
                if opinion.outcome != "error" and opinion.scores
            ]
            counts = any(record is each for each in in_rate) and _rests_on_the_judge(record)
            if results:
                yield _JudgedTrial(case, record, results, 1 / cases / len(in_rate) if counts else 0)


def _rests_on_the_judge(record: TrialRecord) -> bool:
    """Return whether the trial would pass if all of its results that can be labelled did."""
    return all(
        check.outcome == "pass"
        or (check.outcome == "fail" and check.judged and check.check in LABELLED_CHECKS)
        for check in record.checks
    )


def _items(trial: _JudgedTrial, evidence: dict[str, Any]) -> Iterator[dict[str, Any]]:
    outlined = trial.case.outline.checks if trial.case.outline else ()
    of_trial = {"results": len(trial.results), "weight": trial.weight} if trial.weight else None
    for check, judged, opinion in trial.results:
        label = {
            "case": trial.case.name,
            "trial": trial.record.number,
            "criterion": opinion.subject,
            "never": check.check == "never",
            "minimum": judged.minimum,
            "about": judged.about,
            "judge": {"model": judged.model, "score": opinion.scores[0], "reason": opinion.reason},
            "evidence": evidence,
            "of_trial": of_trial,
        }
        claim = next((each.claim for each in outlined if each.fingerprint == check.fingerprint), "")
        yield {"label": label, "question": _QUESTIONS[check.check], "claim": claim}


def _run(report: Report, trials: Sequence[_JudgedTrial]) -> dict[str, Any]:
    def share(outcome: str) -> float:
        return min(1, sum(trial.weight for trial in trials if trial.record.outcome == outcome))

    outcomes = [opinion.outcome for trial in trials for *_, opinion in trial.results]
    shares = {"judge_passed": share("pass"), "judge_failed": share("fail")}
    return {
        "results": len(outcomes),
        "passed": outcomes.count("pass"),
        "pass_rate": report.pass_rate and {"reported": report.pass_rate.rate, **shares},
    }


def _evidence(trace: Trace) -> dict[str, Any]:
    """Return the whole trial, shortened in the same way as for the judge if it is long."""
    typed = {"command_line": list(trace.args), "answers_to_prompts": list(trace.answers)}
    request = {"user_input": trace.inputs, **{name: said for name, said in typed.items() if said}}
    steps = list(transcript_of(trace))
    whole: dict[str, Any] = {"request": request, "steps": steps, "answer": answer_of(trace)}
    shown: dict[str, Any] = truncate_evidence(whole, _MOST_CHARACTERS)
    return shown | {"cut": shown != whole}
