"""The file that tells the scripted model what to say."""

import re
from collections import Counter
from pathlib import Path
from typing import Any, Self

from pydantic import Field, NonNegativeFloat, PrivateAttr, model_validator

from evaluator.errors import BadSuite, Mistake
from evaluator.schema import Pattern, Section, Share, Text, Texts, Value, Words
from evaluator.scripted.conversation import Conversation
from evaluator.suite.document import read_document
from evaluator.suite.validation import check_format, validate

SCRIPT_FORMAT = 1


class Call(Section):
    shorthand = "tool"

    tool: Words
    """The tool's name, in any spelling."""
    arguments: Value = Field({}, alias="with")
    """Its arguments. Text is sent as it is, for a malformed call."""


class Reply(Section):
    """A bare text is short for `say`. In any text, `{result}` is the last tool's result."""

    shorthand = "say"

    say: Text | None = None
    """The final answer."""
    call: Call | None = None
    """A tool call, made natively or as a text action, whichever the request asks for."""
    calls: tuple[Call, ...] = ()
    """Several tool calls at once."""
    raw: Text | None = None
    """The reply's exact text."""
    status: int | None = Field(None, ge=400, le=599)
    """An HTTP error, with `say` as its message."""
    delay: NonNegativeFloat = 0
    """Seconds to wait first."""

    @model_validator(mode="after")
    def _does_something(self) -> Self:
        if self.say is None and self.raw is None and not (self.call or self.calls or self.status):
            raise ValueError("give `say`, `call`, `calls`, `raw` or `status`")
        return self


class Rule(Section):
    agent: Words | None = None
    """The role in the request's "You are ..."."""
    when: Texts = ()
    """Text that the prompt holds. All of a list."""
    matches: Pattern | None = None
    """A regular expression for the prompt. Replies can use its named groups as `{name}`."""
    share: Share = 1
    """The share of conversations that it applies to, evenly spread, to script a flaky crew."""
    replies: tuple[Reply, ...] = Field(min_length=1)
    """One for each turn of the conversation. The last is repeated."""

    def groups(self, conversation: Conversation) -> dict[str, str] | None:
        """The values for its replies, or None if it does not fit."""
        if self.agent and not conversation.is_for(self.agent):
            return None
        if not all(text.casefold() in conversation.prompt.casefold() for text in self.when):
            return None
        found = re.search(self.matches or "", conversation.prompt)
        return found.groupdict("") if found else None


class Script(Section):
    format: int = SCRIPT_FORMAT
    """The version of this file's format."""
    delay: NonNegativeFloat = 0
    """Seconds that every reply takes."""
    rules: tuple[Rule, ...] = ()
    """The first that fits is used. With none, the model gives a stock answer."""

    _seen: Counter[int] = PrivateAttr(default_factory=Counter)

    def reply_to(self, conversation: Conversation) -> tuple[Reply, str]:
        """The reply, and a tag for its tool calls by which the next turn finds the same rule."""
        for index, rule in enumerate(self.rules):
            groups = rule.groups(conversation)
            if groups is None or not self._takes_its_share(index, conversation):
                continue
            reply = rule.replies[min(conversation.turn, len(rule.replies) - 1)]
            values = {**groups, "result": conversation.result}
            filled = _fill(reply.model_dump(by_alias=True), values)
            return Reply.model_validate(filled), _tag(index)
        return Reply(say=conversation.stock_answer()), ""

    def _takes_its_share(self, index: int, conversation: Conversation) -> bool:
        share = self.rules[index].share
        if share == 1:
            return True
        if conversation.turn:
            return conversation.holds_tag(_tag(index))
        self._seen[index] += 1
        seen = self._seen[index]
        return int(seen * share + 1e-9) > int((seen - 1) * share + 1e-9)


def read_script(path: Path) -> Script:
    document = read_document(path)
    if not isinstance(document.data, dict):
        raise BadSuite([Mistake(path, 1, "a script must be a mapping, with a list under `rules`.")])
    check_format(document, SCRIPT_FORMAT)
    script = validate(Script, document.data, document)
    if document.mistakes or not script:
        raise BadSuite(document.mistakes)
    return script


def _tag(index: int) -> str:
    return f"rule{index + 1}x"


def _fill(value: Any, values: dict[str, str]) -> Any:
    match value:
        case str():
            return re.sub(r"\{(\w+)\}", lambda found: values.get(found[1], found[0]), value)
        case dict():
            return {key: _fill(item, values) for key, item in value.items()}
        case list() | tuple():
            return [_fill(item, values) for item in value]
    return value
