"""Renders the steps of a trial as a Mermaid sequence diagram."""

import re
from collections.abc import Sequence

from evaluator.report.model import DiagramStep
from evaluator.text import clip, printable

_FAILURE_LABELS = {
    "failed": "failed",
    "unfinished": "unfinished",
    "rejected": "rejected",
    "claimed": "claimed, never ran",
}
# Everything but these is written as a character code: Mermaid gives a meaning to
# `;`, `#`, `%%`, `:`, `$$` and HTML tags, and has no other way to escape them.
_SPECIAL = re.compile(r"[^\w ,.?!'()/=…-]")


def sequence_diagram(steps: Sequence[DiagramStep]) -> str:
    """Return the diagram's Mermaid source, with all of the crew's text escaped."""
    arrows = (step for step in steps if step.kind != "gap")
    parties = dict.fromkeys(party for step in arrows for party in (step.source, step.target))
    ids = {party: f"p{number}" for number, party in enumerate(parties)}
    cast = [
        f"actor {id} as User" if party is None else f"participant {id} as {_label(party, 40)}"
        for party, id in ids.items()
    ]
    return "\n    ".join(["sequenceDiagram", *cast, *(_line(step, ids) for step in steps)])


def _line(step: DiagramStep, ids: dict[str | None, str]) -> str:
    if step.kind == "gap":
        return f"Note over p0: {_label(step.text, 70)}"
    line = "--" if step.kind == "reply" else "-"
    head = "x" if step.status in _FAILURE_LABELS else ">>"
    status = "" if step.status == "ok" else f"({_FAILURE_LABELS.get(step.status, step.status)}) "
    return f"{ids[step.source]}{line}{head}{ids[step.target]}: {status}{_label(step.text, 70)}"


def _label(text: str, length: int) -> str:
    line = clip(printable(text), length) or "(empty)"
    return _SPECIAL.sub(lambda found: f"#{ord(found[0])};", line)
