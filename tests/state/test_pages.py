"""Pages that could mislead a check, in real Chromium. One run reads them all."""

import importlib.util

import pytest

from evaluator.report.html import render_html
from tests.support.apps import AppRun, write_project
from tests.support.browser import browser_environ
from tests.support.shop import Shop

pytestmark = pytest.mark.slow

SECRET = "the-staff-password"
ORDER = "<h1>Orders</h1><p id=order>Order <b id=status>D4471</b></p>"
SHOW = "<script>const show = (text) => order.append(' ', text);</script>"
CLOSED_TREE = "<template shadowrootmode=closed>paid</template>"
OBSCURED = {
    "transparent": "opacity: 0",
    "offscreen": "position: absolute; left: -9999px",
    "clipped": "position: absolute; width: 1px; height: 1px; overflow: hidden",
    "shaped": "clip-path: inset(50%)",
    "collapsed": "height: 0; overflow: hidden",
    "tiny": "font-size: 0",
    "white": "color: white",
    "inkless": "color: transparent",
}
EVERY_KIND_OF_TEXT = f"""<!doctype html>
<style>#after::after {{ content: "decoration" }} @keyframes in {{ from {{ opacity: 0 }} }}</style>
<p style="text-transform: uppercase">plain <b>bo</b>ld</p>
<p hidden>undisplayed</p><p style="visibility: hidden">invisible</p>
<details><summary>summary</summary>folded</details>
{"".join(f'<p style="{style}">{name}</p>' for name, style in OBSCURED.items())}
<div style="position: relative">covered<i style="position: absolute; inset: 0; background: red"></i>
</div><p id=after></p><p style="animation: in 1s 60s both">animated</p>
<input value=typed><input type=password value=unshown> <input placeholder=hint>
<select><option>unchosen<option selected>chosen</select>
<div id=host></div><script>host.attachShadow({{mode: "closed"}}).append("shadow")</script>
<iframe srcdoc="framed"></iframe><canvas></canvas>
<div style="height: 40px; overflow: auto"><p style="margin-top: 900px">scrolled</p></div>
<p style="width: 30px; overflow: hidden; white-space: nowrap">beginning overflowing</p>
<p style="margin-top: 3000px">below</p>
"""


def with_script(script):
    return f"{ORDER}{SHOW}<script>{script}</script>"


def ban(path="/page.html", **more):
    return {
        "never": {"state": {"page": f"$APP{path}", "selector": "#order", "contains": "paid"} | more}
    }


def claim(path="/page.html", **tests):
    return {"state": {"page": f"$APP{path}", **tests}}


def case(html, *expect):
    return {"files": {"page.html": html}, "expect": list(expect or [ban()])}


@pytest.fixture(scope="module")
def servers():
    with Shop().serve(tls=False) as listed, Shop().serve(tls=False) as unlisted:
        yield listed, unlisted


@pytest.fixture(scope="module")
def run(tmp_path_factory, servers):
    listed, unlisted = servers
    with Shop().serve(tls=False) as down:
        pass
    late = "setTimeout(() => fetch('/slow/0.6').then(r => r.text()).then(show), 8000)"
    signed_in = {"Cookie": "session=$STAFF", "X-Staff": "yes"}
    named_hosts = f"""
        fetch('{listed.url}/orders/7', {{mode: 'no-cors'}}).then(() => show('reached'));
        fetch('http://analytics.invalid/').catch(() => {{}});
        fetch('/fetch/{listed.host}/orders/7');
    """
    cases = {
        "text": case(EVERY_KIND_OF_TEXT, claim()),
        "late": case(with_script(late)),
        "loading": case("<p id=order>Loading&hellip;</p>", ban(timeout_seconds=4)),
        "blank": case("<p id=order></p>"),
        "error page": case("", ban("/status/500")),
        "login": case(ORDER, ban("/redirect/page.html")),
        "closed tree": case(f"<div id=order>Order <p>{CLOSED_TREE}</p></div>"),
        "no match": case(ORDER, ban(selector="#ordr")),
        "failed data": case(with_script("fetch('/status/503')")),
        "timer raises": case(with_script("setTimeout(() => missing(), 1)")),
        "stream": case(with_script("new EventSource('/events')")),
        "other host": case(with_script(f"fetch('{unlisted.url}/').catch(() => {{}})")),
        "other host is down": case(with_script(f"fetch('{down.url}/').catch(() => {{}})")),
        "named hosts": case(
            with_script(named_hosts),
            claim(selector="#order", contains="reached", excludes="paid"),
            {"requests": listed.host},
        ),
        "secret": case("", claim("/header", headers=signed_in, equals="the headers")),
    }
    hosts = {listed.host: "live", down.host: "live", "analytics.invalid": "block"}
    suite = write_project(tmp_path_factory.mktemp("pages"), cases, env=["STAFF"], hosts=hosts)
    return AppRun(suite, browser_environ() | {"STAFF": SECRET})


def test_only_text_that_a_person_can_see_counts_and_doubtful_text_is_kept_for_bans(run):
    (reading,) = run.trace("text").readings.values()
    seen = "plain bold summary animated typed chosen shadow framed scrolled beginning below"
    assert reading["text"].split() == seen.split()
    doubtful = set(reading["page"]["all_text"].split()) - set(seen.split())
    assert doubtful == {*OBSCURED, "covered", "decoration", "hint", "overflowing"}
    assert "<canvas>" in reading["page"]["unread"]


@pytest.mark.parametrize(
    ("name", "outcome", "words"),
    [
        ("late", "fail", 'It was "Order D4471 paid"'),
        ("loading", "fail", "Raise `timeout_seconds`"),
        ("blank", "fail", "it is blank"),
        ("error page", "fail", "it answered 500. The app last printed: "),
        ("error page", "fail", "the database is locked"),
        ("login", "stale", "it led to /page.html"),
        ("no match", "stale", 'Nothing matches "#ordr"'),
        ("closed tree", "stale", "a closed shadow tree"),
        ("failed data", "fail", "/status/503 answered 503"),
        ("timer raises", "fail", "missing is not defined"),
        ("stream", "stale", "can still be sent more"),
        ("other host is down", "error", "did not load"),
    ],
)
def test_a_ban_does_not_pass_on_a_page_that_proves_nothing(run, name, outcome, words):
    (grade,) = run.grades(name)
    assert (grade.partition(":")[0], words in grade) == (outcome, True), grade


def test_a_page_reaches_only_its_app_and_the_hosts_that_the_suite_names(run, servers):
    _, unlisted = servers
    assert f"add `{unlisted.host}: live`" in run.grades("other host")[0]
    assert not unlisted.received
    shown, requested = run.grades("named hosts")
    assert shown == "pass: "
    assert requested.startswith("fail: "), "what the app fetched for its page is not the crew's"


def test_headers_and_cookies_reach_the_app(run):
    assert 'It was "session=[redacted] yes"' in run.grades("secret")[0]


def test_a_page_that_shows_a_secret_gets_no_screenshot(run):
    (secret,), (plain,) = (run.trace(name).readings.values() for name in ("secret", "error page"))
    assert ("screenshot" in secret["page"], "screenshot" in plain["page"]) == (False, True)
    (unsearched,) = run.trace("closed tree").readings.values()
    assert "screenshot" not in unsearched["page"]
    html = "".join(render_html(run.report, run.out))
    assert "no screenshot of the page $APP/header: the page shows a secret." in html
    assert SECRET not in html + "".join(path.read_text() for path in run.out.rglob("*.json"))


@pytest.mark.parametrize("lacks", ["playwright", "chromium"])
def test_without_a_browser_only_a_run_that_needs_one_stops(tmp_path, monkeypatch, lacks):
    monkeypatch.setenv("PLAYWRIGHT_BROWSERS_PATH", str(tmp_path))
    monkeypatch.setattr("evaluator.state.browser.chromium._PROGRAMS", ())
    if lacks == "playwright":
        find = importlib.util.find_spec
        monkeypatch.setattr(importlib.util, "find_spec", lambda n: None if n == lacks else find(n))
        plain = {"a": {"expect": [{"state": {"http": "$APP/"}}]}}
        assert AppRun(write_project(tmp_path, plain)).report.exit_code == 0
    report = AppRun(write_project(tmp_path, {"a": case(ORDER)})).report
    remedy = "crewgate[browser]" if lacks == "playwright" else "`chromium` on the PATH"
    assert (report.exit_code, report.cases[0].records, remedy in report.problem) == (3, [], True)
