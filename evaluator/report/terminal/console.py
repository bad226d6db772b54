"""Printing text that we did not write."""

from rich.console import Console
from rich.text import Text

from evaluator.text import log_lines

MARKS = {
    "pass": ("✓", "green"),
    "fail": ("✗", "red"),
    "unsure": ("?", "yellow"),
    "known": ("~", "yellow"),
    "error": ("!", "yellow"),
    "skipped": ("-", "dim"),
}


def safe(text: str, style: str = "") -> Text:
    """As `Text`, rich reads no markup in it."""
    return Text(log_lines(text), style)


def terminal() -> Console:
    return Console(soft_wrap=True, highlight=False)
