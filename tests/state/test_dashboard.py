"""The dashboard example, in real Chromium and in both sandboxes."""

import functools
import json
import os
import shutil

import pytest
from playwright.sync_api import sync_playwright

from evaluator.options import RunOptions
from evaluator.pipeline import Pipeline
from evaluator.plan import make_plan
from evaluator.report.views import write_views
from evaluator.run.regrade import regrade
from evaluator.run.saved import SavedRun
from tests.support.browser import browser_environ, chromium
from tests.support.images import build_options
from tests.support.needs import REPOSITORY

STILL_PAID = 'on the page $DASHBOARD_URL/ to equal "cancelled". It was "paid".'


def copy_example(folder):
    shutil.copytree(REPOSITORY / "examples/support-dashboard", folder, dirs_exist_ok=True)
    return folder / "crewgate.yaml", folder / "scripted-model.yaml"


def edit(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


def failures(report):
    return [each.message for each in report.cases[0].failures + report.cases[0].ungraded]


def test_a_change_to_the_app_alone_fails_its_replay_with_a_screenshot(lab):
    suite, script = copy_example(lab.folder)
    # The model is told the app's port, which differs in every trial, and every host is recorded.
    edit(lab.folder / "crew.py", "['status']}.", "['status']}. See {response.url}")
    edit(suite, "services:", "hosts: {'*': record}\nservices:")
    run = functools.partial(lab.run, script=script, recordings=lab.folder / ".recordings")
    night = run(tier="nightly", environ=browser_environ())
    assert night.case.verdict == "pass", night.said
    assert not (lab.folder / "orders.db").exists()

    edit(lab.folder / "dashboard.py", "list_orders.cache_clear()", "")
    no_key = {"OPENAI_BASE_URL": "", "OPENAI_API_KEY": ""}
    change = run(trials=None, environ=browser_environ() | no_key)
    assert (change.report.exit_code, change.case.records[0].replayed) == (1, True), change.said
    assert change.outcomes == ["pass", "pass", "pass", "fail"]
    assert STILL_PAID in change.said

    write_views(change.report, change.out)
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium()).new_page()
        page.goto(f"{(change.out / 'report.html').as_uri()}#case-1-trial-1")
        image = page.get_by_role("img", name='Screenshot of "#D4471 .status"')
        assert image.evaluate("image => image.decode().then(() => image.naturalWidth)") == 1280

    # Neither the app nor a browser is needed to grade the saved page by another test.
    edit(suite, '.status"\n          equals: cancelled', '.status"\n          equals: paid')
    (lab.folder / "dashboard.py").unlink()
    plan = make_plan(RunOptions(config=suite, out=lab.folder / "again"), {"PATH": ""})
    again = Pipeline().run(plan, functools.partial(regrade, SavedRun.read(change.out)))
    assert again.cases[0].records[0].outcome == "pass", failures(again)


@pytest.mark.docker
def test_in_a_container_with_no_network_it_passes_and_a_stale_page_fails(tmp_path):
    suite, script = copy_example(tmp_path)
    stale = (tmp_path / "dashboard.py").read_text().replace("list_orders.cache_clear()", "")
    case = suite.read_text().partition("cases:\n")[2]
    broken = case.replace("a cancellation shows", "a stale cache").replace(
        "    inputs:", f"    files: {{dashboard.py: {json.dumps(stale)}}}\n    inputs:"
    )
    suite.write_text(f"{suite.read_text()}{broken}network: false\n")
    chromium()
    options = {"model_script": script, "sandbox": "docker", "trials": 1, **build_options()}
    plan = make_plan(RunOptions(config=suite, out=tmp_path / ".crewgate", **options), os.environ)
    report = Pipeline().run(plan)
    assert [case.verdict for case in report.cases] == ["pass", "fail"], failures(report)
    assert STILL_PAID in report.cases[1].failures[0].message
    write_views(report, tmp_path / ".crewgate")
    assert '"png":"iVBORw0KGgo' in (tmp_path / ".crewgate/report.html").read_text()
