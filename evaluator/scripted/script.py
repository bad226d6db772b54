"""The file that tells the scripted model what to say."""

import re
from collections import Counter
from pathlib import Path
from typing import Any, Self

from pydantic import Field, NonNegativeFloat, PrivateAttr, model_validator

from evaluator.errors import BadSuite, FileMistake
from evaluator.schema import NonBlankText, Pattern, Proportion, SuiteSection, Text, TextList, Value
from evaluator.scripted.judge import STOCK_MESSAGE, judge_reply, user_reply
from evaluator.scripted.request import JUDGE, USER, ChatRequest
from evaluator.suite.document import read_document
from evaluator.suite.validation import check_format, validate
from evaluator.trace.names import name_key

SCRIPT_FORMAT = 1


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

    def groups(self, conversation: ChatRequest) -> dict[str, str] | None:
        """Return the values of the `matches` groups, or None if this rule does not apply."""
        if not conversation.is_for(self.agent):
            return None
        if not all(text.casefold() in conversation.prompt.casefold() for text in self.when):
            return None
        found = re.search(self.matches or "", conversation.prompt)
        return found.groupdict("") if found else None


class Script(SuiteSection):
    """The rules from which the scripted model answers."""

    format: int = SCRIPT_FORMAT
    """The version of this file's format."""
    delay_seconds: NonNegativeFloat = 0
    """Seconds that every reply takes."""
    rules: tuple[ScriptRule, ...] = ()
    """The first that fits is used. With none, the model gives a stock answer."""

    _seen: Counter[int] = PrivateAttr(default_factory=Counter)

    def reply_to(self, conversation: ChatRequest) -> tuple[ScriptedReply, str]:
        """Return the reply, and a tag for its tool calls by which later turns keep the rule."""
        for index, rule in enumerate(self.rules):
            groups = rule.groups(conversation)
            if groups is None or not self._takes_its_share(index, conversation):
                continue
            reply = rule.replies[min(conversation.turn, len(rule.replies) - 1)]
            values = {**groups, "result": conversation.result}
            filled = _fill(reply.model_dump(by_alias=True), values)
            spent = conversation.turn >= len(rule.replies)
            return _as_json_reply(ScriptedReply.model_validate(filled), conversation, spent), _tag(
                index
            )
        stock = {JUDGE: ScriptedReply(grade=10), USER: ScriptedReply(say=STOCK_MESSAGE)}.get(
            conversation.part or ""
        )
        if stock:
            return _as_json_reply(stock, conversation, spent=conversation.turn > 0), ""
        return ScriptedReply(say=conversation.stock_answer()), ""

    def _takes_its_share(self, index: int, conversation: ChatRequest) -> bool:
        share = self.rules[index].share
        if share == 1:
            return True
        if conversation.turn and conversation.part != JUDGE:
            return conversation.holds_tag(_tag(index))
        self._seen[index] += 1
        seen = self._seen[index]
        return int(seen * share + 1e-9) > int((seen - 1) * share + 1e-9)


def read_script(path: Path) -> Script:
    document = read_document(path)
    if not isinstance(document.data, dict):
        raise BadSuite(
            [FileMistake(path, 1, "a script must be a mapping, with a list under `rules`.")]
        )
    check_format(document, SCRIPT_FORMAT)
    script = validate(Script, document.data, document)
    if document.mistakes or not script:
        raise BadSuite(document.mistakes)
    return script


def _as_json_reply(reply: ScriptedReply, conversation: ChatRequest, spent: bool) -> ScriptedReply:
    """Turn a reply to the judge or the simulated user into the JSON that they expect."""
    if not conversation.part or reply.raw is not None or reply.status:
        return reply
    if reply.grade is not None:
        return reply.model_copy(update={"raw": judge_reply(conversation, reply.grade, reply.say)})
    return reply.model_copy(update={"raw": user_reply(None if spent else reply.say)})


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
