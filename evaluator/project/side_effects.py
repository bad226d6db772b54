"""Finds calls that act on the outside world, such as sending a message or running a program.

The list holds the common libraries only. Finding nothing does not prove that code is harmless.
"""

import ast
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from evaluator.project.source import TopLevelDefinition
from evaluator.project.syntax import calls, dotted, last_name
from evaluator.project.values import ScopedNode

_ACTING_CALLS = re.compile(
    r"(requests|httpx|aiohttp)\b.*\.(post|put|patch|delete)"
    r"|subprocess\.(run|call|check_call|check_output|Popen)|os\.system"
    r"|twilio\..*\.create|tweepy\..*\.(create_tweet|update_status)"
    r"|(sendgrid|yagmail|resend|slack_sdk|discord)\..*\.send|pywhatkit\.send\w+"
)
_ACTING_METHODS = frozenset(
    {"sendmail", "send_mail", "send_email", "chat_postMessage", "sendMessage"}
    | {"put_object", "upload_file", "insert_one", "insert_many"}
)
# Chat libraries have a `send_message` too, which only asks a model.
_MESSENGERS = ("smtplib", "telegram", "telebot", "aiogram", "telethon")


@dataclass(frozen=True, kw_only=True)
class SideEffect:
    """A call in the user's source that acts on something outside the sandbox."""

    call: str
    file: Path
    line: int


def side_effects(definitions: Iterable[TopLevelDefinition]) -> Iterator[SideEffect]:
    """Yield the acting calls that these definitions make themselves."""
    for definition in definitions:
        module = definition.module
        sends = any(origin.startswith(_MESSENGERS) for origin in module.imports.values())
        for call in calls(definition.node):
            name = last_name(call)
            origin = _origin(ScopedNode(module, definition.node, call.func))
            known = name in _ACTING_METHODS and not module.lookup(dotted(call.func))
            if known or _ACTING_CALLS.fullmatch(origin) or (sends and name == "send_message"):
                yield SideEffect(call=dotted(call.func) or name, file=module.path, line=call.lineno)


def _origin(code: ScopedNode, depth: int = 6) -> str:
    """Return a dotted name with variables replaced by what made them, as `httpx.Client.post`."""
    code = code.follow()
    match code.node:
        case ast.Attribute(value=owner, attr=name) if depth:
            return f"{_origin(code.at(owner), depth - 1)}.{name}"
        case ast.Call(func=maker) if depth:
            return _origin(code.at(maker), depth - 1)
    return code.module.origin(code.node)
