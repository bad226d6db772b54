"""Records the Agents SDK's runs, the agents that take turns in them, and their model calls.

The SDK runs each part of a turn in its own asyncio task, so the current span is always the run and
never an agent. The observer therefore remembers which agent is active in each run.
"""

from __future__ import annotations

import inspect
import pkgutil
from typing import Any

from ....trace.messages import Message, mappings, merge_reply, read_messages, system_message
from ...answer import output_text
from ...handoffs import HandoffReceiver
from ...interception import InterceptedCall, OnEnd, after_init, intercept, intercept_in_subclasses
from ...jsonable import to_jsonable
from ...recorder import OpenSpan
from ..base import Instrumentation
from .loader import sdk
from .tools import watch_offered_tool

_HOSTED = ("web_search", "file_search", "code_interpreter", "image_generation", "mcp")
_UNOBSERVED = ("shell", "local_shell", "apply_patch", "computer", "custom_tool")
_ARGUMENT_KEYS = ("action", "arguments", "queries", "operation", "input")


class AgentRunObserver:
    """Opens a span for each call of the SDK's `Runner`, each agent in it and each model call."""

    def __init__(self, instrumentation: Instrumentation) -> None:
        self._instrumentation = instrumentation
        self._recorder, self._tools = instrumentation.recorder, instrumentation.tools
        self._tracker, self._kickoffs = instrumentation.handoff_tracker, instrumentation.kickoffs
        self._active_agents: dict[OpenSpan | None, OpenSpan | None] = {}
        """For each run's span, the span of its active agent."""
        self._paused_runs: dict[tuple[OpenSpan | None, str], OpenSpan] = {}
        """The span of each paused run, by the span that started it and the call that it awaits."""
        self._as_tools: dict[str, HandoffReceiver] = {}
        self._histories: dict[str | None, list[Message]] = {}
        """What the provider adds to a request that names an earlier response or a conversation."""

    def install(self) -> None:
        recorder, runner = self._recorder, pkgutil.resolve_name("agents.run:AgentRunner")
        intercept(recorder, runner, "run", self._run)
        intercept(recorder, runner, "run_streamed", self._run_streamed)
        intercept(recorder, sdk.Agent, "get_system_prompt", self._turn)
        intercept_in_subclasses(recorder, sdk.Agent, ("get_system_prompt",), self._turn)
        intercept(recorder, sdk.Agent, "as_tool", self._as_tool)
        after_init(recorder, sdk.Agent, self._declare)
        asking = ("get_response", "stream_response")
        intercept_in_subclasses(recorder, sdk.Model, asking, self._model, _is_completed)

    def _declare(self, agent: Any) -> None:
        self._recorder.declare("agent", agent.name)
        self._tools.has_late_tools |= bool(agent.mcp_servers)
        for guardrail in (*agent.input_guardrails, *agent.output_guardrails):
            self._recorder.declare("guardrail", guardrail.get_name())
        for tool in agent.tools:
            self._offer(tool)

    def _offer(self, tool: Any) -> None:
        if tool.name not in self._as_tools:
            watch_offered_tool(self._instrumentation, tool)

    def _as_tool(self, call: InterceptedCall) -> OnEnd:
        receiver = HandoffReceiver(call.args[0].name, final=False)
        return lambda tool, error: error or self._as_tools.update({tool.name: receiver})

    def _run(self, call: InterceptedCall) -> OnEnd:
        kickoffs, caller = self._kickoffs, self._recorder.current
        first, outermost = call.get(1, "starting_agent"), not kickoffs.is_nested
        if outermost:
            with kickoffs.beginning():
                self._tools.refuse_stray_stubs()
                call.set(2, "input", kickoffs.message(call.get(2, "input")))
        given = call.get(2, "input")
        is_fresh = isinstance(given, str | list)  # Otherwise it is the state of a paused run.
        if is_fresh or not (run := self._resume(caller, given)):
            given = given if is_fresh else None
            run = self._tracker.begin("crew", first.name, given, called_as=first.name)
            self._active_agents[run] = None
            kickoffs.note_context(run, call.kwargs.get("context"))
        handled = _watch_error_handlers(call)

        def end(result: Any, error: BaseException | None) -> None:
            if not error and (approvals := getattr(result, "interruptions", None)):
                self._pause(caller, run, approvals)
            else:
                output = output_text(getattr(result, "final_output", None))
                self._finish(run, output, error or next(iter(handled), None))
            if outermost:
                kickoffs.last = (first, result)

        return end

    def _finish(self, run: OpenSpan, output: str | None, error: BaseException | None) -> None:
        if agent := self._active_agents.pop(run):
            # A tripwire stops the run on purpose, so the agent itself did not fail.
            tripped = "Tripwire" in type(error).__name__
            self._tracker.finish(agent, output, None if tripped else error)
        self._tracker.finish(run, output, error)

    def _pause(self, caller: OpenSpan | None, run: OpenSpan, approvals: Any) -> None:
        for approval in approvals:
            key = _approval_key(approval)
            self._recorder.paused(
                key, f"approval of {approval.agent.name}'s call to {approval.name}"
            )
            self._paused_runs[caller, key] = run
        self._tools.postpone_requests()
        for span in filter(None, (self._active_agents[run], run)):
            self._tracker.suspend(span)

    def _resume(self, caller: OpenSpan | None, state: Any) -> OpenSpan | None:
        """Reopen the spans of a paused run, unless it is resumed elsewhere, as in a later turn."""
        run = None
        for key in map(_approval_key, state.get_interruptions()):
            self._recorder.resumed(key)
            run = self._paused_runs.pop((caller, key), run)
        if not run or run not in self._active_agents:
            return None
        self._tracker.resume(run)
        if agent := self._active_agents[run]:
            with self._recorder.at(run):  # The run stays the current span.
                self._tracker.resume(agent)
        return run

    def _run_streamed(self, call: InterceptedCall) -> OnEnd:
        """Close a streamed run's span when its background task ends.

        In openai-agents 0.28 that task keeps its error in `_stored_exception`. `_run_impl_task` is
        the task's older name:
        https://github.com/openai/openai-agents-python/blob/main/src/agents/result.py
        """
        end = self._run(call)

        def started(result: Any, error: BaseException | None) -> None:
            def finished(task: Any) -> None:
                with self._recorder.reporting_faults():
                    raised = None if task.cancelled() else task.exception()
                    end(result, raised or getattr(result, "_stored_exception", None))

            if error:
                end(None, error)
            else:
                task = getattr(result, "run_loop_task", None) or result._run_impl_task
                task.add_done_callback(finished)

        return started

    def _turn(self, call: InterceptedCall) -> None:
        agent, run = call.args[0], self._recorder.current
        before = self._active_agents.get(run)
        if run not in self._active_agents or (before and before.name == agent.name):
            return
        if before:
            self._tracker.finish(before)
        fixed = [agent.instructions] if isinstance(agent.instructions, str) else []
        senders = [before] if before else []
        self._active_agents[run] = self._tracker.begin(
            "agent", agent.name, None, senders=senders, instructions=fixed
        )

    def _model(self, call: InterceptedCall) -> OnEnd | None:
        recorder = self._recorder
        # This model is wrapped by another, whose call is already recorded.
        if (here := recorder.current) and here.kind == "model":
            return None
        if agent := self._active_agents.get(here):
            recorder.enter(agent)
        tools, handoffs = call.get(4, "tools") or [], call.get(6, "handoffs") or []
        for tool in tools:
            self._offer(tool)
        receivers = {t.name: self._as_tools[t.name] for t in tools if t.name in self._as_tools}
        receivers |= {h.tool_name: HandoffReceiver(h.agent_name, final=True) for h in handoffs}
        conversation = call.kwargs.get("conversation_id")
        kept = self._histories.get(conversation or call.kwargs.get("previous_response_id"), [])
        history = [*kept, *read_messages(to_jsonable(call.get(2, "input")))]
        variables = (call.kwargs.get("prompt") or {}).get("variables") or {}  # Of a stored prompt.
        given = [call.get(1, "system_instructions"), *to_jsonable(variables).values()]
        messages = [*system_message(given), *history]
        model = str(getattr(call.args[0], "model", None) or "model")
        span = self._tracker.model_called(
            model, messages, [*{tool.name for tool in tools}.union(receivers)]
        )

        def end(result: Any, error: BaseException | None) -> None:
            response = getattr(result, "response", result)
            if error or not hasattr(response, "output"):
                return self._tracker.model_failed(
                    span, error or RuntimeError("the stream ended early")
                )
            items, usage = to_jsonable(response.output), response.usage
            tokens = (usage.input_tokens, usage.output_tokens) if usage else (0, 0)
            reply = merge_reply(read_messages(items))
            response_id = getattr(response, "response_id", None) or getattr(response, "id", None)
            for key in filter(None, (conversation, response_id)):
                self._histories[key] = [*history, reply]
            self._tracker.model_replied(span, reply, tokens, receivers)
            return self._other_calls(span, items)

        return end

    def _other_calls(self, model: OpenSpan, items: Any) -> None:
        """Record calls to tools that the provider ran itself, or whose bodies are not observed."""
        recorder = self._recorder
        for item in mappings(items):
            kind = str(item.get("type")).removesuffix("_call")
            name = item.get("name") or kind
            fields: dict[str, Any]
            if kind in _HOSTED:
                fields = {"status": "failed" if item.get("status") == "failed" else "ok", "runs": 1}
            elif kind in _UNOBSERVED:
                fields = {"status": "unfinished"}
                reason = f"Whether the {kind} tool ran, and what it returned, cannot be observed."
                recorder.blind_spot(
                    "unobserved_tool", reason, hides=("tools",), only=("tool", name)
                )
            else:
                continue
            recorder.add(
                "tool",
                within=model.parent,
                agent=model.fields["agent"],
                name=name,
                input=next(filter(None, map(item.get, _ARGUMENT_KEYS)), None),
                end=recorder.now(),
                **fields,
            )


def _watch_error_handlers(call: InterceptedCall) -> list[BaseException]:
    """Return a list that receives each error for which the run's `error_handlers` give an answer.

    The run then returns normally, but it has crashed as surely as if its caller had caught that.
    """
    handled: list[BaseException] = []

    def watch(handler: Any) -> Any:
        async def watched(given: Any) -> Any:
            answer = handler(given)
            answer = await answer if inspect.isawaitable(answer) else answer
            if answer is not None:
                handled.append(given.error)
            return answer

        return watched

    if handlers := call.kwargs.get("error_handlers"):
        call.kwargs["error_handlers"] = {
            kind: handler and watch(handler) for kind, handler in handlers.items()
        }
    return handled


def _approval_key(approval: Any) -> str:
    return f"approval {approval.call_id}"


def _is_completed(event: Any) -> bool:
    return getattr(event, "type", None) == "response.completed"
