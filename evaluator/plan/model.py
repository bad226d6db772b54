"""The plan of a run, and of each of its cases."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from evaluator.checks.expectation import Expectation
from evaluator.checks.state import StateCheck
from evaluator.gateway.messages import ProviderReply, ProviderRequest
from evaluator.options import RunOptions
from evaluator.plan.outline import outline_of
from evaluator.project.base_commit import BaseReference
from evaluator.project.model import Project
from evaluator.report.model import CaseOutline, RunPolicy
from evaluator.sandbox.spec import PackageCache
from evaluator.sandbox.worker_client import ProcessSettings
from evaluator.suite import Case, Suite
from evaluator.suite.tiers import Tier
from evaluator.verdicts.gate import MinimumGate

CallInterceptor = Callable[[ProviderRequest, str | None], ProviderRequest | ProviderReply]
"""Given a model call and the agent that made it, returns another call to make or the reply."""


@dataclass(frozen=True, kw_only=True)
class PlannedCase:
    """A case of the suite, with the checks and the gate that this run applies to it."""

    case: Case
    index: int
    """Its position in the suite, counted from zero."""
    expect: tuple[Expectation, ...]
    """The checks that this tier runs."""
    gate: MinimumGate
    allow_known: bool = True
    """Whether a failure that the base commit shares is excused."""
    quarantined: bool = False
    """Whether the case has a quarantine whose last day has not passed."""
    reuses_starts: bool = False
    """Whether its live trials may replay recorded trials up to their first differing request."""
    skipped: str | None = None
    """The reason why this run leaves the case out, if it does."""

    @property
    def can_block(self) -> bool:
        """Whether a failure of this case that is not critical can turn the run red."""
        return not (self.skipped or self.quarantined)


@dataclass(frozen=True, kw_only=True)
class Plan:
    """Everything that is decided about a run before its sandbox is built."""

    options: RunOptions
    suite: Suite
    project: Project
    tier_name: str
    tier: Tier
    cases: tuple[PlannedCase, ...]
    environ: Mapping[str, str]
    commit: str | None = None
    base: BaseReference | None = None
    """The commit to run a failing case on, before the change under test is blamed for it."""
    package_cache: PackageCache | None = None
    """Where the action keeps the crew's packages between jobs."""
    divert: CallInterceptor | None = None
    """Sees each of the crew's model calls before the gateway does, but none of the judge's."""
    notes: tuple[str, ...] = ()
    """Sentences for the report, from a command that changed the plan."""
    is_rehearsal: bool = False
    """Whether stock answers take the place of every model, only to see that the project runs."""

    @property
    def is_scripted(self) -> bool:
        """Whether the scripted model answers every model call."""
        return self.is_rehearsal or bool(self.options.model_script)

    @property
    def selected(self) -> list[PlannedCase]:
        """The cases that this run does not skip."""
        return [planned for planned in self.cases if not planned.skipped]

    @property
    def suite_path(self) -> str:
        """The suite's path from the working folder, with forward slashes."""
        return Path(os.path.relpath(self.suite.path)).as_posix()

    @property
    def policy(self) -> RunPolicy:
        """The choices that a reader of the report needs in order to judge it without the suite."""
        return RunPolicy(
            min_trials=self.options.trials or self.tier.trials.min,
            exact=bool(self.options.trials),
            allow_known=self.suite.settings.allow_known_failures,
            unsure=self.tier.unsure,
            nightly=self.tier_name == "nightly" or "schedule" in self.tier.events,
            filtered=self.options.is_filtered,
        )

    @cached_property
    def outlines(self) -> list[CaseOutline]:
        """The report's description of each of `cases`, in the same order."""
        return [outline_of(self.suite, planned.case) for planned in self.cases]

    @property
    def trial_process(self) -> ProcessSettings:
        """What the worker needs to know to start a process in a trial's copy of the project."""
        return ProcessSettings(
            home=str(self.project.home.relative_to(self.project.root)),
            entry=self.project.entry,
            memory_mb=self.suite.settings.sandbox.trial_memory_mb,
            preloads=not self._waits_for_state,
        )

    @cached_property
    def _waits_for_state(self) -> bool:
        """Whether a check has `within_seconds`, which a reading that is held up would stretch."""
        checks = (each.check for planned in self.cases for each in planned.expect)
        return any(isinstance(check, StateCheck) and check.within_seconds for check in checks)

    @property
    def working_directory(self) -> str | None:
        """The folder in which the suite asks the crew to run, from the project's root."""
        folder = self.suite.settings.sandbox.working_directory
        return folder and self.in_project(folder)

    def in_project(self, path: str) -> str:
        """Turn a path or `path:function` in the suite into one from the project's root."""
        return (self.suite.folder.relative_to(self.project.root) / path).as_posix()
