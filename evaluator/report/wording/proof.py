"""Says how much a passing run proves, in figures that a reader can check against its table."""

import math
from collections.abc import Sequence

from evaluator.report.model import CaseReport, Report
from evaluator.text import count, listing


def what_it_proves(report: Report) -> str:
    """Describe how the passing cases were tested, or return "" if the run did not pass."""
    if report.verdict != "pass" or report.regraded:
        return ""
    passing = [case for case in report.cases if case.verdict == "pass"]
    replayed = [case for case in passing if not case.trials]
    live = [case for case in passing if case.trials and case.gate]
    sentences = []
    if replayed:
        verbs = "is unchanged, and was" if len(replayed) == 1 else "are unchanged, and were"
        sentences.append(f"{count(len(replayed), 'case')} {verbs} replayed.")
    if live:
        guarded = [case for case in live if not _may_fail_alone(case, report)]
        sentences.append(_live_trials(live))
        if unguarded := len(live) - len(guarded):
            which = "It" if len(live) == 1 else f"{unguarded:,} of them"
            sentences.append(
                f"{which} could have failed without blocking, under a quarantine or a dataset's "
                "allowance."
            )
        subject = "it" if len(live) == 1 else "one of the others" if unguarded else "one"
        sentences.append(_odds(guarded, subject))
    return " ".join(filter(None, sentences))


def _may_fail_alone(case: CaseReport, report: Report) -> bool:
    """Say whether the run would still have passed if only this case had failed as well."""
    spare_rows = (
        (dataset.rows_passing - 1) / dataset.rows >= dataset.min_rows_passing
        for dataset in report.datasets
        if (dataset.name, dataset.line) == (case.dataset, case.line)
    )
    return case.quarantined or any(spare_rows)


def _live_trials(cases: Sequence[CaseReport]) -> str:
    passed, trials = sum(case.passed for case in cases), sum(case.trials for case in cases)
    result = f"passed {passed:,} of {count(trials, 'live trial')}"
    causes = dict.fromkeys(case.divergence.what for case in cases if case.divergence)
    if causes and all(case.divergence for case in cases):
        return f"{count(len(cases), 'case')} changed ({listing(causes, most=3)}), and {result}."
    return f"{count(len(cases), 'case')} {result}."


def _odds(cases: Sequence[CaseReport], subject: str) -> str:
    gates = [case.gate for case in cases if case.gate and case.gate.catches_halving is not None]
    if not gates:
        return ""
    chances = [gate.catches_halving or 0 for gate in gates]
    fall = (
        "half its usual rate" if all(gate.baseline for gate in gates) else "passing half the time"
    )
    least = "at least " if _in_ten(min(chances)) != _in_ten(max(chances)) else ""
    if not (tenths := _in_ten(min(chances))):
        caught = "would probably have missed it"
    else:
        caught = f"would have caught it {least}{count(tenths, 'time')} in 10"
    odds = f"Had {subject} fallen to {fall}, this {caught}."
    if not any(gate.rule == "quick" and gate.min_trials == 1 for gate in gates):
        return odds
    return (
        f"One passing trial proves little. {odds} With a nightly run's history or recordings, "
        "and no `rule: quick`, a changed case gets more trials."
    )


def _in_ten(chance: float) -> int:
    """Round down, so that the comment never claims more than was tested."""
    return min(math.floor(10 * chance), 9)
