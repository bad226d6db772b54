"""A fault, ready to be planted."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from evaluator.mutate.playback import PlaybackReply
from evaluator.mutate.remedies import SuggestedCheck
from evaluator.suite.settings import StubSettings
from evaluator.trace import Span, Trace


@dataclass(frozen=True, kw_only=True)
class Mutant:
    what: str
    """The fault, in a sentence."""
    takes: Sequence[PlaybackReply]
    stubs: dict[str, StubSettings] = field(default_factory=dict)
    shows_in: Callable[[Trace], bool]
    """Whether a trace proves that the fault happened."""
    remedies: Sequence[SuggestedCheck] = ()
    """Checks that may catch it, best first."""
    advice: str = "No rule tells the two trials apart. Write a `python` or a `judge` check."


def matching_spans(span: Span, trace: Trace) -> list[Span]:
    return trace.find(span.kind, span.name, by=span.agent)


def times_run(span: Span, trace: Trace) -> int:
    return sum(each.runs for each in matching_spans(span, trace))
