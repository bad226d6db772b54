"""The example under the real instrumentors. Run it with `make real-instrumentors`."""

import os
import subprocess

import pytest
import yaml
from click.testing import CliRunner

from evaluator.cli import crewgate
from tests.support.example import (
    SCRIPT,
    assert_imported_cases_tell_healthy_from_broken,
    copy_example,
)
from tests.support.lab import NO_METADATA_LOOKUP
from tests.support.model import serve_script
from tools.environments import environment

# With no dependencies, so that they run on the tests' own CrewAI and OpenTelemetry.
PACKAGES = (
    "--no-deps",
    "openinference-instrumentation-crewai==1.1.21",
    "openinference-instrumentation-openai==0.1.81",
    "openinference-instrumentation",
    "openinference-semantic-conventions",
    "opentelemetry-instrumentation-crewai==0.62.4",
    "opentelemetry-instrumentation-openai==0.62.4",
    "opentelemetry-semantic-conventions-ai",
    "opentelemetry-instrumentation==0.67b2",
    "wrapt",
)
RECORD = """
import importlib, sys
from pathlib import Path
from google.protobuf.json_format import MessageToJson
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

provider, spans = TracerProvider(), InMemorySpanExporter()
provider.add_span_processor(SimpleSpanProcessor(spans))
for library in ("CrewAI", "OpenAI"):
    module = importlib.import_module(f"{sys.argv[1]}.instrumentation.{library.lower()}")
    getattr(module, f"{library}Instrumentor")().instrument(tracer_provider=provider)

from support_crew.crew import SupportCrew

SupportCrew().crew().kickoff({"customer_message": "Is order A1092 still pending cancellation?"})
Path("export.json").write_text(MessageToJson(encode_spans(spans.get_finished_spans())))
"""
NO_TELEMETRY = {"CREWAI_DISABLE_TELEMETRY": "true", "CREWAI_TRACING_ENABLED": "false"}


@pytest.mark.parametrize(
    "family", ["openinference", "opentelemetry"], ids=["OpenInference", "OpenLLMetry"]
)
def test_a_new_trace_gives_a_case_that_tells_healthy_from_broken(lab, family, tmp_path_factory):
    copy_example(lab.folder)
    [packages] = environment(*PACKAGES).parents[1].glob("lib/*/site-packages")
    scratch = tmp_path_factory.mktemp("production")
    with serve_script(SCRIPT) as model:
        environ = {
            "HOME": str(scratch),
            "PYTHONPATH": os.pathsep.join(map(str, (packages, lab.folder / "src"))),
            "OPENAI_BASE_URL": model.url,
            "OPENAI_API_KEY": "a-test-key",
            **NO_TELEMETRY,
            **NO_METADATA_LOOKUP,
        }
        command = [lab.python, "-B", "-c", RECORD, family]
        subprocess.run(command, cwd=scratch, env=environ, stdin=subprocess.DEVNULL, check=True)

    words = ["import", str(scratch / "export.json"), "-c", str(lab.folder / "crewgate.yaml")]
    assert CliRunner().invoke(crewgate, words).exit_code == 0
    cases = yaml.safe_load((lab.folder / "crewgate.yaml").read_text())["cases"]
    assert_imported_cases_tell_healthy_from_broken(lab, [cases[-1]], imported=1)
