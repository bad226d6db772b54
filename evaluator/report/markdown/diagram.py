"""A trial as a Mermaid sequence diagram."""

import re
from collections.abc import Sequence

from evaluator.report.model import Step
from evaluator.text import clip, count, printable

_FIRST_STEPS, _LAST_STEPS = 18, 6
_TROUBLE = {
    "failed": "failed",
    "unfinished": "unfinished",
    "rejected": "rejected",
    "claimed": "claimed, never ran",
}
# Everything but these is written as a character code: Mermaid gives a meaning to
# `;`, `#`, `%%`, `:`, `$$` and HTML tags, and has no other way to escape them.
_SPECIAL = re.compile(r"[^\w ,.?!'()/=…-]")


def sequence_diagram(steps: Sequence[Step]) -> str:
    """The diagram's source. A long trial keeps its start and its end."""
    hidden = len(steps) - _FIRST_STEPS - _LAST_STEPS
    shown = [*steps[:_FIRST_STEPS], *steps[-_LAST_STEPS:]] if hidden > 1 else steps
    parties = dict.fromkeys(party for step in shown for party in (step.source, step.target))
    ids = {party: f"p{number}" for number, party in enumerate(parties)}
    arrows = [_arrow(step, ids) for step in shown]
    if hidden > 1:
        arrows.insert(_FIRST_STEPS, f"Note over p0: {count(hidden, 'more step')}")
    cast = [
        f"actor {id} as User" if party is None else f"participant {id} as {_label(party, 40)}"
        for party, id in ids.items()
    ]
    return "\n    ".join(["sequenceDiagram", *cast, *arrows])


def _arrow(step: Step, ids: dict[str | None, str]) -> str:
    line = "--" if step.kind == "reply" else "-"
    head = "x" if step.status in _TROUBLE else ">>"
    status = "" if step.status == "ok" else f"({_TROUBLE.get(step.status, step.status)}) "
    return f"{ids[step.source]}{line}{head}{ids[step.target]}: {status}{_label(step.text, 70)}"


def _label(text: str, length: int) -> str:
    line = clip(printable(text), length) or "(empty)"
    return _SPECIAL.sub(lambda found: f"#{ord(found[0])};", line)
