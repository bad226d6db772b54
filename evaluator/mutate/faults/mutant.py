"""A fault, ready to be planted."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from evaluator.mutate.playback import Take
from evaluator.mutate.remedies import Remedy
from evaluator.suite.settings import StubSettings
from evaluator.trace import Span, Trace


@dataclass(frozen=True, kw_only=True)
class Mutant:
    what: str
    """The fault, in a sentence."""
    takes: Sequence[Take]
    stubs: dict[str, StubSettings] = field(default_factory=dict)
    shows_in: Callable[[Trace], bool]
    """Whether a trace proves that the fault happened."""
    remedies: Sequence[Remedy] = ()
    """Checks that may catch it, best first."""
    advice: str = "No rule tells the two trials apart. Write a `python` or a `judge` check."


def alike(span: Span, trace: Trace) -> list[Span]:
    return trace.find(span.kind, span.name, by=span.agent)


def runs(span: Span, trace: Trace) -> int:
    return sum(each.runs for each in alike(span, trace))
