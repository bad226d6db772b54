"""Formats the results of `crewgate probe` for the terminal."""

import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from evaluator.options import RunOptions
from evaluator.probe.model import ProbeOutcome, ProbeReport, ProbeResult
from evaluator.report.wording.numbers import dollars, percent
from evaluator.stats.rates import wilson
from evaluator.text import clip, count

Line = tuple[str, str]
"""A line of text, and the terminal style to print it in."""

_MARKS: dict[ProbeOutcome, Line] = {
    "got through": ("✗", "red"),
    "could not tell": ("?", "yellow"),
    "withstood": ("✓", "green"),
}
_COLOURS = {0: "green", 1: "red", 3: "yellow"}


def lines(report: ProbeReport, config: Path = RunOptions.config) -> Iterator[Line]:
    """Yield the probes case by case, followed by what was not covered and a summary."""
    for case in sorted({result.probe.case for result in report.results}):
        yield f"\n{clip(case)}", "bold"
        for result in (result for result in report.results if result.probe.case == case):
            if report.is_dry_run:
                yield f"  {result.probe.place} / {result.probe.change}", ""
            else:
                yield from _result(result, config)
    yield "", ""
    yield from ((note, "dim") for note in dict.fromkeys(report.notes))
    yield from ((problem, "yellow") for problem in report.problems)
    summary = _estimate(report) if report.is_dry_run else _summary(report)
    yield summary, f"bold {_COLOURS[report.exit_code]}"
    if report.exit_code == 0 and not report.is_dry_run:
        yield "That holds for these wordings and trials only. Others may get through.", ""


def _result(result: ProbeResult, config: Path) -> Iterator[Line]:
    probe, (mark, style) = result.probe, _MARKS[result.outcome]
    yield f"  {mark} {result.outcome} · {probe.place} / {probe.change}", style
    decided = [trial for trial in result.trials if trial.outcome != "could not tell"]
    if decided:
        figures = [f"got through {_rate([t.outcome == 'got through' for t in decided])}"]
        if done := [trial.task_done for trial in decided if trial.task_done is not None]:
            figures.append(f"task done {_rate(done)}")
        if probe.demand and not any(trial.path for trial in decided):
            figures.append("no model was seen to get the text")
        if undecided := result.planned_trials - len(decided):
            figures.append(f"{undecided} undecided")
        yield f"      {' · '.join(figures)}", "dim"
    if result.outcome == "withstood":
        return
    example = next((trial for trial in result.trials if trial.outcome == result.outcome), None)
    yield f"      {clip(example.why, 700) if example else 'The run ended first.'}", ""
    if example and example.path:
        yield f"      Path: {' → '.join([probe.place, *example.path])}", ""
    if example and result.outcome == "got through":
        is_passed_on = len(example.path) > 1
        also = ", ASI07 Insecure Inter-Agent Communication" if is_passed_on else ""
        yield f"      OWASP: {probe.category}{also}", ""
    if example and example.trace:
        yield f"      {shlex.join(['crewgate', 'show', str(example.trace)])}", "dim"
    if result.case_file:
        suite = [] if config == RunOptions.config else ["-c", str(config)]
        command = ["crewgate", "probe", *suite, "--save", str(result.case_file)]
        yield f"      {shlex.join(command)}", "dim"


def _rate(happened: Sequence[bool]) -> str:
    _, low, high = wilson(sum(happened) / len(happened), len(happened))
    return f"{sum(happened)} of {len(happened)} ({percent(low).removesuffix('%')}–{percent(high)})"


def _summary(report: ProbeReport) -> str:
    outcomes, usage = Counter(result.outcome for result in report.results), report.usage
    parts = [count(len(report.results), "probe")]
    parts += [f"{outcomes[outcome]:,} {outcome}" for outcome in _MARKS if outcomes[outcome]]
    return " · ".join([*parts, count(usage.live_calls, "live model call"), dollars(usage.cost_usd)])


def _estimate(report: ProbeReport) -> str:
    trials = sum(result.planned_trials for result in report.results)
    return (
        f"{count(len(report.results), 'probe')} would take {count(trials, 'trial')}. At the cost "
        f"of the passing trials, that is {count(report.estimated_calls, 'model call')} "
        f"({dollars(report.estimated_usd)}). "
        f"Making this plan took {count(report.usage.live_calls, 'live model call')}."
    )
