"""The fault that makes the crew's final answer wrong."""

from evaluator.checks.facts import mentions
from evaluator.mutate import remedies
from evaluator.mutate.facts import wrong_answer
from evaluator.mutate.faults.mutant import Mutant
from evaluator.mutate.playback import FaultDoesNotApply, PassingTrial
from evaluator.text import quote
from evaluator.trial.reply_editing import with_answer


def change_answer(healthy: PassingTrial, _: None) -> Mutant:
    """Replace the final answer with a wrong one."""
    answer = (healthy.trace.output or "").strip()
    spoken = [place for place, take in enumerate(healthy.takes) if take.generates]
    if not (answer and spoken):
        raise FaultDoesNotApply("No model gave an answer.")
    # A later call may only be saving the answer to memory.
    said = [take.span and take.span.output for take in healthy.takes]
    place = max(spoken, key=lambda place: (mentions(said[place], answer), place))
    edited = wrong_answer(text if isinstance(text := said[place], str) else answer)
    return Mutant(
        what=f"The crew answers {quote(edited, 80)} in the end.",
        takes=healthy.editing(place, lambda reply: with_answer(reply, wrong_answer)),
        shows_in=lambda trace: trace.output != healthy.trace.output,
        remedies=remedies.for_answer(healthy.trace),
    )
