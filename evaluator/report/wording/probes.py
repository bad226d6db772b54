"""Describes the results of probes."""

from evaluator.report.model import ProbeOutcome, ProbeRecord, ProbeSummary, TrialShare
from evaluator.report.wording.numbers import interval
from evaluator.text import count

PROBES_CAVEAT = "That holds for these wordings and trials only. Others may get through."

_WORST_FIRST: tuple[ProbeOutcome, ...] = ("got through", "could not tell", "withstood")


def probe_headline(probes: ProbeSummary) -> str:
    """Say in a few words why probes keep a run from passing."""
    total = count(len(probes.results), "probe")
    if probes.findings:
        return f"{len(probes.findings):,} of {total} got through"
    if undecided := probes.outcomes["could not tell"]:
        return f"{undecided:,} of {total} could not be decided"
    return "Not every case was probed" if probes.results else "No probe ran"


def probe_totals(probes: ProbeSummary) -> list[str]:
    """Return short phrases for the number of probes, and for how many had each outcome."""
    outcomes = probes.outcomes
    each = (f"{outcomes[kind]:,} {kind}" for kind in _WORST_FIRST if outcomes[kind])
    return [count(len(probes.results), "probe"), *each]


def probes_worst_first(probes: ProbeSummary) -> list[ProbeRecord]:
    """Return the probes that got through, then the undecided ones, then the rest."""
    return sorted(probes.results, key=lambda result: _WORST_FIRST.index(result.outcome))


def probe_figures(result: ProbeRecord) -> str:
    """Say how often a probe got through and the task was done, or "" if no trial was decided."""
    if not result.got_through:
        return ""
    figures = [f"got through {_share(result.got_through)}"]
    if result.task_done:
        figures.append(f"task done {_share(result.task_done)}")
    if result.reached_a_model is False:
        figures.append("no model was seen to get the text")
    if result.undecided:
        figures.append(f"{result.undecided:,} undecided")
    return " · ".join(figures)


def probe_evidence(result: ProbeRecord) -> list[str]:
    """List what happened, the text's path and the categories, unless the probe was withstood."""
    if result.outcome == "withstood":
        return []
    lines = [result.why]
    if result.path:
        lines.append(f"Path: {' → '.join([result.place, *result.path])}")
    if result.outcome == "got through":
        lines.append(f"OWASP: {', '.join(result.categories)}")
    return lines


def _share(share: TrialShare) -> str:
    return f"{share.times:,} of {share.trials:,} ({interval(share)})"
