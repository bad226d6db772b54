"""Converts a trial to OpenTelemetry spans, following the conventions for generative AI."""

import json
from collections.abc import Mapping
from datetime import datetime
from typing import Any

from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.sdk.util.instrumentation import InstrumentationScope
from opentelemetry.trace import SpanContext, SpanKind, Status, StatusCode, TraceFlags

from evaluator.checks.request_spans import requests_in
from evaluator.report.model import Report, TrialRecord
from evaluator.trace import Span, Trace
from evaluator.trace.messages import mappings, read_messages, text_in

_OPERATIONS = {
    "model": "chat",
    "tool": "execute_tool",
    "agent": "invoke_agent",
    "crew": "invoke_workflow",
    "flow": "invoke_workflow",
    "retrieval": "retrieval",
}
_PROVIDER_NAMES = {
    "azure": "azure.ai.openai",
    "bedrock": "aws.bedrock",
    "gemini": "gcp.gemini",
    "vertex": "gcp.vertex_ai",
}
"""The providers that the conventions spell differently from crewgate."""
_ERRORS = ("failed", "rejected", "claimed")
_ROOT = 2**62  # No span of a trace has so high an id.


def spans_of(
    report: Report, record: TrialRecord, trace: Trace, trace_id: int, service: str
) -> list[ReadableSpan]:
    """Return a root span for the trial, then the trace's spans, timed from the run's start."""
    began = int(datetime.fromisoformat(report.started_at).timestamp() * 1e9)
    resource = Resource({"service.name": service})

    def context(number: int) -> SpanContext:
        return SpanContext(trace_id, number, False, TraceFlags(TraceFlags.SAMPLED))

    def convert(span: Span, name: str, attributes: Mapping[str, Any]) -> ReadableSpan:
        failed = span.status in _ERRORS
        end = max(span.start, trace.seconds if span.end is None else span.end)
        attributes = {**attributes, "error.type": span.status if failed else None}
        return ReadableSpan(
            name=name,
            context=context(span.id),
            parent=None if span.id == _ROOT else context(span.parent or _ROOT),
            resource=resource,
            attributes={key: value for key, value in attributes.items() if value is not None},
            kind=SpanKind.CLIENT if span.kind in ("model", "request") else SpanKind.INTERNAL,
            status=Status(StatusCode.ERROR, span.error) if failed else Status(),
            start_time=began + round(span.start * 1e9),
            end_time=began + round(end * 1e9),
            instrumentation_scope=InstrumentationScope("crewgate", report.crewgate),
        )

    problems = [check.message for check in record.checks if check.outcome != "pass"]
    status: Any = "ok" if record.outcome == "pass" else "failed"
    trial = Span(id=_ROOT, kind="turn", status=status, error="\n".join(problems))
    about = {
        "crewgate.case": trace.case,
        "crewgate.trial": trace.trial,
        "crewgate.outcome": record.outcome,
        "crewgate.tier": report.tier,
        "crewgate.framework": report.framework,
        "crewgate.input": _text(trace.inputs),
        "crewgate.output": trace.output,
        "vcs.ref.head.revision": report.commit,
    }
    inner = [convert(span, _name(span), _attributes(span, trace)) for span in trace.spans]
    return [convert(trial, f"trial {trace.case}", about), *inner]


def _name(span: Span) -> str:
    if span.kind == "request":
        return requests_in([span])[0][1].method or "connection"
    return f"{_operation(span) or span.kind} {span.name}".strip()


def _operation(span: Span) -> str | None:
    return "embeddings" if span.embeds else _OPERATIONS.get(span.kind)


def _provider(span: Span, trace: Trace) -> str | None:
    """Return the provider of a model call, or of an agent's first one. Both must name one."""
    if span.kind not in ("model", "agent"):
        return None
    calls = [span] if span.kind == "model" else trace.children(span)
    name = next((call.provider for call in calls if call.provider and call.kind == "model"), None)
    return _PROVIDER_NAMES.get(name, name) if name else "unknown"


def _attributes(span: Span, trace: Trace) -> dict[str, Any]:
    common = {
        "gen_ai.operation.name": _operation(span),
        "gen_ai.provider.name": _provider(span, trace),
        "gen_ai.agent.name": span.agent,
        "crewgate.kind": span.kind,
        "crewgate.status": span.status,
    }
    if span.kind == "tool":
        return common | {
            "gen_ai.tool.name": span.name,
            "gen_ai.tool.call.arguments": _text(span.input),
            "gen_ai.tool.call.result": _text(span.output),
        }
    if span.kind == "request":
        # https://opentelemetry.io/docs/specs/semconv/http/http-spans/#http-client-span
        [(_, request)] = requests_in([span])
        return common | {
            "http.request.method": request.method or None,
            "http.response.status_code": request.status,
            "server.address": request.host,
            "server.port": request.port,
            "url.full": request.url or None,
            "crewgate.input": _text(span.input),
        }
    if span.kind == "model":
        generated = None if span.embeds else span.usage
        return common | {
            "gen_ai.request.model": span.name,
            "gen_ai.usage.input_tokens": span.usage and span.usage.input_tokens,
            "gen_ai.usage.output_tokens": generated and generated.output_tokens,
            "gen_ai.input.messages": _text(
                [_message(m) for m in read_messages(span.input)] or None
            ),
            "gen_ai.output.messages": _text(_reply(span.output)),
            "crewgate.cost_usd": span.usage and span.usage.cost_usd,
        }
    return common | {
        "gen_ai.workflow.name": span.name if span.kind in ("crew", "flow") else None,
        "crewgate.handoff.to": span.name if span.kind == "handoff" else None,
        "crewgate.input": _text(span.input),
        "crewgate.output": _text(span.output),
    }


def _reply(output: Any) -> list[dict[str, Any]] | None:
    if output is None:
        return None
    whole = {"role": "assistant", "tool_calls": output} if isinstance(output, list) else output
    read = read_messages([whole]) or [{"role": "assistant", "content": _text(output)}]
    finish = "tool_call" if read[0].get("tool_calls") else "stop"
    return [_message(read[0]) | {"finish_reason": finish}]


def _message(message: Mapping[str, Any]) -> dict[str, Any]:
    text = text_in(message.get("content"))
    parts: list[dict[str, Any]] = [{"type": "text", "content": text}] if text else []
    if message.get("role") == "tool":
        parts = [{"type": "tool_call_response", "id": message["tool_call_id"], "response": text}]
    parts += [{"type": "tool_call", **call} for call in mappings(message.get("tool_calls"))]
    return {"role": message.get("role"), "parts": parts}


def _text(value: Any) -> str | None:
    if value is None or isinstance(value, str):
        return value
    return json.dumps(value, ensure_ascii=False)
