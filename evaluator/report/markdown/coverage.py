"""Renders the parts of the crew that a run did not exercise or did not check."""

from collections import Counter
from collections.abc import Sequence
from typing import get_args

from evaluator.report.markdown.blocks import collapsed
from evaluator.report.markdown.escape import code
from evaluator.report.model import Coverage, CoverageItem, CoverageKind
from evaluator.text import count, listing


def coverage_section(coverage: Coverage | None, most: int = 10) -> str:
    """Return a collapsed section that names up to `most` parts a line, or "" if there is no gap."""
    if not (coverage and most):
        return ""
    gaps = {"never ran": coverage.unexercised, "ran with no check": coverage.unchecked}
    lines = [
        f"- {kind.capitalize()}s that {gap}: {listing(names, most=most)}"
        for gap, parts in gaps.items()
        for kind in get_args(CoverageKind)
        if (names := [code(part.label) for part in parts if part.kind == kind])
    ]
    title = "; ".join(f"{_tally(parts)} {gap}" for gap, parts in gaps.items() if parts)
    return collapsed(f"Coverage: {title}", "\n".join(lines))


def _tally(parts: Sequence[CoverageItem]) -> str:
    kinds = Counter(part.kind for part in parts)
    return listing(count(kinds[kind], kind) for kind in get_args(CoverageKind) if kinds[kind])
