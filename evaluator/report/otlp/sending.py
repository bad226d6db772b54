"""Sends a run's stored traces to a file or an endpoint, as OTLP.

OpenTelemetry is slow to import and every run calls `trace_id`, so only an export imports it.
"""

import base64
import contextlib
import hashlib
import json
import logging
import logging.handlers
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from evaluator.errors import CannotEvaluate, CrewgateError
from evaluator.report.model import Report, TrialRecord
from evaluator.report.reading import read_trial_trace
from evaluator.secrets import Redactor
from evaluator.text import clip

_SECONDS = 10
_BATCH = 200
_HOST_AND_PORT = re.compile(r"[\w.-]+:\d+(/|$)")


def trace_id(started_at: str, record: TrialRecord) -> str:
    """Return a trial's OTLP trace id: 32 hex digits that are the same each time it is exported."""
    identity = json.dumps([started_at, record.trace, record.seconds])
    return hashlib.sha256(identity.encode()).hexdigest()[:32]


def export(
    report: Report, folder: Path, destination: str, environ: Mapping[str, str]
) -> str | None:
    """Export the traces in `folder`, which holds the report.

    A failed export must not change the verdict, so it returns a warning and raises nothing.
    """
    try:
        trials = _trials(report, folder, environ)
        if "://" in destination:
            _send(trials, destination, environ)
        elif _HOST_AND_PORT.match(destination):
            raise CannotEvaluate("Start an address with http:// or https://.")
        else:
            _write(trials, Path(destination))
    except (CrewgateError, OSError, ValueError) as error:
        # The address's query, and whatever the endpoint said, may hold a token.
        tokens = {name: value.rpartition(" ")[2] for name, value in _headers(environ).items()}
        redactor = Redactor.for_environment({**environ, **tokens}, given=tokens)
        said = getattr(error, "strerror", None) or str(error)
        cause = clip(redactor.text(said), 400).rstrip(".")
        where = redactor.text(destination.partition("?")[0])
        return f"The traces were not all exported to {where}: {cause}. The verdict is unchanged."
    return None


def _trials(report: Report, folder: Path, environ: Mapping[str, str]) -> Iterator[Sequence[Any]]:
    from evaluator.report.otlp.spans import spans_of

    for record in (record for case in report.cases for record in case.records):
        identity = record.trace_id or trace_id(report.started_at, record)
        service = environ.get("OTEL_SERVICE_NAME") or "crewgate"
        yield spans_of(report, record, read_trial_trace(record, folder), int(identity, 16), service)


def _write(trials: Iterable[Sequence[Any]], path: Path) -> None:
    """Write one trial at a time. Concatenated protobuf messages parse as a single message."""
    from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans

    path.parent.mkdir(parents=True, exist_ok=True)
    as_json = path.suffix in (".json", ".jsonl")
    with path.open("wb") as file:
        for request in map(encode_spans, trials):
            file.write(_json_line(request) if as_json else request.SerializeToString())


def _json_line(request: Any) -> bytes:
    """Encode a request as OTLP/JSON, which is protobuf's JSON with hex ids and numeric enums."""
    from google.protobuf.json_format import MessageToDict  # type: ignore[import-untyped]

    data = MessageToDict(request, use_integers_for_enums=True)
    scopes = (scope for resource in data["resourceSpans"] for scope in resource["scopeSpans"])
    for span in (span for scope in scopes for span in scope["spans"]):
        for key in {"traceId", "spanId", "parentSpanId"} & span.keys():
            span[key] = base64.b64decode(span[key]).hex()
    return json.dumps(data).encode() + b"\n"


def _send(trials: Iterable[Sequence[Any]], url: str, environ: Mapping[str, str]) -> None:
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.trace.export import SpanExportResult

    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise CannotEvaluate("Give an OTLP/HTTP address, which starts with http:// or https://.")
    endpoint = parts._replace(path=parts.path if parts.path.strip("/") else "/v1/traces").geturl()
    exporter = OTLPSpanExporter(endpoint=endpoint, headers=_headers(environ), timeout=_SECONDS)
    with _library_log() as log, contextlib.ExitStack() as stack:
        stack.callback(exporter.shutdown)
        for batch in _batches(trials):
            if exporter.export(batch) is not SpanExportResult.SUCCESS:
                said = log[0].getMessage() if log else "The endpoint refused them."
                raise CannotEvaluate(said.replace(parts.query, "…") if parts.query else said)


def _batches(trials: Iterable[Sequence[Any]]) -> Iterator[list[Any]]:
    batch: list[Any] = []
    for span in (span for trial in trials for span in trial):
        if len(batch) == _BATCH:
            yield batch
            batch = []
        batch.append(span)
    if batch:
        yield batch


def _headers(environ: Mapping[str, str]) -> dict[str, str]:
    from opentelemetry.util.re import parse_env_headers

    names = ("OTEL_EXPORTER_OTLP_TRACES_HEADERS", "OTEL_EXPORTER_OTLP_HEADERS")
    # The parser would log a malformed header, including the key in it.
    with _library_log():
        return dict(parse_env_headers(next(filter(None, map(environ.get, names)), ""), True))


@contextlib.contextmanager
def _library_log() -> Iterator[list[logging.LogRecord]]:
    """Capture OpenTelemetry's log, which is the only place where it says why an export failed."""
    logger, handler = logging.getLogger("opentelemetry"), logging.handlers.BufferingHandler(10_000)
    propagates, logger.propagate = logger.propagate, False
    logger.addHandler(handler)
    try:
        yield handler.buffer
    finally:
        logger.removeHandler(handler)
        logger.propagate = propagates
