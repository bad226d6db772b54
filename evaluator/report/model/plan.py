"""What a run was asked to do, so that its report can be compared and merged without the suite."""

from typing import Literal

from evaluator.report.model.base import FrozenModel, digest


class CheckOutline(FrozenModel):
    check: str
    claim: str
    fingerprint: str
    code_fingerprint: str = ""
    """Of the user's function, for a check that calls one."""
    critical: bool = False
    tiers: list[str] = []
    """The tiers in which it runs."""


class CaseOutline(FrozenModel):
    inputs_fingerprint: str
    """Of all that a trial is given: inputs, files, setup and stubs."""
    checks: list[CheckOutline] = []
    min_pass_rate: float = 0.8
    min_rows_passing: float | None = None

    @property
    def definition(self) -> str:
        """Results under another definition say nothing about this case."""
        return digest(
            self.inputs_fingerprint,
            sorted(check.fingerprint + check.code_fingerprint for check in self.checks),
        )

    def checks_in(self, tier: str) -> list[str]:
        return sorted({check.fingerprint for check in self.checks if tier in check.tiers})


class RunPolicy(FrozenModel):
    min_trials: int = 1
    """The trials that a case gets whatever they show. Any more are confirmation trials."""
    unsure: Literal["warn", "fail"] = "warn"
    nightly: bool = False
    """Whether the tier is one for the night."""
    filtered: bool = False
    """Whether `--case` was given."""


class ShardRecord(FrozenModel):
    number: int
    count: int
    plan_fingerprint: str
    """Of the whole run, which its shards share."""
    cases: list[str] = []
