"""The suite's keys for conversations."""

from collections.abc import Sequence
from typing import Any, Literal

from pydantic import Field

from evaluator.schema import NonBlankText, SuiteSection


class ConversationSettings(SuiteSection):
    """How a conversation reaches the crew, which is started once for each turn in one process."""

    shorthand = "message"

    message: NonBlankText
    """The input that takes the user's message."""
    history: NonBlankText | None = None
    """The input that takes the earlier turns. A crew that keeps its own needs none."""
    history_as: Literal["text", "messages"] = "text"
    """`text` is lines that start `User:` and `Assistant:`. `messages` is a list of mappings
    with `role` and `content`."""

    def inputs(self, message: str, earlier: Sequence[tuple[str, str]]) -> dict[str, Any]:
        """Return the crew's inputs for one turn, given each earlier message with its answer."""
        said = [pair for turn in earlier for pair in zip(("user", "assistant"), turn, strict=True)]
        history = {
            "text": "\n".join(f"{role.title()}: {content}" for role, content in said),
            "messages": [{"role": role, "content": content} for role, content in said],
        }[self.history_as]
        return {self.message: message} | ({self.history: history} if self.history else {})


class SimulatedUser(SuiteSection):
    """A user who is played by the judge's model. A bare value is short for `goal`."""

    shorthand = "goal"

    goal: NonBlankText
    """What the user wants, with any facts that they know."""
    persona: NonBlankText | None = None
    """Who they are, and how they write."""
    max_turns: int = Field(5, ge=1, le=50)
    """The conversation ends after this many turns, if the user has not ended it."""
