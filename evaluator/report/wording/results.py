"""Describes the results of a run and of its cases."""

from collections import Counter

from evaluator.checks.base import Layer
from evaluator.report.model import (
    CaseReport,
    DatasetReport,
    FailureSummary,
    PassRate,
    ReplayDivergence,
    Report,
)
from evaluator.report.wording.numbers import dollars, duration, percent, rate
from evaluator.report.wording.probes import probe_headline
from evaluator.text import count, listing, quote

LAYER_LABELS: dict[Layer, str] = {
    "output": "answers",
    "score": "task scores",
    "spans": "steps, tool calls and limits",
    "delegation": "handoffs",
    "state": "stored data",
}
"""What the checks of each layer examine, for readers who do not know the suite's keys."""

_WORST_FIRST = ("fail", "error", "unsure", "known", "pass", "skipped")
_BASELINE_LABELS = ("new failure", "worse", "still failing")


def any_graded(report: Report) -> bool:
    """Return whether any trial of the run was graded."""
    return any(case.trials or case.replayed or case.fails_the_run for case in report.cases)


def headline(report: Report) -> str:
    """State the whole result in a few words. They include no text from the crew or the suite."""
    verdicts = report.verdicts
    total = len(report.cases) - verdicts["skipped"]
    if report.probes and _is_decided_by_probes(report):
        return probe_headline(report.probes)
    if report.verdict == "fail":
        failing = sum(case.fails_the_run for case in report.cases)
        if not failing:
            return "The pass rate dropped across the suite"
        return f"{failing:,} of {count(total, 'case')} {'fails' if failing == 1 else 'fail'}"
    if not any_graded(report):
        return "Nothing was evaluated"
    if report.verdict == "error":
        if not verdicts["error"]:
            return "The run did not finish"
        return f"{verdicts['error']:,} of {count(total, 'case')} could not be evaluated"
    passing = verdicts["pass"]
    if passing == total:
        return "1 case passes" if total == 1 else f"All {total:,} cases pass"
    excused = Counter(c.verdict for c in report.cases if _is_held_by_quarantine(c))
    verdicts -= excused
    rest = [f"{verdicts[kind]:,} {kind}" for kind in ("unsure", "known") if verdicts[kind]]
    if allowed := verdicts["fail"] + verdicts["error"]:
        rest.append(f"{count(allowed, 'row')} within a dataset's allowance")
    if excused:
        rest.append(f"{excused.total():,} quarantined")
    verb = "passes" if passing == 1 else "pass"
    return ", ".join([f"{passing:,} of {count(total, 'case')} {verb}", *rest])


def _is_decided_by_probes(report: Report) -> bool:
    if report.verdict == "fail":
        return report.probe_verdict == "fail" and not any(c.fails_the_run for c in report.cases)
    return report.verdict == "error" and not (report.problem or report.verdicts["error"])


def _is_held_by_quarantine(case: CaseReport) -> bool:
    """Whether the case did not pass, and its quarantine keeps that from blocking."""
    return case.quarantined and not case.blocking and case.verdict not in ("pass", "skipped")


def incomplete_warning(report: Report) -> str:
    """Warn that the run ended early, or return "" if it did not."""
    if report.complete or not any_graded(report):
        return ""
    return "The run was cut short. Only the trials that finished are counted."


def totals(report: Report) -> list[str]:
    """Return short phrases for the run's pass rate, trials, models, cost and time."""
    usage = report.usage
    parts = [count(report.trials, "trial")]
    if report.pass_rate:
        parts = _pass_rate(report, report.pass_rate)
    if errors := sum(case.errors for case in report.cases):
        parts.append(f"{errors:,} not evaluated")
    if replayed := sum(case.replayed for case in report.cases):
        parts.append(f"{replayed:,} replayed")
    if report.models:
        parts.append(listing(report.models, most=4))
    if usage.live_calls:
        parts += [count(usage.tokens, "token"), dollars(usage.cost_usd)]
    return [*parts, duration(report.seconds)]


def _pass_rate(report: Report, pass_rate: PassRate) -> list[str]:
    """Say that the pass rate leaves out later trials, if the table would not add up to it."""
    passed, trials = sum(case.passed for case in report.cases), report.trials
    if not trials or percent(passed / trials) == percent(pass_rate.rate):
        return [f"Pass rate {rate(pass_rate)}", count(trials, "trial")]
    first = report.policy.min_trials
    which = "first trial" if first == 1 else f"first {first:,} trials"
    return [
        f"{passed:,} of {count(trials, 'trial')} passed",
        f"pass rate {rate(pass_rate)} on each case's {which}",
    ]


def cases_needing_attention(report: Report) -> list[CaseReport]:
    """Return the cases that did not pass in every trial, worst first."""
    cases = [case for case in report.cases if case.flaky or case.verdict not in ("pass", "skipped")]
    if report.problem:
        cases = [case for case in cases if _says_more(case, report.problem)]
    return sorted(cases, key=worst_first_key)


def worst_first_key(case: CaseReport) -> tuple[bool, int, bool]:
    """Return a key that sorts the worst case first."""
    return not case.fails_the_run, _WORST_FIRST.index(case.verdict), not case.flaky


def _says_more(case: CaseReport, problem: str) -> bool:
    """Return whether a case has anything to report beyond the error that stopped the run."""
    told = "".join(problem.split())
    untold = ("".join(each.message.split()).rstrip("…") not in told for each in case.ungraded)
    return bool(case.trials or case.failures) or any(untold)


def divergences(report: Report) -> dict[ReplayDivergence, list[str]]:
    """Map each change that stopped a replay to the names of the cases that it affected."""
    names: dict[ReplayDivergence, list[str]] = {}
    for case in report.cases:
        if case.divergence:
            names.setdefault(case.divergence, []).append(case.name)
    return names


def divergence_note(divergence: ReplayDivergence, names: list[str]) -> str:
    """Say which change kept these cases from being replayed."""
    cases = listing(map(quote, names), most=3)
    note = f"{divergence.what}, so {cases} could not be replayed."
    if not divergence.volatile:
        return note
    pattern = divergence.volatile.replace("'", "''")
    return (
        f"{note} That value differs in every trial. If it does not matter, add this line to the "
        f"suite: `volatile: ['{pattern}']`"
    )


def verdict_label(case: CaseReport) -> str:
    """Name a case's verdict for a reader, taking its baseline into account."""
    if case.fails_the_run and case.baseline and case.baseline.status in _BASELINE_LABELS:
        return case.baseline.status
    if _is_held_by_quarantine(case):
        return "quarantined"
    if case.verdict == "pass":
        return "flaky" if case.flaky else "pass"
    if case.verdict == "fail" and not case.fails_the_run and case.dataset:
        return "failing row"
    return {"known": "known failure", "error": "not evaluated"}.get(case.verdict, case.verdict)


def how_often(failure: FailureSummary, case: CaseReport) -> str:
    """Say in how many of the case's trials a check failed, or could not be evaluated."""
    if failure in case.ungraded:
        return f"{count(failure.trials, 'trial')} not evaluated"
    # A critical violation also counts in a trial that could not otherwise be graded.
    trials = max(failure.trials, case.trials + case.replayed)
    return f"{'critical, ' * failure.critical}{failure.trials:,} of {count(trials, 'trial')}"


def findings(case: CaseReport) -> list[str]:
    """List each thing that went wrong in a case, then the reason for its verdict."""
    found = [f"{each.message} ({how_often(each, case)})" for each in case.failures + case.ungraded]
    return [*found, case.reason] if case.reason else found


def rows_passing(dataset: DatasetReport) -> str:
    """Say how many of a dataset's rows passed, and what share must pass."""
    needed = percent(dataset.min_rows_passing)
    said = f"{dataset.rows_passing:,} of {count(dataset.rows, 'row')} passed, and {needed} must."
    is_short = dataset.rows_passing / dataset.rows < dataset.min_rows_passing
    excused = is_short and dataset.verdict == "pass"
    return f"{said} The rest are known failures." if excused else said
