"""Records a selector team whose model names no single member, so that AutoGen picks one itself.

AutoGen 0.7 only logs a warning, from the private `_select_speaker`:
https://github.com/microsoft/autogen/blob/main/python/packages/autogen-agentchat/src/autogen_agentchat/teams/_group_chat/_selector_group_chat.py
"""

from __future__ import annotations

import pkgutil
from typing import Any

from ...interception import InterceptedCall, OnEnd, intercept
from ...recorder import SpanRecorder

_MANAGER = "autogen_agentchat.teams._group_chat._selector_group_chat:SelectorGroupChatManager"


def watch_selectors(recorder: SpanRecorder) -> None:
    """Add a rejected handoff whenever the next speaker is not the one that the model last named."""
    last_replies: dict[Any, tuple[str, list[str]]] = {}

    def read_reply(call: InterceptedCall) -> OnEnd:
        manager, reply = call.args[0], call.get(1, "message_content")
        return lambda named, _: last_replies.update({manager: (reply, list(named or ()))})

    def select(call: InterceptedCall) -> OnEnd:
        def end(speaker: Any, error: BaseException | None) -> None:
            reply, named = last_replies.pop(call.args[0], ("", [speaker]))
            if not error and named != [speaker]:
                why = f"the selector named no single member, so AutoGen chose {speaker}"
                details = {"offered": call.get(2, "participants"), "error": why, "final": True}
                recorder.add("handoff", name=reply, status="rejected", **details)

        return end

    intercept(recorder, pkgutil.resolve_name(_MANAGER), "_mentioned_agents", read_reply)
    intercept(recorder, pkgutil.resolve_name(_MANAGER), "_select_speaker", select)
