"""The description of one fault that is ready to be planted."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from evaluator.mutate.playback import PlaybackReply
from evaluator.mutate.remedies import SuggestedCheck
from evaluator.suite.settings import StubSettings
from evaluator.trace import Span, Trace


@dataclass(frozen=True, kw_only=True)
class Mutant:
    """One fault: the edited replies and stubs that cause it, and how to tell that it happened."""

    what: str
    """A sentence that describes the fault."""
    takes: Sequence[PlaybackReply]
    stubs: dict[str, StubSettings] = field(default_factory=dict)
    shows_in: Callable[[Trace], bool]
    """Returns whether a trace proves that the fault happened."""
    remedies: Sequence[SuggestedCheck] = ()
    """Checks that may catch the fault, best first."""
    advice: str = "No rule tells the two trials apart. Write a `python` or a `judge` check."


def matching_spans(span: Span, trace: Trace) -> list[Span]:
    """Return the spans in a trace that have the same kind, name and agent as this one."""
    return trace.find(span.kind, span.name, by=span.agent)


def times_run(span: Span, trace: Trace) -> int:
    """Count how often the same agent really ran this tool call or handoff in a trace."""
    return sum(each.runs for each in matching_spans(span, trace))
