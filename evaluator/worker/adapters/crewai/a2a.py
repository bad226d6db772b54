"""Traces handoffs to remote agents over the Agent2Agent (A2A) protocol.

An agent with `a2a=` replies with JSON that asks for a delegation, and CrewAI then sends the
message. There is no tool call. CrewAI's A2A events miss a delegation that fails before it is sent,
so the functions that do the work are intercepted. These names were read in 1.9.3 and 1.15:
https://github.com/crewAIInc/crewAI/blob/1.15.44/lib/crewai/src/crewai/a2a/wrapper.py
"""

from __future__ import annotations

from typing import Any

from ...handoffs import status_and_error
from ...importing import when_imported
from ...interception import InterceptedCall, OnEnd, intercept, require_attributes
from ...recorder import OpenSpan, SpanRecorder
from .requests import parse_arguments

_SENDERS = ("execute_a2a_delegation", "aexecute_a2a_delegation")
_CARD_FETCHERS = ("_fetch_agent_cards_concurrently", "_afetch_agent_cards_concurrently")
_ANSWERED = ("completed", "input-required")


class RemoteHandoffInterceptor:
    """Records each message to a remote agent as a handoff, with that agent's span inside it."""

    def __init__(self, recorder: SpanRecorder) -> None:
        self._recorder = recorder
        self._names: dict[str, str] = {}
        """The name on each remote agent's card, by its endpoint."""

    def install(self) -> None:
        """CrewAI imports these modules only when the project has an agent that uses A2A."""
        when_imported("crewai.a2a.utils.delegation", self._intercept_senders)
        when_imported("crewai.a2a.wrapper", self._intercept_wrapper)

    def _intercept_senders(self, module: Any) -> None:
        with self._recorder.reporting_faults():
            require_attributes(module, _SENDERS[0])
            for name in vars(module).keys() & _SENDERS:
                intercept(self._recorder, module, name, self._send)

    def _intercept_wrapper(self, module: Any) -> None:
        self._intercept_senders(module)
        for name in vars(module).keys() & _CARD_FETCHERS:
            intercept(self._recorder, module, name, self._fetch_cards)
        if hasattr(module, "_parse_agent_response"):
            intercept(self._recorder, module, "_parse_agent_response", self._read_reply)

    def _fetch_cards(self, call: InterceptedCall) -> OnEnd:
        """Declare the remote agents, so that checks can name one that is never called."""

        def end(result: Any, error: BaseException | None) -> None:
            cards = {} if error else result[0]
            for endpoint in (config.endpoint for config in call.get(0, "a2a_agents")):
                self._declare(endpoint, getattr(cards.get(endpoint), "name", None))

        return end

    def _declare(self, endpoint: str, name: str | None) -> str:
        if name:
            self._names[endpoint] = name
        name = self._names.get(endpoint, endpoint)
        self._recorder.declare("agent", name, endpoint)
        return name

    def _read_reply(self, _: InterceptedCall) -> OnEnd:
        """Record a delegation that CrewAI could not parse, and so takes for the final answer."""

        def end(parsed: Any, error: BaseException | None) -> None:
            reply = parse_arguments(parsed)
            if isinstance(reply, dict) and reply.get("is_a2a") is True:
                asked = reply.get("a2a_ids") or [""]
                endpoint = str(asked[0] if isinstance(asked, list) else asked)
                span = self._open_handoff(self._names.get(endpoint, endpoint), reply.get("message"))
                self._recorder.close(span, "rejected", error="malformed request for a delegation")

        return end

    def _open_handoff(self, receiver: str, text: Any, sender: str | None = None) -> OpenSpan:
        return self._recorder.open(
            "handoff",
            self,
            name=receiver,
            agent=sender or self._last_agent(),
            input=text,
            offered=list(self._names.values()),
        )

    def _last_agent(self) -> str | None:
        """Return the agent at work. Its span closes before CrewAI acts on its reply."""
        here = self._recorder.current
        ended = (
            s for s in reversed(self._recorder.spans) if s.kind == "agent" and s.parent is here
        )
        agent = next(ended, None) or self._recorder.nearest("agent")
        return agent.name if agent else None

    def _send(self, call: InterceptedCall) -> OnEnd | None:
        recorder = self._recorder
        if (here := recorder.current) and here.key is self:  # One sender calls the other.
            return None
        endpoint = call.get(0, "endpoint")
        parts = call.get(4, "context"), call.get(3, "task_description")
        text = "\n\n".join(str(part) for part in parts if part)
        sender = getattr(call.kwargs.get("from_agent"), "role", "").strip()
        handoff = self._open_handoff(self._declare(endpoint, None), text, sender)

        def end(result: Any, error: BaseException | None) -> None:
            result = result or {}
            name = self._declare(endpoint, result.get("a2a_agent_name"))
            state = getattr(result.get("status"), "value", "")
            status, why = status_and_error(error)
            if not error and state not in _ANSWERED:
                status, why = "failed", result.get("error") or f"its task ended as {state}"
            reply = result.get("result") or (result.get("error") if status == "ok" else None)
            # CrewAI reports a failed task and a failed connection alike, so neither counts.
            delivered = status == "ok"
            if delivered:
                start = handoff.fields["start"]
                with recorder.at(handoff):
                    agent = recorder.open("agent", name=name, agent=name, input=text, start=start)
                    self._report_blind_spot(name)
                    recorder.close(agent, status, output=reply, error=why)
            recorder.close(handoff, status, name=name, runs=int(delivered), output=reply, error=why)

        return end

    def _report_blind_spot(self, name: str) -> None:
        self._recorder.blind_spot(
            "remote_agent",
            f"{name} is a remote agent, so its own tool and model calls were not seen.",
            hides=("tools", "prompts"),
            only=("agent", name),
        )
