"""The rules of a script: which requests each applies to, and what the model then replies."""

import re
from typing import Self

from pydantic import Field, NonNegativeFloat, model_validator

from evaluator.schema import NonBlankText, Pattern, Proportion, SuiteSection, Text, TextList, Value
from evaluator.scripted.request import JUDGE, ChatRequest
from evaluator.trace.names import name_key


class ScriptedToolCall(SuiteSection):
    """A tool call that a script makes the model ask for."""

    shorthand = "tool"

    tool: NonBlankText
    """The tool's name, in any spelling."""
    arguments: Value = Field({}, alias="with")
    """Its arguments. Text is sent as it is, for a malformed call."""


class ScriptedReply(SuiteSection):
    """One reply of the model. A bare text is short for `say`.

    In any text, `{result}` stands for the last tool's result.
    """

    shorthand = "say"

    say: Text | None = None
    """The final answer."""
    call: ScriptedToolCall | None = None
    """A tool call, made natively or as a text action, whichever the request asks for."""
    calls: tuple[ScriptedToolCall, ...] = ()
    """Several tool calls at once."""
    grade: float | None = Field(None, ge=0, le=10)
    """The judge's grade out of 10, with `say` as its reason. From 5 up, verdicts are good."""
    raw: Text | None = None
    """The reply's exact text."""
    status: int | None = Field(None, ge=400, le=599)
    """An HTTP error, with `say` as its message."""
    delay_seconds: NonNegativeFloat = 0
    """Seconds to wait first."""

    @model_validator(mode="after")
    def _does_something(self) -> Self:
        given = (self.say, self.raw, self.grade, self.call, self.status)
        if not self.calls and all(each is None for each in given):
            raise ValueError("give `say`, `call`, `calls`, `grade`, `raw` or `status`")
        return self


class ScriptRule(SuiteSection):
    """Says which requests it applies to, and what the model replies to them."""

    agent: NonBlankText | None = None
    """The role in the request's "You are ...", or `crewgate judge`, or `crewgate user`."""
    when: TextList = ()
    """Text that the prompt holds. All of a list."""
    matches: Pattern | None = None
    """A regular expression for the prompt. Replies can use its named groups as `{name}`."""
    result: Pattern | None = None
    """A regular expression for the last tool's result. `share` then counts such results."""
    offers: NonBlankText | None = None
    """A tool that the request must offer for native calls."""
    share: Proportion = 1
    """The share of conversations that it applies to, evenly spread, to script a flaky crew."""
    replies: tuple[ScriptedReply, ...] = Field(min_length=1)
    """One for each turn of the conversation. The last is repeated, but a user stops there."""

    @model_validator(mode="after")
    def _grades_if_it_judges(self) -> Self:
        judges = name_key(self.agent or "") == name_key(JUDGE)
        for reply in self.replies:
            if reply.grade is not None and not judges:
                raise ValueError(f"`grade` is for a rule with `agent: {JUDGE}`")
            if judges and reply.grade is None and reply.raw is None and not reply.status:
                raise ValueError("each of the judge's replies needs `grade`, `raw` or `status`")
        return self

    def groups(self, request: ChatRequest) -> dict[str, str] | None:
        """Return the values of the `matches` groups, or None if this rule does not apply."""
        if not request.is_for(self.agent):
            return None
        if not all(text.casefold() in request.prompt.casefold() for text in self.when):
            return None
        if self.offers and request.offered_name(self.offers) not in request.tools:
            return None
        if self.result and not re.search(self.result, request.result):
            return None
        found = re.search(self.matches or "", request.prompt)
        return found.groupdict("") if found else None
