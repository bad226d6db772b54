from click.testing import CliRunner

from evaluator.cli import crewgate
from evaluator.report.reading import read_report
from tests.support.nights import Crew, Repository


def test_a_run_that_could_not_be_compared_keeps_its_trials_and_is_no_pass(tmp_path, monkeypatch):
    def reviewed(*_):
        raise MemoryError

    Repository(tmp_path, monkeypatch)
    monkeypatch.setattr("evaluator.pipeline.run_live", Crew().evaluate)
    monkeypatch.setattr("evaluator.pipeline.reviewed", reviewed)

    assert CliRunner().invoke(crewgate, ["run", "--out", "out"]).exit_code == 3

    report = read_report(tmp_path / "out")
    assert [case.verdict for case in report.cases] == ["pass"] * 3
    assert report.verdict == "error"
    assert "compared with the baseline" in report.problem
