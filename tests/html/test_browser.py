"""The report in real Chromium. Every test also holds it to no request and no error."""

from dataclasses import replace

import pytest

from evaluator.checks.judgement import Judgement, JudgeOpinion
from evaluator.files import write_atomically
from evaluator.report.html import render_html
from evaluator.report.model import (
    CaseBaseline,
    CheckRecord,
    Coverage,
    CoverageItem,
    DailyTotals,
    DatasetReport,
    Drift,
    FailureSummary,
    RunBaseline,
    SharedCause,
    ValueChange,
)
from evaluator.trace import Raised
from tests.support.reports import case, failing_case, rate, report
from tests.support.traces import span, trace

pytestmark = pytest.mark.slow

ALONE = trace(span("agent", "Triage", span("model", "m", output="Yes.")), output="Yes.")
LOOK_UP = span("tool", "Look up", input={"id": "A1092"}, output="pending")
HANDOFF = span("handoff", "Billing", span("agent", "Billing", LOOK_UP), input="Find A1092.")
ROUTED = trace(span("agent", "Triage", span("model", "m"), HANDOFF), output="Pending.")

MARKUP = "\"'></script></title></style><img src=x onerror=alert(1)><!--<script>{{7*7}}${7*7}&lt;"


@pytest.fixture
def visit(browser, tmp_path):
    page, file = browser.new_page(), tmp_path / "report.html"
    page.set_default_timeout(20_000)
    requests, complaints = [], []
    page.on("request", lambda request: requests.append(request.url.partition("#")[0]))
    page.on("pageerror", lambda error: complaints.append(error.message))
    page.on("dialog", lambda dialog: (complaints.append(dialog.message), dialog.dismiss()))

    def open_page(of, fragment="", complains=False):
        if not complains:
            page.on("console", lambda message: complaints.append(message.text))
        write_atomically(file, render_html(of, tmp_path))
        page.goto(file.as_uri() + fragment)
        return page

    yield open_page
    page.close()
    assert set(requests) == {file.as_uri()}
    assert complaints == []


@pytest.fixture
def run(saved):
    hours = case("hours", records=saved(("pass", ALONE)))
    orders = failing_case(
        "orders",
        passed=1,
        trials=3,
        layers={"output": rate(3, 3)},
        records=saved(("pass", ROUTED), ("fail", ALONE), ("fail", ALONE)),
    )
    state = [CheckRecord(check="state", layer="state", outcome="pass")]
    refunds = case("refunds", records=saved(("pass", ROUTED), checks=state))
    return report(hours, *(c.model_copy(update={"tags": ["money"]}) for c in (orders, refunds)))


def names(page):
    return page.locator("#grid h3").evaluate_all("all => all.map(h => h.firstChild.data)")


def test_the_page_shows_the_verdict_the_grid_the_crew_and_the_trend(visit, run):
    days = [
        DailyTotals(date="2026-01-01", pass_rate=1, cost_usd=0.002, seconds=4),
        DailyTotals(date="2026-01-02", pass_rate=0.5, cost_usd=0.00004, seconds=12),
    ]
    idle = Coverage(parts=[CoverageItem(kind="tool", name="Cancel order")])
    page = visit(run.model_copy(update={"trend": days, "coverage": idle}))

    assert "1 of 3 cases fails" in page.inner_text("h1")
    assert names(page) == ["orders", "hours", "refunds"]
    trials = page.get_by_role("toolbar", name="Trials of orders").get_by_role("button")
    assert trials.evaluate_all("all => all.map(cell => cell.title)") == [
        "Trial 1 passed",
        "Trial 2 failed",
        "Trial 3 failed",
    ]
    assert page.get_by_role("img", name="Triage handed work to Billing 2 times").is_visible()
    assert page.get_by_role("img", name="Cancel order: never ran").is_visible()
    assert "Cancel order" in page.inner_text("#coverage")
    assert page.locator("figcaption b").all_inner_texts() == ["50%", "$0.000040", "12.0 s"]


def test_cases_are_filtered_by_verdict_tag_layer_and_name(visit, run):
    page = visit(run)
    page.select_option("#tag", "money")
    assert names(page) == ["orders", "refunds"]
    page.get_by_role("button", name="pass 2").click()
    assert names(page) == ["refunds"]
    page.get_by_role("button", name="pass 2").click()
    page.select_option("#layer", "output")
    assert names(page) == ["orders"]
    assert page.locator("#grid .cell.pass").count() == 3, "the answers were right"
    assert page.inner_text("#grid .rate b") == "3/3"
    page.fill("#search", "nothing like it")
    assert page.inner_text("#grid") == "No case matches."


def test_a_failing_trial_opens_beside_a_passing_one_where_they_part(visit, run):
    page = visit(run, "#case-2-trial-2")
    assert page.locator(".outcome h3 span").all_inner_texts() == [
        "Trial 2 failed",
        "Trial 1 passed",
    ]
    failing, passing = page.locator(".parting .fields").all_inner_texts()
    assert "Yes." in failing
    assert "Find A1092." in passing

    page.locator("summary", has_text="Look up").click()
    page.locator(".step dd", has_text='"id": "A1092"').wait_for()
    page.get_by_role("button", name="Beside a passing trial").click()
    assert page.locator(".outcome").count() == 1


def test_the_keyboard_alone_reaches_a_trial_and_comes_back(visit, run):
    page = visit(run)

    def press(*keys):
        for key in keys:
            page.keyboard.press(key)
        return page.evaluate("document.activeElement.title")

    assert press("/", "Tab") == "Trial 2 failed"
    assert press("ArrowDown") == "Trial 1 passed"
    assert press("ArrowUp", "End") == "Trial 3 failed"
    press("Enter", "ArrowLeft")
    assert page.url.endswith("#case-2-trial-2")
    press("Enter")
    assert page.locator(".parting details[open]").count() == 1
    assert press("Escape") == "Trial 3 failed"


def test_the_theme_follows_the_system_until_it_is_switched(visit, run):
    page = visit(run)

    def background():
        return page.evaluate("getComputedStyle(document.body).backgroundColor")

    light = background()
    page.emulate_media(color_scheme="dark")
    assert background() != light
    page.click("#theme")
    assert background() == light


def test_a_long_list_of_cases_is_drawn_a_page_at_a_time(visit):
    page = visit(report(*(case(f"row {number}") for number in range(70))))
    assert len(names(page)) == 50
    page.click("#more")
    assert len(names(page)) == 70


def test_a_lost_trace_is_shown_as_that_beside_its_checks(visit, run, tmp_path):
    (tmp_path / run.cases[1].records[1].trace).unlink()
    page = visit(run, "#case-2-trial-2")
    assert "is missing" in page.inner_text("#viewer .alert")
    assert "delegates" in page.inner_text("#viewer .check")
    assert "1 trace could not be read." in page.inner_text("#absences")


def test_a_run_that_evaluated_nothing_says_why(visit):
    page = visit(report(problem="The build failed.\nNo such package.", complete=False))
    assert "Nothing was evaluated" in page.inner_text("h1")
    assert page.inner_text("pre.alert") == "The build failed.\nNo such package."


def test_hostile_text_in_every_field_stays_text(visit, saved):
    used = []

    def text(field):
        used.append(field)
        return f"[{field}]{MARKUP}\u202e\x1b[31m\x00"

    messages = [{"role": text("role"), "content": text("content")}, text("message")]
    call = [{"function": {"name": text("function"), "arguments": text("arguments")}}]
    hostile = trace(
        span(
            "agent",
            text("agent"),
            span("model", text("model"), input=messages, output=call),
            span("tool", text("tool"), input={text("key"): text("value")}, error=text("error")),
            span("handoff", text("to"), status="rejected", offered=(text("offered"),)),
            input=text("prompt"),
            output=text("reply"),
            notes=(text("span note"),),
        ),
        inputs={text("input"): text("given")},
        ending="raised",
        raised=Raised(types=("E",), message="", traceback=text("traceback")),
        readings={"state": text("reading")},
        notes=(text("trace note"),),
        **{key: text(key) for key in ("output", "result", "reason", "fault", "refusal", "log")},
    )
    opinion = JudgeOpinion(
        subject=text("subject"), agent=text("by"), outcome="fail", scores=[0], reason=text("why")
    )
    judged = Judgement(model=text("judge"), opinions=[opinion])
    check = CheckRecord(check=text("check"), outcome="fail", message=text("saw"), judged=judged)
    records = saved(("fail", hostile), ("pass", replace(hostile, output="")), checks=[check])
    failing = failing_case(
        text("case"),
        failures=[FailureSummary(check="judge", message=text("failure"))],
        reason=text("gate"),
        notes=[text("case note")],
        reproduce=text("reproduce"),
        baseline=CaseBaseline(status="worse", changes=[text("change")]),
        records=records,
    ).model_copy(update={"tags": [text("tag")]})
    rows = {"verdict": "pass", "rows": 1, "rows_passing": 1, "min_rows_passing": 1}
    whole = report(
        failing,
        models=[text("models")],
        notes=[text("note")],
        commit='"><b>',
        datasets=[DatasetReport(name=text("dataset"), **rows)],
        causes=[
            SharedCause(triage="regression", evidence=text("evidence"), cases=[text("caused")])
        ],
        baseline=RunBaseline(runs=1, weakened=[text("weakened")]),
        drift=Drift(cases={text("drift"): ValueChange(before=1, after=0)}),
        trend=[DailyTotals(date=text("date"), commit='"><b>', pass_rate=1, seconds=1)] * 2,
        **{key: text(key) for key in ("tier", "suite", "problem", "sandbox", "framework")},
        **{key: text(key) for key in ("crewgate", "started_at")},
    )
    coverage = Coverage(
        parts=[CoverageItem(kind="handoff", name=text("part"), sender=text("sender"))]
    )
    page = visit(whole.model_copy(update={"coverage": coverage}), "#case-1-trial-1")
    page.locator("details").evaluate_all("all => all.forEach(each => each.open = true)")
    page.wait_for_selector(".step:not(:has(.fields))", state="detached")

    shown = "".join(page.locator("main, footer, dialog").all_text_contents())
    assert [field for field in used if f"[{field}]" not in shown] == []
    assert f"[case]{MARKUP}" == page.text_content("#viewer h2")
    assert not {"\u202e", "\x1b", "\x00"} & set(shown)
    assert page.locator("img, [onerror]").count() == 0
    assert page.locator("script").count() == 2


def test_the_policy_stops_markup_and_requests_even_from_a_script(visit, run):
    page = visit(run, complains=True)
    with pytest.raises(Exception, match="TrustedHTML"):
        page.evaluate("document.body.innerHTML = '<b>'")
    assert page.evaluate("fetch('data:,').then(() => 'fetched', () => 'refused')") == "refused"
