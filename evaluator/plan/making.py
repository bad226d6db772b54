"""Makes a plan from the suite, the options and the event that started the run."""

import dataclasses
import io
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path

import dotenv

from evaluator.errors import BadSuite, BadUsage, FileMistake
from evaluator.options import RunOptions
from evaluator.plan.model import Plan, PlannedCase
from evaluator.plan.tiers import checks_in_tier, trial_range, why_skipped
from evaluator.project.base_commit import BaseReference
from evaluator.project.locate import locate
from evaluator.project.model import Project
from evaluator.suite import Case, Suite, read_suite
from evaluator.suite.document import read_text
from evaluator.suite.tiers import MOST_QUICK_TRIALS, Tier
from evaluator.text import matches_glob, suggest
from evaluator.verdicts.gate import MinimumGate

LABEL_PREFIX = "crewgate:"


def make_plan(
    options: RunOptions,
    environ: Mapping[str, str],
    *,
    event: str | None = None,
    labels: Sequence[str] = (),
    commit: str | None = None,
) -> Plan:
    """Read the suite and plan its run, or raise BadUsage.

    The tier is the one in the options, else the one that a label names, else the event's.
    """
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
        base=BaseReference(ref=options.base) if options.base else None,
    )


def plan_cases(suite: Suite, tier_name: str, options: RunOptions) -> tuple[PlannedCase, ...]:
    """Plan every case of the suite, including those that this run skips."""
    tier = suite.settings.tiers[tier_name]
    checks = [checks_in_tier(case, tier_name, tier) for case in suite.cases]
    wanted_tags = _known_tags(suite, options.tag)
    _refuse_stray_glob(suite, options.case)
    reasons = [
        why_skipped(case, bool(expect), tier_name, options.case)
        if not wanted_tags or wanted_tags & _folded(case.settings.tags)
        else "It has none of the tags given with --tag."
        for case, expect in zip(suite.cases, checks, strict=True)
    ]
    # Counted before the split, so that false alarms are bounded for the suite and not the shard.
    sharing = max(1, reasons.count(None))
    if shard := options.shard:
        for place, index in enumerate(_shard_order(suite)):
            if not reasons[index] and (number := place % shard.of + 1) != shard.number:
                reasons[index] = f"It belongs to shard {number}/{shard.of}."
    today = datetime.now(UTC).date()
    return tuple(
        PlannedCase(
            case=case,
            index=index,
            expect=checks[index],
            gate=_first_gate(case, tier, options.trials, sharing),
            allow_known=suite.settings.allow_known_failures,
            quarantined=bool((given := case.settings.quarantine) and today <= given.until),
            skipped=reasons[index],
        )
        for index, case in enumerate(suite.cases)
    )


def _refuse_stray_glob(suite: Suite, globs: Sequence[str]) -> None:
    """Refuse a `--case` that matches nothing beside one that does, as the run could still pass."""
    names = [case.name for case in suite.cases]
    stray = [glob for glob in globs if not any(matches_glob(name, glob) for name in names)]
    if 0 < len(stray) < len(globs):
        raise BadUsage(f"--case: no case matches `{stray[0]}`. {suggest(stray[0], names)}")


def _known_tags(suite: Suite, tags: Sequence[str]) -> set[str]:
    """Refuse a tag that no case has, since beside a correct one the mistake would go unnoticed."""
    known = _folded(tag for case in suite.cases for tag in case.settings.tags)
    if unknown := sorted(_folded(tags) - known):
        advice = suggest(unknown[0], sorted(known)) if known else "Add `tags` to the cases to run."
        raise BadUsage(f"--tag: no case has the tag `{unknown[0]}`. {advice}")
    return _folded(tags)


def _folded(tags: Iterable[str]) -> set[str]:
    return {tag.strip().casefold() for tag in tags}


def _first_gate(case: Case, tier: Tier, exactly: int | None, cases: int) -> MinimumGate:
    """Return the gate for a run with no history or recordings. `plan.gates` improves on it."""
    fewest, most = (exactly, exactly) if exactly else trial_range(case, tier, MOST_QUICK_TRIALS)
    return MinimumGate(
        minimum=case.min_pass_rate,
        min_trials=fewest,
        max_trials=most,
        rule="exact" if exactly else "quick" if tier.rule == "baseline" else tier.rule,
        cases=cases,
    )


def _shard_order(suite: Suite) -> list[int]:
    """Return the order in which cases are assigned to shards, one shard after another.

    It is the same in every tier, so that a case is replayed by the shard that recorded it. Cases
    that run in the same tiers are adjacent, which spreads each tier evenly over the shards.
    """

    def left_out_of(index: int) -> list[bool]:
        case = suite.cases[index]
        return [
            bool(why_skipped(case, bool(checks_in_tier(case, name, tier)), name, ()))
            for name, tier in suite.settings.tiers.items()
        ]

    return sorted(range(len(suite.cases)), key=left_out_of)


def _with_shards_budget(suite: Suite, cases: Sequence[PlannedCase]) -> Suite:
    """Give this shard its cases' share of the money and calls. Every shard gets all the minutes."""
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


def _locate(suite: Suite) -> Project:
    try:
        return locate(suite.folder, suite.settings.crew)
    except BadSuite:
        raise
    except BadUsage as error:
        raise BadSuite([FileMistake(suite.path, suite.crew_line, str(error))]) from None


def _with_dotenv(environ: Mapping[str, str], folder: Path) -> dict[str, str]:
    """Add the variables of the folder's `.env`, except on GitHub.

    There the file comes from the branch under test, which could use it to send a key elsewhere.
    """
    path = folder / ".env"
    if environ.get("GITHUB_ACTIONS") == "true" or not path.is_file():
        return dict(environ)
    saved = dotenv.dotenv_values(stream=io.StringIO(read_text(path)))
    given = {name: value for name, value in environ.items() if value}
    return {name: value for name, value in saved.items() if value} | given
