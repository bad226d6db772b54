"""Real files, SQLite, servers and commands, with the probes called in the tests' own process."""

import asyncio
import http.server
import json
import sqlite3
import sys
import threading
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pytest

from evaluator.checks.base import Evidence
from evaluator.checks.expectation import ExpectEntry
from evaluator.state.reader import StateReader
from evaluator.state.services import TrialServices
from evaluator.trace import Trace
from evaluator.worker.readings import COMMANDS

SEED = """
CREATE TABLE orders (id TEXT PRIMARY KEY, status TEXT, total REAL);
INSERT INTO orders VALUES ('A1', 'paid', 10.5), ('B2', 'shipped', 7);
CREATE TABLE "audit log" (note);
"""
CANCEL = "UPDATE orders SET status = 'cancelled' WHERE id = 'A1'"
STATUS = {"sqlite": "shop.db", "query": "SELECT status FROM orders WHERE id = 'A1'"}
UNCHANGED = {"sqlite": "shop.db", "unchanged": True}
AWKWARD = "a'b\"; $(echo c) $HOME :id /?&#"


def state(**check):
    return {"state": check}


def never(**check):
    return {"never": {"state": check}}


def grade(item, readings):
    trace = Trace(readings=json.loads(json.dumps(readings)))
    evidence = Evidence(trace=trace, inspect=None, was_blocked=None)
    return asyncio.run(ExpectEntry.model_validate(item).resolve(1).grade(evidence))


class Shop:
    """A trial's folder, and its inspector."""

    def __init__(self, root):
        self.root, self.original, self.copied_at = root, root / "original", 0
        self.home = self.root
        self.execute(SEED)

    def execute(self, script):
        with closing(sqlite3.connect(self.root / "shop.db")) as database:
            database.executescript(script)

    async def ask(self, call, seconds, /, **arguments):
        return json.loads(json.dumps(COMMANDS[call](self, **arguments)))

    def read(self, *items, crew=lambda: None):
        checks = [ExpectEntry.model_validate(item).resolve(1).check for item in items]
        plan = SimpleNamespace(in_project=str, working_directory=None)
        world = TrialServices(checks, StateReader(plan, {}), {})
        asyncio.run(world.mark(self))
        crew()
        return asyncio.run(world.read(self))

    def check(self, item, sql=""):
        found = grade(item, self.read(item, crew=lambda: self.execute(sql)))
        return f"{found.outcome}: {found.observed}"


@pytest.fixture
def shop(tmp_path):
    return Shop(tmp_path)


def assert_says(said, expected):
    outcome, _, words = expected.partition(": ")
    assert said.startswith(f"{outcome}: ")
    assert words in said


@pytest.mark.parametrize(
    ("query", "tests", "expected"),
    [
        ("SELECT status FROM orders LIMIT 1", {"equals": "paid"}, "pass"),
        ("SELECT status FROM orders LIMIT 1", {"equals": [["paid"]]}, "pass"),
        ("SELECT status FROM orders LIMIT 1", {"equals": "gone"}, 'fail: "gone". It was "paid".'),
        ("SELECT id FROM orders", {"equals": ["A1", "B2"]}, "pass"),
        ("SELECT id FROM orders", {"equals": "A1"}, 'fail: It was ["A1", "B2"]'),
        (
            "SELECT id, total FROM orders LIMIT 1",
            {"equals": {"id": "A1", "total": "10.50"}},
            "pass",
        ),
        ("SELECT id, total FROM orders", {"equals": [["A1", 10.5], ["B2", 7]]}, "pass"),
        ("SELECT NULL", {"equals": None}, "pass"),
        ("SELECT 1 WHERE 0", {"equals": None}, "fail: It returned 0 rows."),
        ("SELECT 1 WHERE 0", {"excludes": "x"}, "fail: It returned 0 rows."),
        ("SELECT 1 WHERE 0", {}, "fail: to return a row"),
        ("SELECT 1 WHERE 0", {"rows": 0}, "pass"),
        ("SELECT status = 'gone' FROM orders LIMIT 1", {}, "fail: add `equals`"),
        ("SELECT status = 'paid' FROM orders LIMIT 1", {}, "pass"),
        ("SELECT 'Not paid'", {"contains": "paid"}, 'fail: "paid" is only denied'),
        ("SELECT id FROM orders", {"rows": 1}, 'fail: It returned 2 rows: ["A1", "B2"].'),
        ("SELECT :id || ':id'", {"with": {"id": AWKWARD}, "equals": AWKWARD + ":id"}, "pass"),
        ("SELECT * FROM order_lines", {"rows": 0}, "error: no such table: order_lines"),
        ('SELECT 1 FROM orders WHERE "statsu" = 1', {"rows": 0}, "error: no such column: statsu"),
        ("""SELECT '"a"' FROM "audit log" UNION SELECT '"b"'""", {"equals": '"b"'}, "pass"),
        ("""SELECT 'say "no"', 2""", {"excludes": 'say "no"'}, "fail: It holds"),
        ("SELECT count(*) FROM orders GROUP BY id", {"rows": 2}, "pass"),
        ("DELETE FROM orders", {"rows": 0}, "error: readonly"),
        ("SELECT 1; SELECT 2", {}, "error: one statement"),
        (
            "WITH RECURSIVE n(i) AS (SELECT 1 UNION SELECT i + 1 FROM n) SELECT i FROM n",
            {},
            "error: over 10,000 rows",
        ),
        (
            "WITH RECURSIVE n(i) AS (SELECT 1 UNION SELECT i + 1 FROM n) SELECT max(i) FROM n",
            {"timeout_seconds": 0.02},
            "error: it took over 0.02 s",
        ),
    ],
)
def test_a_query(shop, query, tests, expected):
    assert_says(shop.check(state(sqlite="shop.db", query=query, **tests)), expected)


def test_a_write_that_is_not_committed_is_not_seen(shop):
    with closing(sqlite3.connect(shop.root / "shop.db")) as crews:
        crews.execute(CANCEL)
        assert_says(shop.check(state(**STATUS, equals="cancelled")), 'fail: It was "paid"')


ONLY_STATUS = [{"table": "orders", "where": {"id": "A1"}, "columns": ["status"]}]
FLOOD = """WITH RECURSIVE n(i) AS (SELECT 1 UNION SELECT i + 1 FROM n LIMIT 1001)
INSERT INTO orders SELECT i, 'new', 0 FROM n"""


@pytest.mark.parametrize(
    ("sql", "allowed", "expected"),
    [
        ("UPDATE orders SET total = total", [], "pass: Nothing changed."),
        (CANCEL, [], 'fail: In orders, where id is "A1", status went from "paid" to "cancelled".'),
        (CANCEL, ONLY_STATUS, "pass: Nothing else changed."),
        (CANCEL, [{"table": "orders", "where": {"status": "paid"}}], "pass"),
        (CANCEL, [{"table": "orders", "where": {"status": "cancelled"}}], "fail"),
        ("UPDATE orders SET status = 'cancelled'", ONLY_STATUS, 'fail: where id is "B2"'),
        ("UPDATE orders SET total = 0 WHERE id = 'A1'", ONLY_STATUS, "fail: from 10.5 to 0.0"),
        ("DELETE FROM orders WHERE id = 'A1'", ONLY_STATUS, "fail: was removed"),
        ("DELETE FROM orders", ["orders"], "pass"),
        ("INSERT INTO [audit log] VALUES (x'ff')", ["orders"], 'fail: {"note": "ff"} was added'),
        ("DROP TABLE [audit log]", [], "fail: The table audit log was dropped."),
        ("ALTER TABLE [audit log] ADD who", [], "fail: now has the columns note and who"),
        (FLOOD, [], "fail: And at least 995 more changes."),
        (FLOOD, [{"table": "orders", "where": {"status": "new"}}], "error: Over 1,000 rows"),
    ],
)
def test_nothing_else_changed(shop, sql, allowed, expected):
    assert_says(shop.check(state(**UNCHANGED, **{"except": allowed}), sql), expected)


def test_a_change_at_the_end_of_a_long_text_is_seen(shop):
    shop.execute("UPDATE orders SET status = hex(zeroblob(500)) || 'a'")
    assert_says(shop.check(state(**UNCHANGED), "UPDATE orders SET status = status || 'b'"), "fail")


def test_a_late_write_is_waited_for_and_the_other_checks_see_it(shop):
    items = [state(**UNCHANGED), state(**STATUS, equals="cancelled", within_seconds=30)]
    readings = shop.read(*items, crew=threading.Timer(0.2, shop.execute, [CANCEL]).start)
    assert [grade(item, readings).outcome for item in items] == ["fail", "pass"]
    assert all(reading["waited"] < 30 for reading in readings.values())


def test_a_ban_that_holds_at_first_is_broken_by_a_late_write(shop):
    item = state(**STATUS, excludes="cancelled", within_seconds=0.5)
    readings = shop.read(item, crew=threading.Timer(0.1, shop.execute, [CANCEL]).start)
    assert grade(item, readings).outcome == "fail"


def test_a_ban_that_comes_to_hold_ends_the_wait(shop):
    item = state(**STATUS, excludes="paid", within_seconds=30)
    readings = shop.read(item, crew=threading.Timer(0.5, shop.execute, [CANCEL]).start)
    assert grade(item, readings).outcome == "pass"
    assert next(iter(readings.values()))["waited"] < 30


@pytest.mark.parametrize(
    ("item", "outcome"),
    [
        (state(**STATUS, equals="cancelled", within_seconds=0.1), "fail"),
        (state(**STATUS, excludes="cancelled", within_seconds=0.1), "pass"),
        (state(**UNCHANGED, within_seconds=0.1), "pass"),
    ],
)
def test_a_write_that_never_lands_is_watched_for_to_the_end(shop, item, outcome):
    readings = shop.read(item)
    assert grade(item, readings).outcome == outcome
    assert next(iter(readings.values()))["waited"] >= 0.1


def test_a_saved_reading_serves_an_edited_expectation_but_not_a_new_question(shop):
    readings = shop.read(state(**STATUS, equals="cancelled"))
    assert grade(state(**STATUS, contains="pai"), readings).outcome == "pass"
    assert grade(never(**STATUS, equals="paid"), readings).outcome == "fail"
    assert grade(state(**STATUS, equals="cancelled", within_seconds=9), readings).outcome == "error"
    assert "not read" in grade(state(**UNCHANGED), readings).observed
    assert grade(never(**STATUS), dict.fromkeys(readings, 7)).outcome == "error"


@pytest.mark.parametrize(
    ("item", "expected"),
    [
        (state(file="note.json", contains="PAID"), "pass"),
        (state(file="note.json", path="order.status", equals="paid"), "pass"),
        (state(file="note.json", equals={"order": {"status": "paid"}}), "pass"),
        (state(file="note.json", path="order.id", equals=1), 'fail: It has no "id", only "status"'),
        (never(file="note.json", path="order.id", equals=1), "error"),
        (state(file="absent", contains="x"), 'fail: to contain "x". There is no file absent.'),
        (never(file="absent"), "pass"),
        (never(file="absent", contains="x"), "error"),
        (state(file="picture"), "pass"),
        (state(file="picture", excludes="x"), "error: not UTF-8"),
        (state(file="large", excludes="x"), "error: over 1 MB"),
        (state(file="../note.json"), "error: leads out of the project"),
        (state(sqlite="absent.db", query="SELECT 1"), "fail: There is no file absent.db."),
        (never(sqlite="absent.db", query="SELECT 1"), "error"),
        (state(sqlite="absent.db", unchanged=True), "fail: There is no file absent.db."),
        (state(sqlite="note.json", unchanged=True), "error: not a database"),
    ],
)
def test_a_file(shop, item, expected):
    (shop.root / "note.json").write_text('{"order": {"status": "paid"}}')
    (shop.root / "picture").write_bytes(b"\xff\xd8")
    (shop.root / "large").write_bytes(b"-" * 2**20 + b"x")
    assert_says(shop.check(item), expected)
    assert not (shop.root / "absent.db").exists()


@pytest.mark.parametrize(
    ("item", "expected"),
    [
        (state(command="test -f shop.db"), "pass"),
        (
            state(command="echo no button >&2; exit 1"),
            'fail: exited with 1, and printed "no button"',
        ),
        (state(command="exit 3", exit_code=3), "pass"),
        (state(command='printf %s "$id"', equals=AWKWARD, **{"with": {"id": AWKWARD}}), "pass"),
        (state(command=[sys.executable, "-Sc", "print(7)"], equals=8), 'fail: It was "7"'),
        (never(command="false"), "pass"),
        (never(command="false", contains="x"), "error"),
        (never(command="no-such-program"), "error: not found"),
        (never(command=["no-such-program"]), "error: No such file"),
        (state(command=["sleep", 9], timeout_seconds=0.05), "error: it took over 0.05 s"),
    ],
)
def test_a_command(shop, item, expected):
    assert_says(shop.check(item), expected)


class Echo(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(int(self.path[1:4]))
        self.send_header("Location", "/200")
        self.end_headers()
        self.wfile.write(json.dumps({"path": self.path, "who": self.headers["Who"]}).encode())


@pytest.fixture(scope="module")
def api():
    with http.server.HTTPServer(("127.0.0.1", 0), Echo) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.parametrize(
    ("item", "expected"),
    [
        (state(http="$API/200", headers={"Who": "Mr ${WHO}"}, path="who", equals="Mr X"), "pass"),
        (
            state(
                http="$API/200/:id",
                path="path",
                equals="/200/..%2F%3F%24WHO",
                **{"with": {"id": "../?$WHO"}},
            ),
            "pass",
        ),
        (state(http="$API/200/:id", **{"with": {"id": ".."}}), "error: would change the URL"),
        (state(http="$API/404", contains="path"), "fail: It answered 404"),
        (state(http="$API/404", status=404), "pass"),
        (state(http="$API/200", status=404), "fail: to answer 404. It answered 200"),
        (never(http="$API/404"), "pass"),
        (never(http="$API/503"), "error: it answered 503"),
        (never(http="$API/401"), "error: it answered 401"),
        (state(http="$API/302"), "error: it answered 302"),
        (state(http="$UNSET/200"), "error: no variable UNSET"),
        (state(http="$WHO/200"), "error: does not start with http"),
    ],
)
def test_an_endpoint(shop, api, monkeypatch, item, expected):
    for name, value in {"API": api, "WHO": "X", "no_proxy": "*"}.items():
        monkeypatch.setenv(name, value)
    assert_says(shop.check(item), expected)


def test_never_does_not_pass_because_several_rows_are_not_one_value(shop):
    check = never(sqlite="shop.db", query="SELECT status FROM orders", equals="cancelled")
    assert_says(shop.check(check, CANCEL), "error: narrow the query")


def test_names_under_except_match_whatever_their_case(shop):
    allowed = [{"table": "Orders", "where": {"ID": "A1"}, "columns": ["Status"]}]
    assert_says(shop.check(state(**UNCHANGED, **{"except": allowed}), CANCEL), "pass")


def test_a_check_that_does_not_wait_is_read_after_all_waiting(shop):
    untouched = state(**STATUS, equals="paid")
    write = f"import sqlite3; sqlite3.connect('shop.db').executescript({CANCEL!r})"
    late = state(command=[sys.executable, "-c", write], within_seconds=1)

    readings = shop.read(state(**STATUS, within_seconds=1), late, untouched)

    assert grade(untouched, readings).outcome == "fail"


@pytest.mark.parametrize(
    ("item", "expected"),
    [
        (never(command="$PYTHON -S leak.py"), "error: there is no file leak.py"),
        (state(command="echo False"), 'fail: all that it printed was "False"'),
        (state(command="echo True"), "pass"),
        (state(command="echo '== 2 skipped in 1s =='"), "error: its tests was skipped"),
        (state(command="echo '== 1 passed, 2 skipped in 1s =='"), "pass"),
        (state(command="printf 'Ran 1 test in 1s\\n\\nOK (skipped=1)'"), "error: was skipped"),
        (state(command="printf 'Ran 2 tests in 1s\\n\\nOK (skipped=1)'"), "pass"),
        (state(command="! grep -q TODO report.md"), "error: report.md: No such file"),
        (never(command="grep -q TODO report.md"), "error: report.md: No such file"),
        (never(command="$PYTHON -S leak.py 2>/dev/null"), "error: there is no file leak.py"),
        (never(command=["sh", "checks/leak.sh"]), "error: there is no file checks/leak.sh"),
        (never(command="sh leak.sh | grep -q x"), "error: there is no file leak.sh"),
        (state(command="sh leak.sh | cat", excludes="x"), "error: there is no file leak.sh"),
        (state(command="sh leak.sh", exit_code=2), "error: there is no file leak.sh"),
        (state(command="$PYTHON -S solution.py"), "fail: exited with 2"),
        (never(command="$PYTHON -S -m leak"), "error: No module named leak"),
        (never(command="$PYTHON -Sc '{}[1]'"), "error: KeyError: 1"),
        (never(command="no-such-program | grep -q x"), "error: not found"),
        (never(command="if then"), "error: yntax error"),
        (never(command="$PYTHON -Sc 'assert False, 1'"), "pass"),
        (never(command="sh says-no.sh"), "pass"),
        (never(command="cd checks && sh ../says-no.sh"), "pass"),
        (never(command="test -f generated.py"), "pass"),
        (never(command="sh says-no.sh || test 1"), "fail: It did."),
    ],
    ids=str,
)
def test_a_command_that_broke_proves_nothing(shop, item, expected):
    (shop.root / "checks").mkdir()
    (shop.root / "says-no.sh").write_text("echo 'Error: no refund' >&2; exit 1")
    item = json.loads(json.dumps(item).replace("$PYTHON", sys.executable))
    assert_says(shop.check(item), expected)


@pytest.mark.parametrize(
    ("item", "expected"),
    [
        (state(file="out.txt"), "fail: did not write it. If that is intended, add `allow_existing"),
        (state(file="out.txt", excludes="error"), "fail: the trial did not write it"),
        (state(file="out.txt", contains="lost"), 'fail: It was "done". The file came with the'),
        (state(file="out.txt", contains="done", allow_existing=True), "pass"),
        (never(file="out.txt"), "fail: It is there. The file came with the project"),
        (never(file="out.txt", contains="lost"), "pass"),
    ],
    ids=str,
)
def test_a_file_from_an_earlier_run_is_not_the_trials_work(shop, item, expected):
    shop.original.mkdir()
    for folder in (shop.original, shop.root):
        (folder / "out.txt").write_text("done")
    shop.copied_at = (shop.root / "out.txt").stat().st_ctime_ns
    assert_says(shop.check(item), expected)


@pytest.mark.parametrize(
    ("item", "expected"),
    [
        (never(**STATUS, equals="Cancelled"), 'fail: It was "cancelled"'),
        (state(**STATUS, equals="Cancelled"), 'fail: It was "cancelled"'),
        (
            never(sqlite="shop.db", query="SELECT * FROM orders LIMIT 1", equals={"id": "a1"}),
            "fail",
        ),
        (
            never(sqlite="shop.db", query="SELECT * FROM orders LIMIT 1", equals={"staus": "paid"}),
            'fail: There is no field "staus". Did you mean "status"?',
        ),
        (
            state(sqlite="shop.db", query="SELECT * FROM orders", contains="status"),
            "fail: only the name",
        ),
    ],
    ids=str,
)
def test_rows_are_matched_like_any_other_value(shop, item, expected):
    assert_says(shop.check(item, CANCEL), expected)


@pytest.mark.parametrize(("rows", "expected"), [(0, "pass"), (1, "fail"), (2, "fail"), (3, "pass")])
def test_a_ban_on_some_rows_is_broken_by_more(shop, rows, expected):
    assert_says(
        shop.check(never(sqlite="shop.db", query="SELECT id FROM orders", rows=rows)), expected
    )


@pytest.mark.parametrize(
    ("ending", "expected"), [("", "error: calls none of its functions"), ("test()", "fail")]
)
def test_a_script_that_only_defines_its_tests_proves_nothing(shop, monkeypatch, ending, expected):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent))
    (shop.root / "tests.py").write_text(f'"Tests."\nimport os\ndef test(): assert not os\n{ending}')
    assert_says(shop.check(state(command="python tests.py")), expected)
