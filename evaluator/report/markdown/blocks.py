"""Builds Markdown tables, lists and collapsed sections.

Callers escape the text. Each function returns an empty string when it has nothing to show.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from evaluator.text import count

Item = TypeVar("Item")


@dataclass(frozen=True, kw_only=True)
class PageLimits:
    """The most table rows, explained cases and list lines that a Markdown page may show."""

    rows: int
    explained: int
    lines: int

    def halved(self) -> "PageLimits":
        return PageLimits(rows=self.rows // 2, explained=self.explained // 2, lines=self.lines // 2)


def paragraphs(*blocks: str) -> str:
    return "\n\n".join(filter(None, blocks))


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows)]
    return "\n".join(lines) if len(lines) > 2 else ""


def limited_table(
    header: Sequence[str],
    items: Sequence[Item],
    render: Callable[[Item], Sequence[str]],
    most: int,
    noun: str = "row",
) -> str:
    """Return a table of the first `most` items, and a note of how many were left out."""
    return paragraphs(
        table(header, map(render, items[:most])), omitted_note(len(items) - most, noun)
    )


def bullets(items: Sequence[Item], render: Callable[[Item], str], most: int, noun: str) -> str:
    """Return a list of the first `most` items, and a note of how many were left out."""
    lines = [*map(render, items[:most]), omitted_note(len(items) - most, noun)]
    return "\n".join(f"- {line}" for line in lines if line)


def omitted_note(hidden: int, noun: str) -> str:
    return f"*{count(hidden, 'more ' + noun)} in the full results.*" if hidden > 0 else ""


def collapsed(title: str, *blocks: str) -> str:
    """Return a section that shows only its title until the reader opens it."""
    body = paragraphs(*blocks)
    return body and f"<details><summary>{title}</summary>\n\n{body}\n\n</details>"
