"""Which cases and checks a tier runs."""

from collections.abc import Sequence

from evaluator.checks.expectation import Expectation
from evaluator.suite import Case
from evaluator.suite.tiers import Tier
from evaluator.text import matches_glob


def checks_in_tier(case: Case, tier_name: str, tier: Tier) -> tuple[Expectation, ...]:
    """Return those of the case's checks that the tier runs."""
    return tuple(e for e in case.expect if check_runs(e, tier_name, tier))


def check_runs(expectation: Expectation, tier_name: str, tier: Tier) -> bool:
    """Say whether the tier runs the check. A check's own `tiers` outranks the tier's `layers`."""
    if expectation.tiers is not None:
        return tier_name in expectation.tiers
    if tier.layers is not None:
        return expectation.layer in tier.layers
    return not (tier_name == "smoke" and expectation.check.nightly_only)


def why_skipped(case: Case, has_checks: bool, tier_name: str, globs: Sequence[str]) -> str | None:
    """Say why the tier or `--case` leaves the case out, or return None if it runs."""
    if globs and not any(matches_glob(case.name, glob) for glob in globs):
        return "It does not match --case."
    if case.settings.tiers is not None and tier_name not in case.settings.tiers:
        return f"It does not run in the {tier_name} tier."
    if case.settings.tiers is None and case.settings.user and tier_name == "smoke":
        return "A simulated conversation is left for the night."
    return None if has_checks else f"None of its checks runs in the {tier_name} tier."


def trial_range(case: Case, tier: Tier, usual_max: int) -> tuple[int, int]:
    """Return the fewest and the most trials for a case. Its own `trials` outrank the tier's.

    `usual_max` applies to a tier under the `baseline` rule that sets no `trials.max`.
    """
    own, has_max = case.settings.trials, "max" in tier.trials.model_fields_set
    most = own.max or (tier.trials.max if has_max or tier.rule != "baseline" else usual_max)
    fewest = own.min or (min(tier.trials.min, most) if own.max else tier.trials.min)
    return fewest, max(fewest, most)
