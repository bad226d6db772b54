import dataclasses
import re

from evaluator.trace import Span, Trace
from tools.interface import REPOSITORY, names

REPORT, TRACES = (REPOSITORY / "docs/results.md").read_text().split("\n## Traces\n")


def test_the_manual_names_every_field_and_value_of_a_report():
    paths = (name for name in names() if name.startswith("report "))
    words = {re.split(r"\.| = ", path)[-1] for path in paths}
    of_a_span = {path.split(" = ")[1] for path in names() if "steps.status = " in path}
    assert "cases" in words
    assert sorted(word for word in words - of_a_span if f"`{word}`" not in REPORT) == []


def test_the_manual_names_every_field_of_a_trace():
    words = {field.name for record in (Trace, Span) for field in dataclasses.fields(record)}
    assert sorted(word for word in words - {"format"} if f"`{word}`" not in TRACES) == []
