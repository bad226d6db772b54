"""Traces CrewAI's model calls, with the tokens that CrewAI counts for them."""

from __future__ import annotations

import contextlib
import functools
import pkgutil
from collections.abc import Callable, Mapping
from typing import Any

from ...handoffs import status_and_error
from ...interception import InterceptedCall, OnEnd, for_each_subclass, intercept
from ...jsonable import to_jsonable
from ...recorder import OpenSpan, SpanRecorder
from . import legacy
from .calls import ToolCallListener

_FORCED_ANSWER = "MUST give your absolute best final answer"
_INPUT = ("prompt_tokens", "input_tokens", "inputTokens", "prompt_token_count")
_OUTPUT = ("completion_tokens", "output_tokens", "outputTokens", "candidates_token_count")


class ModelCallListener:
    """Turns CrewAI's model call events into spans."""

    def __init__(self, recorder: SpanRecorder, calls: ToolCallListener) -> None:
        self._recorder, self._calls = recorder, calls
        self._tokens = _TokenCountInterceptor(recorder)
        self._unannounced: set[OpenSpan] = set()
        """Calls to a user's own model class, for which CrewAI has sent no event so far."""

    def install(self) -> None:
        self._tokens.install()
        for_each_subclass(legacy.base_model_class(), self._intercept_own_class)

    def on_llm_call_started(self, llm: Any, event: Any) -> None:
        self._tokens.watch(llm)
        model = getattr(event, "model", None) or getattr(llm, "model", "")
        if (span := self._model_call()) and span in self._unannounced:
            # The user's class sends events itself, or passes the call on to one of CrewAI's.
            self._unannounced.remove(span)
            self._recorder.update(span, name=model, input=_messages(event.messages))
            return
        # A call that is still open is being retried, for example after a refused parameter.
        self._recorder.close(span, "failed")
        self._open(model, event.messages)

    def on_llm_call_completed(self, _: Any, event: Any) -> None:
        if span := self._model_call():
            native = getattr(event.call_type, "value", "") != "llm_call"
            self._close(span, event.response, getattr(event, "usage", None), native=native)

    def _open(self, model: str, given: Any) -> OpenSpan:
        self._calls.settle_abandoned()
        messages = _messages(given)
        span = self._recorder.open("model", name=model, input=messages)
        agent = self._recorder.nearest("agent")
        if agent and span.parent is agent and _FORCED_ANSWER in str(messages[-1:]):
            note = f"{agent.name} reached max_iter and was forced to give a final answer."
            self._recorder.update(agent, notes=[note])
        return span

    def _close(self, span: OpenSpan, response: Any, counts: Any, *, native: bool) -> None:
        reply = to_jsonable(response)
        usage = _read_usage(counts or span.fields.get("usage"))
        self._recorder.close(span, output=reply, usage=usage)
        if span.parent and span.parent.kind == "agent":
            reads_text = "Action Input:" in str(span.fields["input"][:2])
            self._calls.expect(span.parent, reply, native=native, reads_text=reads_text)

    def _intercept_own_class(self, kind: type) -> None:
        """Trace a model class that is not CrewAI's, since such a class need send no events."""
        for name in ("call", "acall"):
            module = getattr(getattr(kind, name, None), "__module__", "crewai")
            if module.partition(".")[0] != "crewai":
                intercept(self._recorder, kind, name, self._own_call)

    def _own_call(self, call: InterceptedCall) -> OnEnd | None:
        if self._model_call():  # One of the user's classes is calling another.
            return None
        llm = call.args[0]
        self._tokens.watch(llm)
        span = self._open(
            getattr(llm, "model", None) or type(llm).__name__, call.get(1, "messages")
        )
        self._unannounced.add(span)

        def end(reply: Any, error: BaseException | None) -> None:
            self._unannounced.discard(span)
            if error:
                status, why = status_and_error(error)
                self._recorder.close(span, status, error=why)
            elif span.is_open:
                self._close(span, reply, None, native=isinstance(reply, list))

        return end

    def on_llm_call_failed(self, _: Any, event: Any) -> None:
        self._recorder.close(self._model_call(), "failed", error=event.error)

    def _model_call(self) -> OpenSpan | None:
        """Return the open model call, if any. CrewAI announces each failure twice."""
        current = self._recorder.current
        return current if current and current.kind == "model" else None


def _messages(messages: Any) -> list[dict[str, Any]]:
    if isinstance(messages, str):
        return [{"role": "user", "content": messages}]
    return [
        dict(message) for message in to_jsonable(messages or []) if isinstance(message, Mapping)
    ]


def _read_usage(counts: Any) -> dict[str, int]:
    """Read CrewAI's token counts, which are used only for a call that bypassed the gateway."""
    fields = to_jsonable(counts)

    def first(names: tuple[str, ...]) -> int:
        found = (fields.get(name) for name in names if isinstance(fields, dict))
        return next((number for number in found if number and isinstance(number, int)), 0)

    return {"calls": 1, "input_tokens": first(_INPUT), "output_tokens": first(_OUTPUT)}


class _TokenCountInterceptor:
    """Reads each call's token counts in 1.9 and earlier, whose events do not include them.

    The counts pass through `TokenCalcHandler.log_success_event` with LiteLLM, and from 1.0 through
    the private `_track_token_usage_internal` with CrewAI's own clients:
    https://github.com/crewAIInc/crewAI/blob/1.9.3/lib/crewai/src/crewai/llms/base_llm.py
    """

    def __init__(self, recorder: SpanRecorder) -> None:
        self._recorder = recorder
        self._wrapped: set[type] = set()

    def install(self) -> None:
        with contextlib.suppress(ImportError, AttributeError):
            kind = pkgutil.resolve_name("crewai.utilities.token_counter_callback:TokenCalcHandler")
            self._wrap(kind, "log_success_event", _litellm_counts)

    def watch(self, llm: Any) -> None:
        """Wrap this model's class, which is imported on first use and may override the method."""
        self._wrap(type(llm), "_track_token_usage_internal", _native_counts)

    def _wrap(self, kind: type, name: str, counts: Callable[..., Any]) -> None:
        if kind in self._wrapped or not (method := getattr(kind, name, None)):
            return
        self._wrapped.add(kind)

        @functools.wraps(method)
        def counting(instance: Any, /, *args: Any, **kwargs: Any) -> Any:
            span = self._recorder.current
            if span and span.kind == "model" and (found := counts(*args, **kwargs)):
                self._recorder.update(span, usage=_read_usage(found))
            return method(instance, *args, **kwargs)

        setattr(kind, name, counting)


def _native_counts(*args: Any, **kwargs: Any) -> Any:
    return next(iter((*args, *kwargs.values())), None)


def _litellm_counts(*_: Any, response_obj: Any = None, **__: Any) -> Any:
    return response_obj.get("usage") if isinstance(response_obj, dict) else None
