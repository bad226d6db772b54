"""Whole runs on a real PostgreSQL. The crew's environment has no driver, so it uses psql."""

import contextlib
import os
import shutil
import signal
import threading

import pytest

from evaluator.sandbox.docker.container import container
from tests.support.images import base_image, engine
from tests.support.needs import need
from tests.support.postgres import PASSWORD, postgres_image
from tests.support.sandboxes import eventually

SEED = """\\restrict abc123
CREATE TABLE orders (id text PRIMARY KEY, status text, total numeric(6, 2), placed date);
INSERT INTO orders VALUES ('A1', 'paid', 10.50, '2026-01-02'), ('7', 'paid', 3, NULL);
CREATE SCHEMA books;
CREATE TABLE books.refunds (id serial PRIMARY KEY, order_id text);
"""
CREW = """
import os, pathlib, sqlite3, subprocess, threading, time

def psql(sql):
    url = os.environ["DATABASE_URL"]
    return subprocess.check_output([PSQL, url, "-XqAtc", sql], text=True)

def run(sql, late=0, company=None):
    if late:
        return threading.Timer(late, psql, [sql]).start() or "soon"
    said = psql(sql)
    if company:
        sqlite3.connect("own.db").executescript(
            "CREATE TABLE IF NOT EXISTS t (a); INSERT INTO t VALUES (1)")
        meeting = pathlib.Path(company)
        (meeting / str(os.getpid())).touch()
        while len(os.listdir(meeting)) < 20:
            time.sleep(0.2)
    return said + str(dict(os.environ))
"""
REFUND = "INSERT INTO books.refunds (order_id) VALUES ('A1')"
CANCEL = "UPDATE orders SET status = 'cancelled' WHERE id = 'A1'"


def state(query=None, **more):
    what = {"query": query} if query else {"unchanged": True}
    return {"state": {"postgres": "DATABASE_URL", **what, **more}}


CANCELLED = state("SELECT status FROM orders WHERE id = 'A1'", equals="cancelled")
ONE_REFUND = state("SELECT count(*) FROM books.refunds", equals=1)


@pytest.fixture
def run(lab):
    need(shutil.which("psql"), "psql is not installed")
    lab.write({"seed.sql": SEED, "crew.py": f"PSQL = {shutil.which('psql')!r}\n{CREW}"})

    def run(*cases, url=None, image=None, **options):
        where = {"image": image} if image else {"server": "SERVER"}
        suite = {
            "crew": "crew.py:run",
            "budget": {"trial": {"seconds": 120}},
            "services": {"postgres": {"DATABASE_URL": {**where, "seed": "seed.sql"}}},
            "cases": [
                {"name": str(number), "inputs": inputs, "expect": expect}
                for number, (inputs, *expect) in enumerate(cases)
            ],
        }
        environ = {name: value for name, value in os.environ.items() if name.startswith("DOCKER")}
        return lab.run(suite, environ=environ | ({"SERVER": url} if url else {}), **options)

    return run


def test_checks_see_what_was_committed_and_the_crew_never_has_the_servers_login(run, postgres):
    ran = run(
        (
            {"sql": f"{CANCEL}; {REFUND}"},
            CANCELLED,
            state(
                "SELECT total, placed, :n::int FROM orders WHERE id = :id AND status LIKE 'c%'",
                equals=["10.50", "2026-01-02", 2],
                **{"with": {"id": "A1", "n": 2}},
            ),
            state("SELECT total FROM orders WHERE id = :id", equals=3, **{"with": {"id": 7}}),
            state("SELECT 1 FROM orders WHERE id = :id", rows=0, **{"with": {"id": "' OR ''='"}}),
            state(**{"except": [{"table": "orders", "columns": "status"}, "books.refunds"]}),
            state(**{"except": ["orders"]}),
            state("SELECT * FROM order_lines"),
            state("SELECT 1; COMMIT; DELETE FROM orders"),
            state("SELECT nextval('books.refunds_id_seq')"),
            state("SELECT pg_sleep(60)", timeout_seconds=0.2),
            {"output": {"excludes": PASSWORD}},
        ),
        ({"sql": f"BEGIN; {CANCEL}"}, CANCELLED),
        ({"sql": CANCEL, "late": 1}, {"state": CANCELLED["state"] | {"within_seconds": 60}}),
        url=postgres.url(),
    )
    assert ran.outcomes == ["pass"] * 5 + ["fail"] + ["error"] * 4 + ["pass"], ran.said
    assert [case.verdict for case in ran.report.cases[1:]] == ["fail", "pass"]
    assert 'In books.refunds, the row {"id": 1, "order_id": "A1"} was added.' in ran.said
    assert 'to equal "cancelled". It was "paid".' in ran.said
    assert postgres.leftovers == []


def test_twenty_trials_at_once_each_have_their_own_data(run, postgres, tmp_path_factory):
    inputs = {"sql": REFUND, "company": str(tmp_path_factory.mktemp("meeting"))}
    one_row = {"state": {"sqlite": "own.db", "query": "SELECT a FROM t", "rows": 1}}
    ran = run((inputs, ONE_REFUND, one_row), url=postgres.url(), trials=20)
    assert (ran.case.trials, ran.case.passed) == (20, 20), ran.said
    assert postgres.leftovers == []


@contextlib.contextmanager
def interrupted(when):
    over = threading.Event()

    def watch():
        while not over.wait(0.1):
            if when():
                return os.kill(os.getpid(), signal.SIGINT)
        return None

    threading.Thread(target=watch).start()
    try:
        yield
    finally:
        over.set()


def test_a_cancelled_run_leaves_no_database_and_clears_away_an_expired_runs(run, postgres):
    dead, live = "crewgate_00000000dead", "crewgate_00000000beef"
    for role, until in ((dead, "2020-01-01"), (live, "infinity")):
        postgres.execute(f"CREATE ROLE {role} VALID UNTIL '{until}' ROLE CURRENT_USER", "tester")
        postgres.execute(f"CREATE DATABASE {role} OWNER {role}", "tester")
    sleepers = "SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'"
    with interrupted(lambda: postgres.execute(sleepers)):
        ran = run(({"sql": "SELECT pg_sleep(99)"}, CANCELLED), url=postgres.url(), trials=3)
    assert "SIGINT" in ran.report.problem
    assert postgres.leftovers == [live, live]
    postgres.execute(f"DROP DATABASE {live}")
    postgres.execute(f"DROP ROLE {live}")


@pytest.mark.parametrize(
    ("url", "seed", "message"),
    [
        (lambda server: None, "", "names the server SERVER, but crewgate was given no value"),
        (lambda server: server.url().replace("@", "@@"), "", "percent-encoded"),
        (lambda server: server.url("nobody"), "", "password authentication failed"),
        (lambda server: server.url("guest"), "", "Give its user CREATEDB and CREATEROLE."),
        (lambda server: server.url(), "SELECT 1;\nSELEC 2", "seed.sql:2 failed: syntax error"),
        (lambda server: server.url(), "BEGIN; CREATE TABLE t ()", "BEGIN with no COMMIT"),
        (lambda server: server.url(), "CREATE TABLE t (a int);\nCOPY t FROM stdin;", "--inserts"),
    ],
)
def test_a_server_or_seed_that_will_not_do_is_an_error(lab, run, postgres, url, seed, message):
    lab.write({"seed.sql": seed})
    ran = run(({"sql": CANCEL}, CANCELLED), url=url(postgres))
    assert ran.report.verdict == "error"
    assert message in ran.report.problem
    assert PASSWORD not in ran.report.problem
    assert postgres.leftovers == []


@pytest.fixture
def started(monkeypatch):
    """The names of this test's service containers. Other tests have theirs on the same engine."""
    names = []

    @contextlib.asynccontextmanager
    async def noting(*arguments, **host):
        async with container(*arguments, **host) as box:
            names.append(box.name)
            yield box

    monkeypatch.setattr("evaluator.sandbox.docker.postgres.container", noting)
    return names


def assert_removed(name):
    assert eventually(lambda: not engine().api.containers(all=True, filters={"name": name}))


@pytest.mark.docker
@pytest.mark.slow
def test_a_service_container_is_started_from_the_suite_and_removed(run, started):
    ran = run(({"sql": REFUND}, ONE_REFUND, state()), image=postgres_image(), trials=2)
    outcomes = [[check.outcome for check in record.checks] for record in ran.case.records]
    assert outcomes == [["pass", "fail"]] * 2, ran.said
    assert_removed(*started)


@pytest.mark.docker
@pytest.mark.slow
def test_a_cancelled_run_leaves_no_service_container(run, started):
    with interrupted(lambda: started):
        ran = run(({"sql": "SELECT pg_sleep(99)"}, CANCELLED), image=postgres_image())
    assert "SIGINT" in ran.report.problem
    assert_removed(*started)


@pytest.mark.docker
def test_an_image_without_postgresql_is_an_error(run):
    ran = run(({"sql": CANCEL}, CANCELLED), image=base_image())
    assert "The image needs bash, initdb, pg_ctl" in ran.report.problem
