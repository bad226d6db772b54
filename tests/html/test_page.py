import json
import re
import tracemalloc

import pytest
from click.testing import CliRunner

from evaluator.cli.report import report as command
from evaluator.errors import BadUsage
from evaluator.report.html import packing, render_html
from evaluator.report.html.charts import trend_charts
from evaluator.report.html.graph import CrewGraphBuilder
from evaluator.report.html.pairing import TimelineDigest
from evaluator.report.html.timeline import timeline_rows
from evaluator.report.model import DailyTotals
from tests.support.reports import case, failing_case, report
from tests.support.traces import span, trace


def crew(*steps, status="ok", **fields):
    return trace(span("crew", "", span("agent", "Triage", *steps, status=status)), **fields)


def trials_on_page(folder, *cases):
    page = "".join(render_html(report(*cases), folder))
    data = json.loads(re.search(r'type="application/json">(.*?)</script>', page)[1])
    trials = (trial for each in data["cases"] for trial in each["trials"])
    return [trial | data["pool"][trial["timeline"]] for trial in trials], data["pool"]


def handoff(text, *inside):
    return span("handoff", "Billing", span("agent", "Billing", *inside), input=text)


def look_up(order="A1", **fields):
    return span("tool", "Look up", input={"id": order}, **fields)


@pytest.mark.parametrize(
    ("failing", "kind"),
    [
        (crew(output="a"), "end"),
        (crew(handoff("In other words", look_up("B2")), output="a"), "tool"),
        (crew(handoff("Find A1", look_up(status="failed")), status="failed"), "tool"),
        (crew(handoff("Find it", look_up()), output="b"), "handoff"),
        (crew(handoff("Find A1", look_up(output="none")), output="b"), "tool"),
        (crew(handoff("Find A1", look_up()), output="b"), "end"),
    ],
    ids=["no handoff", "argument", "crash", "dropped fact", "tool's result", "answer"],
)
def test_trials_part_at_the_first_other_action_or_else_at_the_first_other_words(failing, kind):
    passing = TimelineDigest.of(timeline_rows(crew(handoff("Find A1", look_up()), output="a")))
    rows = timeline_rows(failing)
    assert rows[TimelineDigest.of(rows).first_difference(passing)].kind == kind
    assert passing.first_difference(passing) is None


def test_a_failing_trial_is_paired_with_the_passing_one_that_stays_with_it_longest(saved, tmp_path):
    near, wrong = crew(handoff("x", look_up())), crew(handoff("x", look_up("B2")))
    records = saved(("pass", crew()), ("pass", near), ("fail", wrong))
    trials, _ = trials_on_page(tmp_path, failing_case(records=records))
    assert [trial["peer"] for trial in trials] == [None, None, {"trial": 1, "parting": 4}]


def test_a_long_trial_and_a_long_text_keep_both_ends():
    rows = timeline_rows(crew(*(look_up(n) for n in range(500)), output="a" + "." * 10_000 + "z"))
    assert len(rows) == 202
    assert (rows[150].name, rows[-2].gist) == ("302 steps left out", '{"id": 499}')
    assert re.fullmatch(r"a\.+\n\[… 4,002 characters left out …\]\n\.+z", rows[-1].fields[0][1])


def test_a_full_page_keeps_one_trace_of_each_outcome_and_then_failures(
    saved, tmp_path, monkeypatch
):
    monkeypatch.setattr(packing, "MOST_BYTES", 18_000)
    texts = (crew(output=letter * 5_000) for letter in "abcdefg")
    clean = saved(("pass", next(texts)), ("pass", next(texts)))
    mixed = saved(*zip(["pass", "pass", "fail", "fail", "fail"], texts, strict=True))
    cases = case(records=clean), failing_case(records=mixed)

    trials, _ = trials_on_page(tmp_path, *cases)
    assert ["rows" in trial for trial in trials] == [True, False, True, True, False, True, False]
    assert "left out" in trials[1]["absent"]
    page = "".join(render_html(report(*cases), tmp_path))
    assert "agent · 7 runs" in page, "the graph counts them all"


def test_a_trial_takes_little_more_memory_than_its_share_of_the_page(saved, tmp_path):
    def peak_and_size(records):
        tracemalloc.start()
        try:
            size = sum(map(len, render_html(report(case(records=records)), tmp_path)))
            return tracemalloc.get_traced_memory()[1], size
        finally:
            tracemalloc.stop()

    steps = ([look_up(output=f"{trial} {n} " * 300) for n in range(10)] for trial in range(200))
    records = saved(*(("pass", crew(*each)) for each in steps))
    peak_and_size(records[:1])  # What is imported for the first page is no trial's.
    (few, small), (many, large) = peak_and_size(records[:20]), peak_and_size(records)
    assert many - few < 2 * (large - small)


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        ("gone.json", None, "gone.json is missing"),
        ("cut.json", '{"format": 1, "spa', "cut.json is damaged"),
        ("other.json", "[]", "other.json is not a crewgate trace"),
        ("../beside.json", '{"format": 1, "spans": []}', "outside the report's folder"),
        ("nul\0.json", None, "not a name"),
    ],
)
def test_a_trace_that_cannot_be_read_is_named_with_its_fault(saved, tmp_path, name, content, said):
    folder = tmp_path / "run"
    folder.mkdir()
    if content:
        (folder / name).write_text(content)
    record = saved(("pass", crew()))[0].model_copy(update={"trace": name})
    [trial], pool = trials_on_page(folder, case(records=[record]))
    assert said in trial["absent"]
    assert str(tmp_path) not in str(pool)


def test_the_graph_tells_handoffs_from_sequence_and_from_attempts():
    traffic = CrewGraphBuilder()
    rejected = span("handoff", "Biling", status="rejected")
    for steps in ([handoff("x", look_up())], [handoff("x"), rejected]):
        traffic.add(trace(span("agent", "Triage", *steps), span("agent", "Editor")))
    graph = traffic.graph(None)
    assert {edge.title for edge in graph.edges} == {
        "Triage handed work to Billing 2 times",
        "Triage was followed by Editor 2 times",
        "Billing called Look up 1 time",
    }
    assert graph.undelivered == [("Triage → Biling: rejected", 1)]


def test_charts_place_days_by_date_and_leave_out_an_unknown_cost():
    days = [DailyTotals(date=f"2026-01-0{n}", pass_rate=1 / n, seconds=n) for n in (1, 2, 5)]
    rate, latency = trend_charts(days)
    assert [(point.x, point.y) for point in rate.points] == [(0, 0), (0.25, 0.5), (1, 0.8)]
    assert latency.top == "5.00 s"


def invoke(*arguments):
    return CliRunner().invoke(command, list(map(str, arguments)), catch_exceptions=False)


def test_the_command_renders_a_folder_a_file_or_the_last_run(store, saved, tmp_path):
    store.write_report(report(failing_case(records=saved(("fail", crew(output="Made up."))))))
    page, other = tmp_path / "report.html", tmp_path / "traces" / "other.html"
    for arguments in ([tmp_path], [tmp_path / "report.json"]):
        assert invoke(*arguments).exit_code == 0
        assert "Made up." in page.read_text()
        page.unlink()
    assert str(other) in invoke(tmp_path, "--to", other).output
    assert "Made up." in other.read_text()


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (None, "There is no report at"),
        ('{"format": 1, "cases": [', "is damaged, or is not JSON"),
        ('{"name": "a package"}', "is not a crewgate report"),
        ('{"format": 1, "spans": []}', "is not a crewgate report"),
        ('{"format": 99, "cases": []}', "Upgrade it"),
        ('{"format": 1, "tier": "smoke", "verdict": "fine", "cases": []}', "at verdict"),
    ],
)
def test_a_damaged_or_foreign_report_is_named_and_the_old_page_is_kept(tmp_path, content, said):
    (tmp_path / "report.html").write_text("old")
    if content:
        (tmp_path / "report.json").write_text(content)
    with pytest.raises(BadUsage, match=said) as raised:
        invoke(tmp_path)
    assert str(tmp_path / "report.json") in str(raised.value)
    assert (tmp_path / "report.html").read_text() == "old"


@pytest.mark.parametrize(("to", "said"), [("report.json", "ends in .html"), ("a/b.html", "folder")])
def test_the_page_is_not_written_over_the_report_or_into_no_folder(store, tmp_path, to, said):
    store.write_report(report(case()))
    with pytest.raises(BadUsage, match=said):
        invoke(tmp_path, "--to", tmp_path / to)
