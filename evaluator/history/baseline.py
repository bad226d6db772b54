"""Selects the runs of the default branch that one case is compared with."""

import itertools
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import timedelta

from evaluator.history.records import CaseRecord, RunRecord
from evaluator.report.model import CaseReport, digest
from evaluator.stats import (
    PassCount,
    chance_of_decline,
    mean_rate,
    pooled,
    recovered_dips,
    since_last_shift,
)

SEVEN_NIGHTS = timedelta(days=6, hours=12)
"""The time from the first of seven nights to the last, allowing for a schedule that runs late."""
FAILING = ("fail", "unsure", "known")

_MOST_RUNS = 120
"""This bounds the search for bad runs, whose time grows with the square of their number."""
_SHIFTED = 0.001
"""The significance level for a change of rate. It is strict, so luck rarely shortens a baseline."""
_FIXED = 0.05
"""The significance level at which a failing case counts as fixed."""
_TELLING = 30
"""With this many trials, a rate below the minimum counts even if no run failed the case."""


def comparable_runs(name: str, now: CaseRecord, runs: Sequence[RunRecord]) -> list[RunRecord]:
    """Return the runs since the case last changed that graded it on all of this run's checks."""
    having = (run for run in reversed(runs) if name in run.cases)
    same = itertools.takewhile(lambda run: run.cases[name].definition == now.definition, having)
    checks = set(now.checks)
    return [r for r in same if r.cases[name].trials and checks <= set(r.cases[name].checks)][::-1]


@dataclass(frozen=True, kw_only=True)
class BaselineRuns:
    """The recent runs over which one case's pass rate has been steady."""

    name: str
    now: CaseRecord
    """The case's results in the run that is being compared with the baseline."""
    runs: Sequence[RunRecord]
    """The runs since the rate last changed, oldest first, without the bad ones. Never empty."""
    bad_runs: Sequence[RunRecord] = ()
    """The runs that were left out because the case did much worse in them, and then recovered."""
    before_drop: "BaselineRuns | None" = None
    """If the rate has fallen and not yet recovered, this is the baseline from before the fall."""

    @classmethod
    def among(cls, name: str, now: CaseRecord, runs: Sequence[RunRecord]) -> "BaselineRuns":
        """Build the baseline from the result of `comparable_runs`, which must not be empty."""
        runs = runs[-_MOST_RUNS:]
        counts = [run.cases[name].tally(now.checks) for run in runs]
        bad = recovered_dips(counts)
        kept = [index for index in range(len(runs)) if index not in bad]
        start = since_last_shift([counts[index] for index in kept], _SHIFTED)
        before_drop = None
        if start:
            earlier = cls.among(name, now, [runs[index] for index in kept[:start]])
            earlier = earlier.before_drop or earlier
            if mean_rate([earlier.tally()]) > mean_rate([pooled(counts[i] for i in kept[start:])]):
                before_drop = earlier
        return cls(
            name=name,
            now=now,
            runs=[runs[index] for index in kept[start:]],
            bad_runs=[runs[index] for index in sorted(bad)],
            before_drop=before_drop,
        )

    @property
    def records(self) -> list[CaseRecord]:
        return [run.cases[self.name] for run in self.runs]

    @property
    def first_trials(self) -> PassCount:
        """The passes among each run's first trials, whose number did not depend on results."""
        return pooled(run.first_trials(self.name, self.now.checks) for run in self.runs)

    def tally(self, checks: Collection[str] | None = None) -> PassCount:
        """Count the baseline's passes and trials, on these checks or on all of this run's."""
        return pooled(record.tally(checks or self.now.checks) for record in self.records)

    def is_failing(self, minimum: float) -> bool:
        """Whether the baseline itself is shown to be below this minimum pass rate."""
        # At a minimum of 1, one old failure would otherwise excuse the case for weeks.
        records = self.records[-1:] if minimum == 1 else self.records
        passed, trials = pooled(record.tally(self.now.checks) for record in records)
        # The gate lets a case pass that is just below its minimum, but many trials show it.
        shown = trials >= _TELLING or any(record.verdict in FAILING for record in records)
        return passed / trials < minimum and shown

    def is_fixed(self) -> bool:
        """Whether this run is clearly better than the baseline. One lucky trial is not enough."""
        before = self.tally()
        return not before[0] or chance_of_decline([(self.now.tally(), before)]) <= _FIXED


def bad_runs_by_case(runs: Sequence[RunRecord]) -> dict[str, set[str]]:
    """Return, for each case as it was last run, the ids of the bad runs that its baseline omits."""
    latest = {name: case for run in runs for name, case in run.cases.items() if case.trials}
    return {
        name: {run.id for run in BaselineRuns.among(name, case, comparable).bad_runs}
        for name, case in latest.items()
        if (comparable := comparable_runs(name, case, runs))
    }


def changes(case: CaseReport, now: RunRecord, then: RunRecord) -> list[str] | None:
    """List what differs between two runs of a case: prompts, tools, models or the framework.

    Only things that both runs saw are compared. The result is None if there were none.
    """
    before = then.fingerprints(case.name)
    shared = {what: before[digest(what)] for what in case.fingerprints if digest(what) in before}
    found = [what for what, seen in shared.items() if _differ(seen, case.fingerprints[what])]
    if before:
        found += [f"{what} (not seen before)" for what in case.fingerprints if what not in shared]
    if now.framework and then.framework and now.framework != then.framework:
        found.append(f"the framework ({then.framework} to {now.framework})")
    if then.models and (new := [model for model in now.models if model not in then.models]):
        gone = [model for model in then.models if model not in now.models] or then.models
        found.append(f"the provider's model ({', '.join(gone)} to {', '.join(new)})")
    return found if found or shared else None


def _differ(before: str, after: str) -> bool:
    """Whether a fingerprint has a new form. Each joins, with `+`, every form seen in a case."""
    return not set(after.split("+")) <= set(before.split("+"))
