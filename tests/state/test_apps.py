"""Real apps in the local sandbox: how they start, stop and fail."""

import contextlib
import os
import sqlite3
import subprocess
import sys
import uuid

import pytest

from tests.support.apps import AppRun, write_project
from tests.support.sandboxes import eventually
from tests.support.shop import Shop

pytestmark = pytest.mark.slow

DONE = {"expect": [{"output": {"excludes": "wrong"}}]}


def asks(path, **more):
    return {"inputs": {"path": path}, **DONE, **more}


def is_running(marker):
    return marker in subprocess.check_output(["ps", "axww"], text=True)


def test_each_trial_has_its_own_app_and_one_that_breaks_once_ready_fails_it(tmp_path):
    def starts(script):
        return {"files": {"start.sh": script}, **DONE}

    def has_order(status):
        check = {"state": {"http": "$APP/order.txt", "equals": status}}
        return asks("/order.txt", files={"order.txt": status}, expect=[check])

    kill = "kill -9 $(cat pid); sleep 0.3; test -e pid"
    with Shop().serve(tls=False) as shop:
        cases = {
            "paid": has_order("paid"),
            "shipped": has_order("shipped"),
            "crashes": starts("python -c 'import flasc'"),
            "goes to the background": starts("python app.py &"),
            "exits": asks("/exit", expect=[{"state": {"command": "sleep 0.3"}}]),
            "answers 500": asks("/status/500"),
            "is killed": asks("/", expect=[{"state": {"command": kill}}]),
            "answers a check 500": {"expect": [{"never": {"state": {"http": "$APP/status/500"}}}]},
            "calls a blocked host": asks(f"/fetch/{shop.host}/orders/7"),
        }
        app, files = {"command": ". ./start.sh"}, {"start.sh": "echo $$ > pid; exec python app.py"}
        run = AppRun(write_project(tmp_path, cases, app=app, files=files, hosts={"*": "block"}))
    assert not shop.received
    assert run.record("calls a blocked host").outcome == "fail"
    assert [case.reason for case in run.report.cases if case.name == "crashes"] == [
        "An app could not start."
    ]

    assert [run.grades(name) for name in ("paid", "shipped")] == [["pass: "], ["pass: "]]
    (paid,), (shipped,) = (run.trace(name).find("request") for name in ("paid", "shipped"))
    assert paid.input["port"] != shipped.input["port"]
    for name, *words in [
        ("crashes", "error: The app APP exited with 1 before", "No module named 'flasc'"),
        ("goes to the background", "error: ", "exited with 0", "stay in the foreground"),
        ("is killed", "error: The app APP was killed"),
        ("exits", "fail: ", "exited with 7 during the trial", "out of memory"),
        ("answers 500", "fail: ", "The app APP answered 500", "the database is locked"),
        ("answers a check 500", "fail: ", "It answered 500"),
    ]:
        grade = run.grades(name)[0]
        assert all(each in grade for each in words), grade


def test_a_claim_that_an_app_met_before_the_crew_ran_does_not_pass_on_old_rows(tmp_path):
    def shows(**more):
        return [{"state": {"http": "$APP/status.txt", "equals": "cancelled", **more}}]

    cases = {
        "left over": {"expect": shows()},
        "meant to stay": {"expect": shows(allow_existing=True)},
        "reset": {
            "files": {"status.txt": "paid"},
            "inputs": {"path": "/cancel"},
            "expect": shows(),
        },
    }
    suite = write_project(tmp_path, cases, files={"status.txt": "cancelled"})
    with contextlib.closing(sqlite3.connect(tmp_path / "orders.data")) as database:
        database.execute("CREATE TABLE orders (status)")
    run = AppRun(suite)
    assert [run.record(name).outcome for name in cases] == ["error", "pass", "pass"]
    assert "The app gave that before the crew ran" in run.grades("left over")[0]


@pytest.mark.parametrize(
    ("app", "words"),
    [
        (
            {"command": "echo waiting for redis; sleep 60", "timeout_seconds": 0.5},
            ["after 0.5 s: nothing answered", "at $PORT", "last printed: waiting for redis"],
        ),
        (
            {"command": "echo up; python app.py", "ready": "/health", "timeout_seconds": 1},
            ["was not ready after 1 s", "last printed: "],
        ),
    ],
)
def test_an_app_that_never_gets_ready_is_an_error(tmp_path, app, words):
    run = AppRun(write_project(tmp_path, {"a": DONE}, app=app))
    assert (run.report.exit_code, run.trace("a").spans) == (3, ())
    assert all(each in run.grades("a")[0] for each in words), run.grades("a")


@pytest.mark.parametrize("is_killed", [False, True])
def test_an_app_and_its_daemons_stop_with_the_trial_or_with_crewgate(tmp_path, is_killed):
    marker = uuid.uuid4().hex
    daemon = f"(setsid sh -c 'touch {tmp_path}/up; sleep 60; : {marker}' &)"
    wait = f"until [ -e {tmp_path}/up ]; do sleep 0.05; done"
    app = {"command": f"{daemon}; {wait}; python app.py {marker}"}
    suite = write_project(tmp_path, {"a": asks("/slow/60" if is_killed else "/")}, app=app)
    if is_killed:
        command = [sys.executable, "-m", "evaluator", "run", "--python", sys.executable]
        environ = os.environ | {"CREWGATE_CONFIG": str(suite), "CREWGATE_OUT": f"{tmp_path}/out"}
        with subprocess.Popen(command, env=environ | {"TMPDIR": str(tmp_path / "..")}) as crewgate:
            assert eventually((tmp_path / "up").exists)
            assert is_running(marker)
            crewgate.kill()
    else:
        assert AppRun(suite).grades("a") == ["pass: "]
    assert eventually(lambda: not is_running(marker), 10)
