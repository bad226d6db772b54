"""Reads the files that tracing tools export, into spans that have one shape for every tool."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

from evaluator.errors import BadUsage
from evaluator.text import decode

LARGEST_EXPORT = 200 * 2**20

_FORMATS = "OTLP JSON, a Langfuse trace with its observations, or LangSmith runs"
_LANGFUSE_KINDS = {"GENERATION": "llm", "TOOL": "tool"}


@dataclass(frozen=True, kw_only=True)
class ExportedSpan:
    """One span of an export, before any convention has been applied to its attributes."""

    trace: str | None
    id: str | None
    parent: str | None
    name: str
    start: float
    end: float = 0.0
    """When it ended, or 0 if the export does not say."""
    kind: str = ""
    """`llm` or `tool`, where the format itself says so."""
    input: Any = None
    output: Any = None
    error: str | None = None
    attributes: Mapping[str, Any] = field(default_factory=dict)


def read_exports(paths: Iterable[Path]) -> dict[str, list[ExportedSpan]]:
    """Return the spans of each trace by its id, in the order that they started.

    A trace may be spread over several files. A file whose spans have no trace id is one trace.
    """
    files = list(dict.fromkeys(paths))
    for path in files:
        _refuse_oversized(path)
    traces: dict[str, dict[object, ExportedSpan]] = defaultdict(dict)
    for path in files:
        spans, digest = _read(path)
        for place, span in enumerate(spans):
            traces[span.trace or f"with no id ({digest})"][span.id or place] = span
    return {key: sorted(spans.values(), key=lambda s: s.start) for key, spans in traces.items()}


def parsed(value: Any) -> Any:
    """Return the mapping or list that a text holds as JSON, or else the value as it is."""
    if isinstance(value, str) and value.lstrip()[:1] in ("{", "["):
        try:
            return json.loads(value)
        except (ValueError, RecursionError):
            return value
    return value


def _refuse_oversized(path: Path) -> None:
    if path.is_file() and path.stat().st_size > LARGEST_EXPORT:
        raise BadUsage(
            f"{path} is over the limit of {LARGEST_EXPORT >> 20} MB. Export a shorter period."
        )


def _read(path: Path) -> tuple[list[ExportedSpan], str]:
    try:
        data = path.read_bytes()
        # Each line's JSON is dropped once its spans are read, since it is several times their size.
        spans = [span for each in _documents(decode(data)) for span in _spans_in(each, path)]
    except OSError as error:
        raise BadUsage(f"Cannot read {path}: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise BadUsage(f"{path} is not JSON or JSON Lines: {error}. Export {_FORMATS}.") from None
    if not spans:
        raise BadUsage(f"{path} holds no span. Export {_FORMATS}.")
    return spans, hashlib.sha256(data).hexdigest()[:8]


def _spans_in(document: Any, path: Path) -> list[ExportedSpan]:
    try:
        return list(_spans(document))
    except (LookupError, TypeError, AttributeError, ValueError, OverflowError, RecursionError):
        raise BadUsage(f"{path} holds a record that is not {_FORMATS}. Export it again.") from None


def _documents(text: str) -> Iterator[Any]:
    """Yield each JSON value in the text, which covers both JSON and JSON Lines."""
    decoder, position = json.JSONDecoder(), 0
    while position < len(text):
        if text[position].isspace():
            position += 1
        else:
            document, position = decoder.raw_decode(text, position)
            yield document


def _spans(record: Any) -> Iterator[ExportedSpan]:
    match record:
        case list():
            for item in record:
                yield from _spans(item)
        case {"resourceSpans": resources}:
            scopes = (scope for each in resources for scope in each.get("scopeSpans", ()))
            yield from (_otlp(span) for scope in scopes for span in scope.get("spans", ()))
        case {"startTimeUnixNano": _}:
            yield _otlp(record)
        case {"observations": observations} | {"trace": {"observations": observations}}:
            trace = record.get("trace", record)
            yield from (_langfuse(each, trace) for each in observations)
        case {"traceId": _, "startTime": _, "type": _}:
            yield _langfuse(record, {})
        case {"run_type": _}:
            yield from _langsmith(record)
        case {"runs": list(items)} | {"data": list(items)}:
            yield from _spans(items)
        case _:
            raise ValueError


def _otlp(span: Mapping[str, Any]) -> ExportedSpan:
    given, status = span.get("attributes") or {}, span.get("status") or {}
    attributes = given if isinstance(given, dict) else _otlp_mapping(given)
    failed = status.get("code") in (2, "STATUS_CODE_ERROR")
    return ExportedSpan(
        trace=_id(span.get("traceId")),
        id=_id(span.get("spanId")),
        parent=_id(span.get("parentSpanId")),
        name=str(span.get("name", "")),
        start=int(span["startTimeUnixNano"]) / 1e9,
        end=int(span.get("endTimeUnixNano") or 0) / 1e9,
        error=str(status.get("message") or "It failed.") if failed else None,
        attributes=attributes,
    )


def _otlp_mapping(pairs: Iterable[Mapping[str, Any]]) -> dict[str, Any]:
    return {str(pair["key"]): _otlp_value(pair.get("value")) for pair in pairs}


def _otlp_value(value: Any) -> Any:
    match value:
        case {"arrayValue": array}:
            return [_otlp_value(item) for item in array.get("values", ())]
        case {"kvlistValue": mapping}:
            return _otlp_mapping(mapping.get("values", ()))
        case {"intValue": number}:
            return int(number)
    return next(iter((value or {}).values()), None)


def _end_time(written: str | None) -> float:
    return datetime.fromisoformat(written).timestamp() if written else 0.0


def _langfuse(observation: Mapping[str, Any], trace: Mapping[str, Any]) -> ExportedSpan:
    metadata = parsed(observation.get("metadata"))
    attributes = metadata.get("attributes") if isinstance(metadata, dict) else None
    failed = observation.get("level") == "ERROR"
    return ExportedSpan(
        trace=_id(observation.get("traceId") or trace.get("id")),
        id=_id(observation["id"]),
        parent=_id(observation.get("parentObservationId")),
        name=str(observation.get("name") or ""),
        start=datetime.fromisoformat(observation["startTime"]).timestamp(),
        end=_end_time(observation.get("endTime")),
        kind=_LANGFUSE_KINDS.get(observation["type"], ""),
        input=_langfuse_input(observation, trace),
        output=observation.get("output"),
        error=str(observation.get("statusMessage") or "It failed.") if failed else None,
        attributes=dict(parsed(attributes) or {}),
    )


def _langfuse_input(observation: Mapping[str, Any], trace: Mapping[str, Any]) -> Any:
    """Return an observation's input. The outermost one may have left it to its trace."""
    if observation.get("input") is not None or observation.get("parentObservationId"):
        return observation.get("input")
    given = trace.get("input")
    is_encoded_twice = isinstance(given, str) and given.startswith('"') and given.endswith('"')
    try:
        return json.loads(str(given)) if is_encoded_twice else given
    except ValueError:
        return given


def _langsmith(run: Mapping[str, Any], outer: ExportedSpan | None = None) -> Iterator[ExportedSpan]:
    """Yield a run and those nested in it, which need not repeat their trace or their parent."""
    outputs, children = run.get("outputs"), run.get("child_runs") or ()
    # LangSmith gives a trace the id of its outermost run.
    own_trace = run["id"] if children and not run.get("parent_run_id") else None
    is_wrapped = isinstance(outputs, dict) and outputs.keys() == {"output"}
    span = ExportedSpan(
        trace=outer.trace if outer else _id(run.get("trace_id") or own_trace),
        id=_id(run["id"]),
        parent=outer.id if outer else _id(run.get("parent_run_id")),
        name=str(run.get("name") or ""),
        start=datetime.fromisoformat(run["start_time"]).timestamp(),
        end=_end_time(run.get("end_time")),
        kind=run["run_type"] if run["run_type"] in ("llm", "tool") else "",
        input=run.get("inputs"),
        output=run["outputs"]["output"] if is_wrapped else outputs,
        error=str(run["error"]) if run.get("error") else None,
    )
    yield span
    for child in children:
        yield from _langsmith(child, span)


def _id(value: object) -> str | None:
    return str(value) if value else None
