"""Records AutoGen's teams and the agents that speak in them. A change of speaker is a handoff.

AutoGen 0.7 keeps a team's members in `_participants`, and an agent's handoffs and instructions in
`_handoffs` and `_system_messages`, with no public accessors:
https://github.com/microsoft/autogen/blob/main/python/packages/autogen-agentchat/src/autogen_agentchat/teams/_group_chat/_base_group_chat.py
https://github.com/microsoft/autogen/blob/main/python/packages/autogen-agentchat/src/autogen_agentchat/agents/_assistant_agent.py
"""

from __future__ import annotations

import itertools
import pkgutil
from typing import Any

from ...interception import InterceptedCall, OnEnd, after_init, intercept, intercept_in_subclasses
from ...recorder import OpenSpan
from ..base import Instrumentation
from .loader import BaseChatAgent, BaseGroupChat, answer_of, base, message_text, speakers_of

_GRAPH_MANAGER = "autogen_agentchat.teams._group_chat._graph._digraph_group_chat:GraphFlowManager"


class SpeakerObserver:
    """Opens a span for each run of an AutoGen team, and for each agent's turn to speak in it."""

    def __init__(self, instrumentation: Instrumentation) -> None:
        self._instrumentation = instrumentation
        self._spoke: dict[OpenSpan | None, list[OpenSpan]] = {}
        """For each running team, the spans of the agents that spoke last."""
        self._together: dict[str, int] = {}
        """A number shared by the members that a `GraphFlow` has just started at once."""
        self._groups = itertools.count(1)

    def install(self) -> None:
        recorder = self._instrumentation.recorder
        after_init(recorder, BaseChatAgent, self._declare)
        after_init(recorder, BaseGroupChat, self._declare_members)
        intercept(recorder, BaseGroupChat, "run_stream", self._team, _is_result)
        for name in ("run", "run_stream"):
            intercept(recorder, BaseChatAgent, name, self._kickoff, _is_result)
        speaking = ("on_messages", "on_messages_stream")
        intercept_in_subclasses(recorder, BaseChatAgent, speaking, self._agent, _is_response)
        intercept(recorder, pkgutil.resolve_name(_GRAPH_MANAGER), "select_speaker", self._select)

    def _select(self, _: InterceptedCall) -> OnEnd:
        def end(names: Any, error: BaseException | None) -> None:
            if not error and len(names) > 1:
                self._together |= dict.fromkeys(names, next(self._groups))

        return end

    def _declare(self, agent: Any) -> None:
        self._instrumentation.recorder.declare("agent", agent.name)

    def _declare_members(self, team: Any) -> None:
        # A member may itself be a team.
        for member in team._participants:
            self._declare(member)
            for handoff in getattr(member, "_handoffs", {}).values():
                if handoff.target == "user":
                    self._instrumentation.recorder.declare("agent", handoff.target)

    def _kickoff(self, call: InterceptedCall) -> OnEnd | None:
        kickoffs = self._instrumentation.kickoffs
        if kickoffs.is_nested:
            return None
        with kickoffs.beginning():
            self._instrumentation.tools.refuse_stray_stubs()
            call.kwargs["task"] = kickoffs.message(call.kwargs.get("task"))
        return lambda result, _: setattr(kickoffs, "last", (call.args[0], result))

    def _team(self, call: InterceptedCall) -> OnEnd:
        team, kicked_off = call.args[0], self._kickoff(call)
        is_member = self._instrumentation.recorder.current in self._spoke
        span = self._speak("agent" if is_member else "crew", team, call.kwargs.get("task"))
        self._spoke[span] = []

        def end(result: Any, error: BaseException | None) -> None:
            for speaker in self._spoke.pop(span)[-1:] if not error else ():
                self._settle_last_handoff(speaker, speakers_of(team))
            output = answer_of(result).output if _is_result(result) else None
            self._instrumentation.handoff_tracker.finish(span, output, error)
            if kicked_off:
                kicked_off(result, error)

        return end

    def _settle_last_handoff(self, speaker: OpenSpan, members: list[str]) -> None:
        """Settle a team's last handoff, which went to the user or whose receiver never spoke."""
        for handoff in self._instrumentation.tools.waiting(speaker, "handoff")[:1]:
            if handoff.name in handoff.fields["offered"]:
                self._instrumentation.tools.withdraw(handoff)
                out = handoff.name not in members
                status = "ok" if out else "unfinished"
                self._instrumentation.recorder.update(
                    handoff, status=status, error=None, runs=int(out)
                )

    def _agent(self, call: InterceptedCall) -> OnEnd | None:
        agent, here = call.args[0], self._instrumentation.recorder.current
        # `on_messages` and `on_messages_stream` may call each other. Record one turn.
        if here and here.key is agent:
            return None
        span = self._speak("agent", agent, call.get(1, "messages"))

        def end(response: Any, error: BaseException | None) -> None:
            output = message_text(response.chat_message) if _is_response(response) else None
            self._instrumentation.handoff_tracker.finish(span, output, error)

        return end

    def _speak(self, kind: Any, speaker: Any, given: Any) -> OpenSpan:
        team = self._instrumentation.recorder.current
        # Speakers that start together have the same sender, and do not hand over to each other.
        spoke = self._spoke.get(team, [])
        group = self._together.pop(speaker.name, None)
        ended = [span for span in spoke if not span.is_open]
        senders = [s for s in ended if not group or s.fields.get("parallel_group") != group][-1:]
        span = self._instrumentation.handoff_tracker.begin(
            kind,
            speaker.name,
            _text(given),
            senders=senders,
            called_as=speaker.name,
            instructions=[m.content for m in getattr(speaker, "_system_messages", ())],
        )
        self._instrumentation.recorder.update(span, parallel_group=group)
        span.key = speaker
        spoke[:] = [*senders, span]
        return span


def _text(given: Any) -> str | None:
    if given is None or isinstance(given, str):
        return given
    each = given if isinstance(given, list | tuple) else [given]
    return "\n\n".join(message.to_text() for message in each)


def _is_result(item: Any) -> bool:
    return isinstance(item, base.TaskResult)


def _is_response(item: Any) -> bool:
    return isinstance(item, base.Response)
