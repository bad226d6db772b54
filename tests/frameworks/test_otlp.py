"""Exports, read back with OTLP's own protobuf classes."""

import contextlib
import http.server
import json
import threading

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import Status

from evaluator.report.model import CaseReport, Report, TrialRecord
from evaluator.report.otlp import export, trace_id
from evaluator.report.store import ReportStore
from evaluator.secrets import Redactor
from evaluator.trace import Span, Trace, Usage

SECRET = "a-secret-of-the-crew-0123"
ASKS = {
    "role": "assistant",
    "content": "",
    "tool_calls": [{"id": "c", "name": "pay", "arguments": {}}],
}
SPANS = (
    Span(id=1, kind="agent", name="Triage", agent="Triage", status="ok", end=2),
    Span(id=2, kind="handoff", name="Billing", parent=1, agent="Triage", status="ok", end=2),
    Span(id=3, kind="agent", name="Billing", parent=2, agent="Billing", status="unfinished"),
    Span(
        id=4,
        kind="model",
        name="gpt-4o-mini",
        provider="azure",
        parent=3,
        status="ok",
        start=0.5,
        end=1.25,
        input=[{"role": "user", "content": SECRET}],
        output=ASKS,
        usage=Usage(calls=1, input_tokens=120, output_tokens=7),
    ),
    Span(
        id=5, kind="tool", name="pay", parent=3, status="failed", input={"to": 1}, error="No funds"
    ),
)


@pytest.fixture
def report(tmp_path):
    store = ReportStore(tmp_path, Redactor([SECRET]))
    store.begin()
    traces = [Trace(case="refund", trial=number, seconds=2, spans=SPANS) for number in (1, 2)]
    records = [
        TrialRecord(number=t.trial, outcome="pass", trace=store.write_trace(0, t), seconds=2)
        for t in traces
    ]
    case = CaseReport(name="refund", verdict="pass", records=records)
    return Report(
        tier="smoke", verdict="pass", started_at="2026-01-01T00:00:00+00:00", cases=[case]
    )


@contextlib.contextmanager
def collector(status):
    received = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["content-length"]))
            received.append((self.path, self.headers["x-key"], body))
            self.send_response(status)
            self.send_header("content-length", "0")
            self.end_headers()

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", received
        finally:
            server.shutdown()


def assert_intact(body, report):
    assert SECRET.encode() not in body
    request = ExportTraceServiceRequest.FromString(body)
    spans = [
        s for each in request.resource_spans for scope in each.scope_spans for s in scope.spans
    ]
    ids = [trace_id(report.started_at, record) for record in report.cases[0].records]
    assert ids[0] != ids[1]
    assert [span.trace_id.hex() for span in spans] == [ids[0]] * 6 + [ids[1]] * 6
    names = {span.span_id: span.name for span in spans}
    assert [(span.name, names.get(span.parent_span_id)) for span in spans[:6]] == [
        ("trial refund", None),
        ("invoke_agent Triage", "trial refund"),
        ("handoff Billing", "invoke_agent Triage"),
        ("invoke_agent Billing", "handoff Billing"),
        ("chat gpt-4o-mini", "invoke_agent Billing"),
        ("execute_tool pay", "invoke_agent Billing"),
    ]
    model, tool = ({a.key: a.value for a in span.attributes} for span in spans[4:6])
    tokens = [model[f"gen_ai.usage.{side}_tokens"].int_value for side in ("input", "output")]
    assert tokens == [120, 7]
    providers = [
        next(a.value.string_value for a in span.attributes if a.key == "gen_ai.provider.name")
        for span in (spans[1], spans[3], spans[4])
    ]
    assert providers == ["unknown", "azure.ai.openai", "azure.ai.openai"]
    [reply] = json.loads(model["gen_ai.output.messages"].string_value)
    assert reply["parts"] == [{"type": "tool_call", "id": "c", "name": "pay", "arguments": {}}]
    assert spans[4].end_time_unix_nano - spans[4].start_time_unix_nano == 750_000_000
    assert tool["gen_ai.tool.call.arguments"].string_value == '{"to": 1}'
    errors = [
        (s.name, s.status.message) for s in spans if s.status.code == Status.STATUS_CODE_ERROR
    ]
    assert errors == [("execute_tool pay", "No funds")] * 2


def test_a_file_keeps_parents_tokens_and_errors(report, tmp_path):
    assert export(report, tmp_path, str(tmp_path / "new" / "traces.pb"), {}) is None
    assert_intact((tmp_path / "new" / "traces.pb").read_bytes(), report)


def test_an_endpoint_gets_the_same_with_the_user_s_headers(report, tmp_path):
    with collector(200) as (url, received):
        assert export(report, tmp_path, url, {"OTEL_EXPORTER_OTLP_HEADERS": "x-key=k"}) is None
    [(path, key, body)] = received
    assert (path, key) == ("/v1/traces", "k")
    assert_intact(body, report)


def test_json_has_a_line_for_each_trial_with_ids_in_hex(report, tmp_path):
    assert export(report, tmp_path, str(tmp_path / "traces.jsonl"), {}) is None
    _, line = (tmp_path / "traces.jsonl").read_text().splitlines()
    last = json.loads(line)["resourceSpans"][0]["scopeSpans"][0]["spans"][-1]
    assert last["traceId"] == trace_id(report.started_at, report.cases[0].records[1])
    assert (last["parentSpanId"], last["status"]["code"]) == ("0000000000000003", 2)


def test_a_failure_is_a_warning_that_names_its_cause_and_no_secret(report, tmp_path):
    with collector(401) as (url, _):
        refused = export(report, tmp_path, f"{url}/in?token=hush-hush", {})
        assert "starts with http://" in export(report, tmp_path, url.replace("http", "grpc"), {})
    assert "401" in refused
    assert "hush" not in refused
    assert "Is a directory" in export(report, tmp_path, str(tmp_path), {})
    assert "json is missing from" in export(report, tmp_path / "traces", str(tmp_path / "x"), {})


def test_a_header_s_token_is_masked_in_a_warning(report, tmp_path):
    environ = {"OTEL_EXPORTER_OTLP_HEADERS": "authorization=Bearer%20hush-hush"}
    with collector(401) as (url, _):
        refused = export(report, tmp_path, f"{url}/hush-hush", environ)
    assert "401" in refused
    assert "hush" not in refused


def test_an_address_with_no_scheme_is_not_taken_for_a_file(report, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "Start an address with http://" in export(report, tmp_path, "localhost:4318", {})
    assert not (tmp_path / "localhost:4318").exists()


ASKS_AND_EMBEDS = """
from openai import OpenAI

def answer():
    client = OpenAI()
    client.embeddings.create(model="text-embedding-3-small", input="Hello")
    asked = [{"role": "user", "content": "Hello"}]
    reply = client.chat.completions.create(model="gpt-4o-mini", messages=asked)
    return reply.choices[0].message.content
"""


def test_a_real_trials_embeddings_are_an_operation_of_their_own(lab):
    lab.write({"main.py": ASKS_AND_EMBEDS})
    ran = lab.check({"output": {"matches": r"\S"}}, suite={"crew": "main.py:answer"})
    assert export(ran.report, ran.out, str(lab.folder / "traces.pb"), {}) is None
    request = ExportTraceServiceRequest.FromString((lab.folder / "traces.pb").read_bytes())
    calls = [
        (span.name, seen["gen_ai.operation.name"], seen["gen_ai.provider.name"])
        for span in request.resource_spans[0].scope_spans[0].spans
        if "gen_ai.request.model"
        in (seen := {a.key: a.value.string_value for a in span.attributes})
    ]
    assert calls == [
        ("embeddings scripted", "embeddings", "openai"),
        ("chat scripted", "chat", "openai"),
    ]
