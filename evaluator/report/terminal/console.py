"""Printing text that we did not write."""

from rich.console import Console
from rich.text import Text

from evaluator.text import escape_for_log

MARKS = {
    "pass": ("✓", "green"),
    "fail": ("✗", "red"),
    "unsure": ("?", "yellow"),
    "known": ("~", "yellow"),
    "error": ("!", "yellow"),
    "skipped": ("-", "dim"),
}


def plain_text(text: str, style: str = "") -> Text:
    """As `Text`, rich reads no markup in it."""
    return Text(escape_for_log(text), style)


def make_console() -> Console:
    return Console(soft_wrap=True, highlight=False)
