"""Records what a run was asked to do, so reports can be compared and merged without the suite."""

from typing import Literal

from evaluator.report.model.base import FrozenModel, digest
from evaluator.worker.hosts import HostMode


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


class QuarantineOutline(FrozenModel):
    """The quarantine that the suite gives a case, whether or not it has ended."""

    until: str
    """Its last day, as year-month-day."""
    reason: str


class CaseOutline(FrozenModel):
    """Describes what the suite asks of one case: its inputs, checks and minimum pass rate."""

    inputs_fingerprint: str
    """A hash of everything that a trial is given: inputs, files, setup and stubs."""
    earlier_fingerprints: list[str] = []
    """Equivalents of `inputs_fingerprint` in stored results, which could include the tags."""
    checks: list[CheckOutline] = []
    min_pass_rate: float = 0.8
    min_rows_passing: float | None = None
    quarantine: QuarantineOutline | None = None
    lenient_settings: list[str] | None = None
    """The settings that let more changes pass, such as `volatile: ...`. None if not recorded."""
    hosts: dict[str, HostMode] | None = None
    """The suite's `hosts`, with `*` blocked if `network` is false. None if not recorded."""
    max_trials: dict[str, int] = {}
    """The most trials that the case can get, by tier."""
    probed_in: list[str] = []
    """The tiers that have probes."""

    @property
    def definition(self) -> str:
        """A fingerprint of the whole case. Results under another one say nothing about it."""
        return self._definition(self.inputs_fingerprint)

    @property
    def definitions(self) -> set[str]:
        """Every definition under which results of this same case may have been stored."""
        return set(map(self._definition, [self.inputs_fingerprint, *self.earlier_fingerprints]))

    def _definition(self, inputs: str) -> str:
        checks = sorted(check.fingerprint + check.code_fingerprint for check in self.checks)
        return digest(inputs, checks)

    def checks_in(self, tier: str) -> list[str]:
        return sorted({check.fingerprint for check in self.checks if tier in check.tiers})


class RunPolicy(FrozenModel):
    """The tier's settings and the options that a reader needs to interpret a run's verdicts."""

    min_trials: int = 1
    """The number of trials that every case gets. Further ones only confirm a doubtful result."""
    exact: bool | None = None
    """Whether `--trials` was given. It is None in a report that did not record that."""
    allow_known: bool = True
    """Whether a failure that the default branch or the base commit shares is excused."""
    unsure: Literal["warn", "fail"] = "warn"
    nightly: bool = False
    """Whether the tier is meant for nightly runs."""
    filtered: bool = False
    """Whether `--case` or `--tag` was given."""


class ShardRecord(FrozenModel):
    """Says which shard of a split run wrote a report, and which cases it was given."""

    number: int
    count: int
    plan_fingerprint: str
    """A hash of the whole run's plan, which is the same in all of its shards."""
    cases: list[str] = []
    notes: list[str] = []
    """Those of the report's notes that are only about this shard, and are dropped in a merge."""
