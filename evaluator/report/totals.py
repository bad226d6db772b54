"""Adds up the pass rates and the usage of several trials or cases."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from evaluator.checks.base import Layer, Outcome
from evaluator.report.model import (
    PassRate,
    TrialRecord,
    UsageTotals,
)
from evaluator.stats import PassCount, pooled, suite_interval


def rate_of(counts: Sequence[PassCount]) -> PassRate:
    return PassRate(**suite_interval(counts)._asdict())


def total_usage(parts: Sequence[UsageTotals]) -> UsageTotals:
    costs = [part.cost_usd for part in parts]
    return UsageTotals(
        live_calls=sum(part.live_calls for part in parts),
        replayed_calls=sum(part.replayed_calls for part in parts),
        tokens=sum(part.tokens for part in parts),
        cost_usd=None if None in costs else round(sum(cost or 0 for cost in costs), 8),
    )


def layer_counts(records: Iterable[TrialRecord]) -> dict[Layer, PassCount]:
    """Of the graded trials in which a layer could be graded, those in which all of it held."""
    counts: dict[Layer, list[PassCount]] = defaultdict(list)
    for record in records:
        outcomes: dict[Layer, set[Outcome]] = defaultdict(set)
        for check in record.checks:
            if check.layer and record.counts:
                outcomes[check.layer].add(check.outcome)
        for layer, seen in outcomes.items():
            if "fail" in seen or "error" not in seen:
                counts[layer].append(("fail" not in seen, 1))
    return {layer: pooled(trials) for layer, trials in counts.items()}
