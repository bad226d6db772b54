"""Helps to print untrusted text, so that neither the terminal nor a CI log interprets it."""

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
    """Wrap text so that rich reads no markup in it, and a CI runner reads no command."""
    return Text(escape_for_log(text), style)


def make_console() -> Console:
    """Create a console that leaves line wrapping to the terminal and adds no highlighting."""
    return Console(soft_wrap=True, highlight=False)
