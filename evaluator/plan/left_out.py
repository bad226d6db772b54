"""Tells the reader of a report which cases, checks and graders did not run."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from evaluator.plan.model import Plan
from evaluator.text import count, listing, quote

_NAMED = 5


def left_out(plan: Plan) -> Iterator[str]:
    """Yield a sentence for each group of cases, and each check, that only other tiers run."""
    cases: dict[str, list[str]] = defaultdict(list)
    checks: dict[str, dict[int, str]] = defaultdict(dict)  # A dataset's rows share their lines.
    for planned, outline in zip(plan.cases, plan.outlines, strict=True):
        tiers = sorted({tier for check in outline.checks for tier in check.tiers})
        if not planned.skipped:
            for expectation, check in zip(planned.case.expect, outline.checks, strict=True):
                if plan.tier_name not in check.tiers:
                    checks[_left_for(check.tiers)].setdefault(expectation.line, check.claim)
        elif plan.tier_name not in tiers and not plan.options.is_filtered:
            cases[_left_for(tiers)].append(quote(planned.case.name, 80))
    for left, names in cases.items():
        yield f"{left}: the case{'s' * (len(names) > 1)} {listing(names, most=_NAMED)}."
    for left, claims in checks.items():
        for line, claim in list(claims.items())[:_NAMED]:
            yield f"{left}: the check on line {line}, which expects {claim}."
        if rest := [str(line) for line in claims][_NAMED:]:
            lines = f"line{'s' * (len(rest) > 1)} {listing(rest)}"
            yield f"{left}: {count(len(rest), 'more check')}, on {lines}."


def replaced_graders(plan: Plan) -> Iterator[str]:
    """Yield a sentence for each dataset in which a case's checks stood in for promptfoo's."""
    rows: dict[str, list[tuple[str, ...]]] = defaultdict(list)
    for case in (planned.case for planned in plan.selected):
        if case.dataset and case.replaced:
            rows[case.dataset.name].append(case.replaced)
    for dataset, replaced in rows.items():
        names = dict.fromkeys(f"`{name}`" for row in replaced for name in row)
        yield (
            f"In {count(len(replaced), 'row')} of {dataset}, only the suite's checks were graded. "
            f"These parts of promptfoo did not run: {listing(names, most=_NAMED)}."
        )


def _left_for(tiers: Sequence[str]) -> str:
    if "nightly" in tiers:
        return "Left for the night"
    return f"Left for the {listing(tiers, 'or')} tier" if tiers else "Run by no tier"
