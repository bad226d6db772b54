import pytest
from click.testing import CliRunner

from evaluator.cli.show import show
from evaluator.errors import BadUsage
from evaluator.report.model import TrialRecord
from evaluator.report.store import ReportStore
from evaluator.secrets import Redactor
from tests.support.reports import case, report
from tests.support.traces import span, trace

LONG_NAME = "a question that goes on " * 20


@pytest.fixture
def shown(tmp_path):
    store = ReportStore(tmp_path, Redactor())
    store.begin()

    def with_trace(name, file):
        return case(name, records=[TrialRecord(number=1, outcome="pass", trace=file, seconds=1)])

    file = store.write_trace(0, trace(span("agent", "Triage")))
    skipped = case("at night", verdict="skipped", trials=0, reason="It is for another tier.")
    store.write_report(report(with_trace(LONG_NAME, file), with_trace("astray", "../a"), skipped))
    return lambda *arguments: (
        CliRunner().invoke(show, [*arguments, "--out", tmp_path], catch_exceptions=False).output
    )


def test_a_case_is_found_by_a_name_too_long_for_a_file(shown):
    assert "agent Triage" in shown(LONG_NAME)


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["at night"], "There is no trial to show. It is for another tier."),
        (["--trial", "2"], "There is no trial 2. Leave out --trial"),
        (["astray"], "outside the report's folder"),
        (["other"], 'No case matches "other"'),
    ],
)
def test_a_trial_that_cannot_be_shown_says_why(shown, arguments, said):
    with pytest.raises(BadUsage, match=said):
        shown(*arguments)
