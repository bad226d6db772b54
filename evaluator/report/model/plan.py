"""Records what a run was asked to do, so reports can be compared and merged without the suite."""

from typing import Literal

from evaluator.report.model.base import FrozenModel, digest


class CheckOutline(FrozenModel):
    """Describes one check of a case: what it claims, and the hash that identifies it."""

    check: str
    claim: str
    fingerprint: str
    code_fingerprint: str = ""
    """A hash of the user's function, for a check that calls one."""
    critical: bool = False
    tiers: list[str] = []
    """The tiers in which it runs."""


class CaseOutline(FrozenModel):
    """Describes what the suite asks of one case: its inputs, checks and minimum pass rate."""

    inputs_fingerprint: str
    """A hash of everything that a trial is given: inputs, files, setup and stubs."""
    checks: list[CheckOutline] = []
    min_pass_rate: float = 0.8
    min_rows_passing: float | None = None

    @property
    def definition(self) -> str:
        """A hash of the inputs and checks. Two results are comparable only if it is the same."""
        return digest(
            self.inputs_fingerprint,
            sorted(check.fingerprint + check.code_fingerprint for check in self.checks),
        )

    def checks_in(self, tier: str) -> list[str]:
        return sorted({check.fingerprint for check in self.checks if tier in check.tiers})


class RunPolicy(FrozenModel):
    """The tier's settings and the options that a reader needs to interpret a run's verdicts."""

    min_trials: int = 1
    """The number of trials that every case gets. Further ones only confirm a doubtful result."""
    unsure: Literal["warn", "fail"] = "warn"
    nightly: bool = False
    """Whether the tier is meant for nightly runs."""
    filtered: bool = False
    """Whether `--case` was given."""


class ShardRecord(FrozenModel):
    """Says which shard of a split run wrote a report, and which cases it was given."""

    number: int
    count: int
    plan_fingerprint: str
    """A hash of the whole run's plan, which is the same in all of its shards."""
    cases: list[str] = []
