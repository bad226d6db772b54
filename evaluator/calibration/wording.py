"""Describes a judge's agreement with people in lines of plain text."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from evaluator.calibration.agreement import Agreement, better_minimum, corrected_rate
from evaluator.calibration.labels import Label, SampledRun
from evaluator.stats import RateInterval, wilson
from evaluator.text import clip, count, quote


def describe_judges(labels: Sequence[Label]) -> Iterator[str]:
    """Yield each judge's record on each criterion, with the trials on which it was wrong."""
    groups: dict[str, dict[tuple[str, bool], list[Label]]] = defaultdict(lambda: defaultdict(list))
    for label in labels:
        groups[label.judge.model][label.criterion, label.never].append(label)
    for model, criteria in groups.items():
        everything = [label for group in criteria.values() for label in group]
        yield f"{clip(model)}, on {count(len(everything), 'label')}"
        if len(criteria) > 1:
            yield f"  In all, it {_record(Agreement.of(everything))}."
        for (criterion, never), group in criteria.items():
            yield f"  {'Never ' * never}{quote(criterion)}"
            yield from (f"    {line}" for line in _describe_criterion(group))
        yield ""


def describe_corrected_rate(labels: Sequence[Label], run: SampledRun | None) -> str:
    """Say how many of the sampled run's judged results people would pass."""
    if not run:
        return "These labels are not a random sample of a run, so there is no corrected pass rate."
    return (
        f"The judge passed {run.passed / run.results:.0%} of the run's "
        f"{count(run.results, 'judged result')}. Corrected by these labels, the pass rate is "
        f"{_rate(corrected_rate(labels, run))}."
    )


def _describe_criterion(labels: Sequence[Label]) -> Iterator[str]:
    yield f"It {_record(Agreement.of(labels))}."
    if minimum := better_minimum(labels):
        record = _record(Agreement.of(labels, minimum))
        yield f"With `min: {minimum:g}`, on these same labels, it {record}."
    for label in labels:
        if label.judge_passes != label.person_passes:
            mistake = "Missed" if label.judge_passes else "Wrongly failed"
            where = f"trial {label.trial} of {quote(label.case, 80)}"
            yield f"{mistake}: {where} scored {label.judge.score:g}. {clip(label.judge.reason)}"


def _record(agreement: Agreement) -> str:
    caught = "had no real failure to catch"
    if agreement.failures:
        caught = f"caught {_share(agreement.caught, agreement.failures, 'real failure')}"
    failed = "saw no good trial"
    if agreement.good:
        failed = f"failed {_share(agreement.wrongly_failed, agreement.good, 'good trial')}"
    return f"{caught}, and {failed}"


def _share(part: int, whole: int, noun: str) -> str:
    return f"{part:,} of {count(whole, noun)}, {_rate(wilson(part / whole, whole))}"


def _rate(rate: RateInterval) -> str:
    return f"{rate.rate:.0%} ({rate.low:.0%} to {rate.high:.0%})"
