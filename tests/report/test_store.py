import json
from pathlib import Path

import pytest

from evaluator.errors import CannotEvaluate
from evaluator.files import write_atomically
from evaluator.report.reading import read_report
from evaluator.report.store import ReportStore
from evaluator.secrets import Redactor
from tests.support.reports import case, report


def test_a_stored_report_is_exactly_what_its_model_dumps(tmp_path):
    sample = read_report(next((Path(__file__).parents[1] / "released").rglob("report.json")))
    ReportStore(tmp_path, Redactor()).write_report(sample)
    assert json.loads((tmp_path / "report.json").read_text()) == sample.model_dump(mode="json")


def test_redaction_copies_only_the_records_that_hold_a_secret(tmp_path):
    clean, leaky = case(name="clean"), case(name="leaky", notes=["it said hunter2-hunter2"])
    written = ReportStore(tmp_path, Redactor(["hunter2-hunter2"])).write_report(
        report(clean, leaky)
    )
    assert written.cases[1].notes == ["it said [redacted]"]
    assert written == read_report(tmp_path)
    assert ReportStore(tmp_path, Redactor(["hunter2-hunter2"])).write_report(written) is written


def test_a_write_that_fails_half_way_leaves_the_old_file_and_nothing_else(tmp_path):
    def pieces():
        yield "half"
        raise OSError(28, "No space left on device")

    write_atomically(tmp_path / "file", "old")
    with pytest.raises(CannotEvaluate, match="No space left"):
        write_atomically(tmp_path / "file", pieces())
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"file": "old"}
