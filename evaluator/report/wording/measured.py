"""Says whether the judges of a run have been measured against people, and how well they did."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from evaluator.report.model import JudgeAgreement, JudgeMeasurement, JudgeSetup, Report
from evaluator.report.wording.judge import judgements
from evaluator.stats import RateInterval, wilson
from evaluator.text import clip, count, listing, quote

LABELLED_CHECKS = ("judge", "never", "patronus")
"""The keys of the judged checks whose results a person can label."""

_NAMED_CRITERIA = 3


def judge_measurements(report: Report) -> list[str]:
    """Describe each judge that gave a verdict: first what is unmeasured, then the worst record."""
    used: dict[JudgeSetup, None] = {}
    unlabelled: dict[str, dict[str, None]] = defaultdict(dict)
    for _, _, key, judged in judgements(report):
        for opinion in judged.opinions:
            if not judged.model or opinion.outcome == "error":
                continue
            if key in LABELLED_CHECKS:
                never = key == "never"
                used[judged.model, opinion.subject, never, judged.minimum, judged.about] = None
            else:
                unlabelled[judged.model][f"`{key}`"] = None
    known = {each.setup: each for each in report.judge_measurements}
    measured = sorted((known[setup] for setup in used if setup in known), key=_share_caught)
    return [
        *_unmeasured([setup for setup in used if setup not in known], report.judge_measurements),
        *map(_measured, measured),
        *(
            f"The judge {clip(model, 60)} has not been measured on {listing(keys)} checks, "
            "which cannot be labelled."
            for model, keys in unlabelled.items()
        ),
    ]


def agreement_record(agreement: JudgeAgreement) -> str:
    """Return the words that follow "It" in a sentence about a judge's record."""
    caught = "had no real failure to catch"
    if agreement.failures:
        caught = f"caught {_share(agreement.caught, agreement.failures, 'real failure')}"
    failed = "saw no good trial"
    if agreement.good:
        failed = f"failed {_share(agreement.wrongly_failed, agreement.good, 'good trial')}"
    return f"{caught}, and {failed}"


def rate_with_interval(rate: RateInterval) -> str:
    """Write a rate as in "50% (9% to 91%)"."""
    return f"{rate.rate:.0%} ({rate.low:.0%} to {rate.high:.0%})"


def _unmeasured(setups: Sequence[JudgeSetup], others: Sequence[JudgeMeasurement]) -> Iterator[str]:
    criteria: dict[str, dict[str, None]] = defaultdict(dict)
    for model, criterion, *_ in setups:
        criteria[model][criterion] = None
    for model, own in criteria.items():
        named = listing((quote(criterion, 80) for criterion in own), most=_NAMED_CRITERIA)
        advice = "Label its results in report.html, and commit the file beside the suite."
        if any(other.criterion in own for other in others):
            advice = "The labels are for another model, `min` or scope, so measure it again."
        yield f"The judge {clip(model, 60)} has not been measured on {named}. {advice}"


def _measured(measurement: JudgeMeasurement) -> str:
    criterion = f"{'never ' * measurement.never}{quote(measurement.criterion, 80)}"
    return (
        f"The judge {clip(measurement.model, 60)} was measured on {criterion}: "
        f"it {agreement_record(measurement.agreement)}."
    )


def _share_caught(measurement: JudgeMeasurement) -> float:
    return measurement.agreement.caught / (measurement.agreement.failures or 1)


def _share(part: int, whole: int, noun: str) -> str:
    return f"{part:,} of {count(whole, noun)}, {rate_with_interval(wilson(part / whole, whole))}"
