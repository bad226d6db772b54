"""Printing measured figures beside their targets."""

from collections.abc import Sequence
from typing import NamedTuple


class Figure(NamedTuple):
    what: str
    target: str
    measured: str
    met: bool


def show(figures: Sequence[Figure]) -> int:
    """Print them as a Markdown table, and return the exit code."""
    print("| | Target | Measured |\n|---|---|---|")
    for figure in figures:
        missed = "" if figure.met else " **missed**"
        print(f"| {figure.what} | {figure.target} | {figure.measured}{missed} |")
    return int(not all(figure.met for figure in figures))
