"""What a run will do, settled before anything is built."""

import dataclasses
import io
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import dotenv

from evaluator.checks.expectation import Expectation
from evaluator.errors import BadSuite, BadUsage, FileMistake
from evaluator.gateway.messages import ProviderReply, ProviderRequest
from evaluator.options import RunOptions
from evaluator.plan.fingerprints import code_fingerprint, inputs_fingerprint
from evaluator.project.locate import locate
from evaluator.project.model import Project
from evaluator.report.model import CaseOutline, CheckOutline
from evaluator.suite import Case, Suite, read_suite
from evaluator.suite.document import read_text
from evaluator.suite.tiers import Tier
from evaluator.text import clip, matches_glob, suggest
from evaluator.verdicts.gate import MinimumGate

LABEL_PREFIX = "crewgate:"

CallInterceptor = Callable[[ProviderRequest, str | None], ProviderRequest | ProviderReply]
"""From a model call and the agent that made it, to another call or to its reply."""


@dataclass(frozen=True, kw_only=True)
class PlannedCase:
    case: Case
    index: int
    expect: tuple[Expectation, ...]
    """The checks that this tier runs."""
    gate: MinimumGate
    skipped: str | None = None
    """Why it is left out."""


@dataclass(frozen=True, kw_only=True)
class Plan:
    options: RunOptions
    suite: Suite
    project: Project
    tier_name: str
    tier: Tier
    cases: tuple[PlannedCase, ...]
    environ: Mapping[str, str]
    commit: str | None = None
    divert: CallInterceptor | None = None
    """The crew's model calls pass through it. The judge's do not."""

    @property
    def selected(self) -> list[PlannedCase]:
        return [planned for planned in self.cases if not planned.skipped]

    @property
    def suite_path(self) -> str:
        """From the working folder, with forward slashes."""
        return Path(os.path.relpath(self.suite.path)).as_posix()

    @cached_property
    def outlines(self) -> list[CaseOutline]:
        """One for each of `cases`."""
        return [_outline(self.suite, planned.case) for planned in self.cases]

    def in_project(self, path: str) -> str:
        """A path from the suite, or `path:function`, as a path from the root of a trial's copy."""
        return (self.suite.folder.relative_to(self.project.root) / path).as_posix()


def make_plan(
    options: RunOptions,
    environ: Mapping[str, str],
    *,
    event: str | None = None,
    labels: Sequence[str] = (),
    commit: str | None = None,
) -> Plan:
    """The tier is the one in the options, else a label's, else the event's. Raises BadUsage."""
    suite = read_suite(options.config)
    tiers = suite.settings.tiers
    labelled = (name for name in reversed(tiers) if LABEL_PREFIX + name in labels)
    name = options.tier or next(labelled, None) or suite.settings.tier_for(event)
    if name not in tiers:
        raise BadUsage(f"--tier: the suite has no tier `{name}`. {suggest(name, tiers)}")
    cases = plan_cases(suite, name, options)
    project = _locate(suite)
    return Plan(
        options=options,
        suite=_with_shards_budget(suite, cases) if options.shard else suite,
        project=project,
        tier_name=name,
        tier=tiers[name],
        cases=cases,
        environ=_with_dotenv(_with_dotenv(environ, suite.folder), project.home),
        commit=commit,
    )


def plan_cases(suite: Suite, tier_name: str, options: RunOptions) -> tuple[PlannedCase, ...]:
    tier, exactly = suite.settings.tiers[tier_name], options.trials
    gate = MinimumGate(
        minimum=0,
        min_trials=exactly or tier.trials.min,
        max_trials=exactly or tier.trials.max,
        rule="exact" if exactly else tier.rule,
    )
    checks = [_checks(case, tier_name, tier) for case in suite.cases]
    reasons = [
        _why_skipped(case, bool(expect), tier_name, options.case)
        for case, expect in zip(suite.cases, checks, strict=True)
    ]
    # Counted before the split, so that false alarms are bounded for the suite and not the shard.
    sharing = max(1, reasons.count(None))
    if shard := options.shard:
        for place, index in enumerate(_dealing_order(suite)):
            if not reasons[index] and (number := place % shard.of + 1) != shard.number:
                reasons[index] = f"It belongs to shard {number}/{shard.of}."
    return tuple(
        PlannedCase(
            case=case,
            index=index,
            expect=checks[index],
            gate=dataclasses.replace(gate, minimum=case.min_pass_rate, cases=sharing),
            skipped=reasons[index],
        )
        for index, case in enumerate(suite.cases)
    )


def _dealing_order(suite: Suite) -> list[int]:
    """The same in every tier, so that a case meets its recording in the shard that made it.

    Cases that run in the same tiers are dealt one after another, which keeps each tier even.
    """

    def left_out_of(index: int) -> list[bool]:
        case = suite.cases[index]
        return [
            bool(_why_skipped(case, bool(_checks(case, name, tier)), name, ()))
            for name, tier in suite.settings.tiers.items()
        ]

    return sorted(range(len(suite.cases)), key=left_out_of)


def _outline(suite: Suite, case: Case) -> CaseOutline:
    checks = [
        CheckOutline(
            check=expectation.key,
            claim=clip(expectation.claim),
            fingerprint=expectation.fingerprint,
            code_fingerprint=code_fingerprint(suite, expectation),
            critical=expectation.critical,
            tiers=_tiers_running(suite, case, expectation),
        )
        for expectation in case.expect
    ]
    return CaseOutline(
        inputs_fingerprint=inputs_fingerprint(suite, case),
        checks=checks,
        min_pass_rate=case.min_pass_rate,
        min_rows_passing=case.dataset.min_rows_passing if case.dataset else None,
    )


def _tiers_running(suite: Suite, case: Case, expectation: Expectation) -> list[str]:
    return sorted(
        name
        for name, tier in suite.settings.tiers.items()
        if _runs(expectation, name, tier) and not _why_skipped(case, True, name, ())
    )


def _with_shards_budget(suite: Suite, cases: Sequence[PlannedCase]) -> Suite:
    """Money and calls are divided as the cases are. Minutes pass for all shards at once."""
    budget, whole = suite.settings.budget, cases[0].gate.cases
    mine = sum(not planned.skipped for planned in cases)
    if budget.model_calls and budget.model_calls < whole:
        raise BadUsage(
            f"--shard: a budget of {budget.model_calls} model calls cannot be divided among "
            f"{whole} cases. Raise `budget.model_calls`."
        )
    share = {
        "usd": budget.usd and budget.usd * mine / whole,
        "model_calls": budget.model_calls and budget.model_calls * mine // whole,
    }
    settings = suite.settings.model_copy(update={"budget": budget.model_copy(update=share)})
    return dataclasses.replace(suite, settings=settings)


def _checks(case: Case, tier_name: str, tier: Tier) -> tuple[Expectation, ...]:
    return tuple(e for e in case.expect if _runs(e, tier_name, tier))


def _runs(expectation: Expectation, tier_name: str, tier: Tier) -> bool:
    if expectation.tiers is not None:
        return tier_name in expectation.tiers
    if tier.layers is not None:
        return expectation.layer in tier.layers
    return not (tier_name == "smoke" and expectation.check.nightly_only)


def _why_skipped(case: Case, has_checks: bool, tier_name: str, globs: Sequence[str]) -> str | None:
    if globs and not any(matches_glob(case.name, glob) for glob in globs):
        return "It does not match --case."
    if case.settings.tiers is not None and tier_name not in case.settings.tiers:
        return f"It does not run in the {tier_name} tier."
    if case.settings.tiers is None and case.settings.user and tier_name == "smoke":
        return "A simulated conversation is left for the night."
    return None if has_checks else f"None of its checks runs in the {tier_name} tier."


def _locate(suite: Suite) -> Project:
    try:
        return locate(suite.folder, suite.settings.crew)
    except BadSuite:
        raise
    except BadUsage as error:
        raise BadSuite([FileMistake(suite.path, suite.crew_line, str(error))]) from None


def _with_dotenv(environ: Mapping[str, str], folder: Path) -> dict[str, str]:
    """On GitHub the file comes from the branch under test, which could send a key elsewhere."""
    path = folder / ".env"
    if environ.get("GITHUB_ACTIONS") == "true" or not path.is_file():
        return dict(environ)
    saved = dotenv.dotenv_values(stream=io.StringIO(read_text(path)))
    given = {name: value for name, value in environ.items() if value}
    return {name: value for name, value in saved.items() if value} | given
