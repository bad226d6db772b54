"""Describes a judge's agreement with people in lines of plain text."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from evaluator.calibration.agreement import agreement_of, better_minimum
from evaluator.calibration.correction import (
    corrected_pass_rate,
    corrected_result_rate,
    partly_labelled,
)
from evaluator.calibration.labels import Label, SampledRun
from evaluator.report.model import JudgeSetup
from evaluator.report.wording import agreement_record, rate_with_interval
from evaluator.text import clip, count, quote


def describe_judges(labels: Sequence[Label]) -> Iterator[str]:
    """Yield each judge's record on each criterion, with the trials on which it was wrong."""
    groups: dict[str, dict[JudgeSetup, list[Label]]] = defaultdict(lambda: defaultdict(list))
    for label in labels:
        groups[label.judge.model][label.setup].append(label)
    for model, criteria in groups.items():
        everything = [label for group in criteria.values() for label in group]
        yield f"{clip(model)}, on {count(len(everything), 'label')}"
        if len(criteria) > 1:
            yield f"  In all, it {agreement_record(agreement_of(everything))}."
        for (_, criterion, never, minimum, about), group in criteria.items():
            scope = f", about {clip(about)}" if about else ""
            yield f"  {'Never ' * never}{quote(criterion)}{scope}, at `min: {minimum:g}`"
            yield from (f"    {line}" for line in _describe_criterion(group))
        yield ""


def describe_corrected_rate(labels: Sequence[Label], run: SampledRun | None) -> str:
    """Say what the sampled run's pass rate would be with people for its judge."""
    if not run:
        return "These labels are not a random sample of a run, so there is no corrected pass rate."
    if not run.pass_rate:
        return (
            f"The judge passed {run.passed / run.results:.0%} of the run's "
            f"{count(run.results, 'judged result')}. Corrected by these labels, that share is "
            f"{rate_with_interval(corrected_result_rate(labels, run))}. To correct the run's own "
            "pass rate, label a new run."
        )
    reported = f"The run's pass rate was {run.pass_rate.reported:.0%}."
    if not run.pass_rate.judge_passed + run.pass_rate.judge_failed:
        return f"{reported} No trial in it was decided by the judge alone, so it stands."
    if not (corrected := corrected_pass_rate(labels, run.pass_rate)):
        return f"{reported} No trial that the judge decided is wholly labelled: label more."
    said = f"{reported} Corrected by these labels, it is {rate_with_interval(corrected)}."
    if left_out := partly_labelled(labels):
        said += f" That leaves out {count(left_out, 'partly labelled trial')}."
    return said


def _describe_criterion(labels: Sequence[Label]) -> Iterator[str]:
    yield f"It {agreement_record(agreement_of(labels))}."
    if minimum := better_minimum(labels):
        record = agreement_record(agreement_of(labels, minimum))
        yield f"With `min: {minimum:g}`, on these same labels, it {record}."
    for label in labels:
        if label.judge_passes != label.person_passes:
            mistake = "Missed" if label.judge_passes else "Wrongly failed"
            where = f"trial {label.trial} of {quote(label.case, 80)}"
            yield f"{mistake}: {where} scored {label.judge.score:g}. {clip(label.judge.reason)}"
