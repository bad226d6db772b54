"""The file that tells the scripted model what to say."""

import re
from collections import Counter
from pathlib import Path
from typing import Any

from pydantic import NonNegativeFloat, PrivateAttr

from evaluator.errors import BadSuite, FileMistake
from evaluator.schema import SuiteSection
from evaluator.scripted.judge import judge_reply, user_reply
from evaluator.scripted.request import JUDGE, ChatRequest
from evaluator.scripted.rules import ScriptedReply, ScriptRule
from evaluator.scripted.stock import next_handoff, stock_reply
from evaluator.suite.document import read_document
from evaluator.suite.validation import check_format, validate

SCRIPT_FORMAT = 1


class Script(SuiteSection):
    """The rules from which the scripted model answers."""

    format: int = SCRIPT_FORMAT
    """The version of this file's format."""
    delay_seconds: NonNegativeFloat = 0
    """Seconds that every reply takes."""
    rules: tuple[ScriptRule, ...] = ()
    """The first that fits is used. With none, the model gives a stock answer."""

    _seen: Counter[int] = PrivateAttr(default_factory=Counter)

    def reply_to(self, request: ChatRequest) -> tuple[ScriptedReply, str]:
        """Return the reply, and a tag for its tool calls by which later turns keep the rule."""
        for index, rule in enumerate(self.rules):
            groups = rule.groups(request)
            if groups is None or not self._takes_its_share(index, request):
                continue
            reply = rule.replies[min(request.turn, len(rule.replies) - 1)]
            values = {**groups, "result": request.result}
            filled = _fill(reply.model_dump(by_alias=True), values)
            spent = request.turn >= len(rule.replies)
            return _as_json_reply(ScriptedReply.model_validate(filled), request, spent), _tag(index)
        return _as_json_reply(stock_reply(request), request, request.turn > 0), ""

    def _takes_its_share(self, index: int, request: ChatRequest) -> bool:
        share = self.rules[index].share
        if share == 1:
            return True
        if request.turn and request.part != JUDGE and not self.rules[index].result:
            return request.holds_tag(_tag(index))
        self._seen[index] += 1
        seen = self._seen[index]
        return int(seen * share + 1e-9) > int((seen - 1) * share + 1e-9)


class RehearsalScript(Script):
    """The script of a rehearsal. It has no rules, and takes every handoff that is offered."""

    def reply_to(self, request: ChatRequest) -> tuple[ScriptedReply, str]:
        handoff = next_handoff(request)
        return (handoff, "") if handoff else super().reply_to(request)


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


def _as_json_reply(reply: ScriptedReply, request: ChatRequest, spent: bool) -> ScriptedReply:
    """Turn a reply to the judge or the simulated user into the JSON that they expect."""
    if not request.part or reply.raw is not None or reply.status:
        return reply
    if reply.grade is not None:
        return reply.model_copy(update={"raw": judge_reply(request, reply.grade, reply.say)})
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
