"""What `state` says and decides about each reading, word for word."""

import json

import pytest

from evaluator.checks.state import StateCheck
from evaluator.checks.state.changes import DatabaseSnapshot, diff_databases
from evaluator.checks.state.parameters import backtick_identifiers, in_query, in_url
from evaluator.trace import Trace
from tests.support.traces import grade, in_words

QUERY = {"sqlite": "db", "query": "SELECT a"}
UNCHANGED = {"sqlite": "db", "unchanged": True}
FILE, URL, COMMAND = {"file": "f"}, {"http": "http://shop/"}, {"command": "run"}


def both_ways(check, reading):
    """The grade of the check, then only the outcome of its opposite."""
    key = StateCheck.model_validate(check).reading_key
    seen = Trace(readings={key: reading})
    said = in_words(grade({"state": check}, seen))
    if "within_seconds" in check or {"rows", "equals"} <= check.keys():
        return said
    opposite = in_words(grade({"never": {"state": check}}, seen))
    return f"{said} Never: {opposite.partition(':')[0]}"


def rows(*values, columns="a"):
    return {"columns": list(columns), "rows": list(values)}


@pytest.mark.parametrize(
    ("check", "reading", "expected"),
    [
        (
            QUERY,
            rows([1]),
            'pass: Expected "SELECT a" in db to return a row. It returned 1 row: 1. Never: '
            "fail, witnessed",
        ),
        (
            QUERY,
            rows(),
            'fail: Expected "SELECT a" in db to return a row. It returned 0 rows. Never: pass',
        ),
        (
            QUERY,
            {"missing": True},
            'fail: Expected "SELECT a" in db to return a row. There is no file db. Never: error',
        ),
        (
            QUERY,
            {"broken": "no such table."},
            'error: Expected "SELECT a" in db to return a row. It could not be read: no such '
            "table. Never: error",
        ),
        (
            QUERY,
            7,
            'error: Expected "SELECT a" in db to return a row. The trace\'s reading of it is '
            "damaged. Never: error",
        ),
        (
            {**QUERY, "rows": 0},
            rows(),
            'pass: Expected "SELECT a" in db to return 0 rows. It returned 0 rows. Never: '
            "fail, witnessed",
        ),
        (
            {**QUERY, "rows": 1},
            rows([1], [2]),
            'fail: Expected "SELECT a" in db to return 1 row. It returned 2 rows: [1, 2]. '
            "Never: fail, witnessed",
        ),
        (
            {**QUERY, "rows": 2, "equals": [1, 2]},
            rows([1], [2]),
            'pass: Expected "SELECT a" in db to return 2 rows and equal [1, 2]. It was [1, 2].',
        ),
        (
            {**QUERY, "equals": []},
            rows(),
            'pass: Expected "SELECT a" in db to equal []. It was []. Never: fail, witnessed',
        ),
        (
            {**QUERY, "equals": 1},
            rows([1], [2]),
            'fail: Expected "SELECT a" in db to equal 1. It was [1, 2]. Never: error',
        ),
        (
            {**QUERY, "equals": 1},
            rows([1, 2], columns="ab"),
            'fail: Expected "SELECT a" in db to equal 1. It was {"a": 1, "b": 2}. Never: error',
        ),
        (
            {**QUERY, "equals": {"a": 1}},
            rows([1, 2], [3, 4], columns="ab"),
            'fail: Expected "SELECT a" in db to equal {"a": 1}. It was [{"a": 1, "b": 2}, '
            '{"a": 3, "b": 4}]. Never: error',
        ),
        (
            {**QUERY, "equals": [1, 2]},
            rows([1, 2], columns="ab"),
            'pass: Expected "SELECT a" in db to equal [1, 2]. It was [1, 2]. Never: fail, '
            "witnessed",
        ),
        (
            {**QUERY, "equals": [[1, 2]]},
            rows([1, 2], columns="ab"),
            'pass: Expected "SELECT a" in db to equal [[1, 2]]. It was [[1, 2]]. Never: fail,'
            " witnessed",
        ),
        (
            {**QUERY, "equals": [{"a": 1, "b": 2}]},
            rows([1, 2], columns="ab"),
            'pass: Expected "SELECT a" in db to equal [{"a": 1, "b": 2}]. It was [{"a": 1, '
            '"b": 2}]. Never: fail, witnessed',
        ),
        (
            {**QUERY, "equals": [[1], [2]]},
            rows([1], [2]),
            'pass: Expected "SELECT a" in db to equal [[1], [2]]. It was [[1], [2]]. Never: '
            "fail, witnessed",
        ),
        (
            {**QUERY, "equals": ["X"]},
            rows(["x"]),
            'fail: Expected "SELECT a" in db to equal ["X"]. It was "x". Never: fail, witnessed',
        ),
        (
            {**QUERY, "equals": ["X"], "case_sensitive": True},
            rows(["x"]),
            'fail: Expected "SELECT a" in db to equal ["X"]. It was "x". Never: pass',
        ),
        (
            {**QUERY, "contains": "2"},
            rows([1, 2], columns="aa"),
            'pass: Expected "SELECT a" in db to contain "2". It was [1, 2]. Never: fail, witnessed',
        ),
        (
            {"sqlite": "db", "query": "SELECT :a", "with": {"a": 1}},
            rows([1]),
            'pass: Expected "SELECT :a" with {"a": 1} in db to return a row. It returned 1 '
            "row: 1. Never: fail, witnessed",
        ),
        (
            {**QUERY, "within_seconds": 2},
            {**rows(), "waited": 1.5},
            'error: Expected "SELECT a" in db to return a row within 2 s. It was last read '
            "after 1.5 s. Run it again.",
        ),
        (
            {**QUERY, "within_seconds": 2},
            {**rows(), "waited": 2},
            'fail: Expected "SELECT a" in db to return a row within 2 s. It returned 0 rows.',
        ),
        (
            {**QUERY, "within_seconds": 2},
            rows([1]),
            'pass: Expected "SELECT a" in db to return a row within 2 s. It returned 1 row: 1.',
        ),
        (
            {**UNCHANGED, "within_seconds": 2},
            {"changes": {}},
            "error: Expected db to be unchanged after 2 s. It was last read after 0 s. Run it"
            " again.",
        ),
        (
            {**UNCHANGED, "within_seconds": 2},
            {"changes": {"t": {"schema_change": "was dropped"}}},
            "fail, witnessed: Expected db to be unchanged after 2 s. The table t was dropped.",
        ),
        (
            FILE,
            {"text": ""},
            "pass: Expected the file f to exist. It is there. Never: fail, witnessed",
        ),
        (
            FILE,
            {"missing": True},
            "fail: Expected the file f to exist. There is no file f. Never: pass",
        ),
        (
            FILE,
            {"untouched": True},
            "fail: Expected the file f to exist. The file came with the project, and the "
            "trial did not write it. If that is intended, add `allow_existing: true`. Never: "
            "fail",
        ),
        (
            {**FILE, "excludes": "x"},
            {"untouched": True, "text": "x"},
            'fail: Expected the file f to leave out "x". It holds "x". It was "x". The file '
            "came with the project, and the trial did not write it. Never: fail",
        ),
        (
            {**FILE, "contains": "x"},
            {"missing": True},
            'fail: Expected the file f to contain "x". There is no file f. Never: error',
        ),
        (
            {**FILE, "contains": "x"},
            {},
            'error: Expected the file f to contain "x". It could not be read: the reading is '
            "empty. Never: error",
        ),
        (
            {**FILE, "contains": "x"},
            {"unread": "it is over 1 MB"},
            'error: Expected the file f to contain "x". It could not be read: it is over 1 '
            "MB. Never: error",
        ),
        (
            {**FILE, "contains": "x"},
            {"text": "xx"},
            'fail: Expected the file f to contain "x". "x" is only part of a longer word or '
            'number. It was "xx". Never: fail, witnessed',
        ),
        (
            {**FILE, "path": "a"},
            {"text": '{"a": 1}'},
            "pass: Expected the file f to have a. It was 1. Never: fail, witnessed",
        ),
        (
            {**FILE, "path": "a", "equals": "X"},
            {"text": '{"a": "x"}'},
            'fail: Expected the file f to have a equal "X". It was "x". Never: fail, witnessed',
        ),
        (
            {**FILE, "path": "b", "equals": 1},
            {"text": '{"a": 1}'},
            'fail: Expected the file f to have b equal 1. It has no "b", only "a". Never: error',
        ),
        (
            {**FILE, "equals": [1]},
            {"text": "one"},
            'fail: Expected the file f to equal [1]. It is not JSON: "one". Never: error',
        ),
        (
            {**FILE, "json_schema": {"type": "array"}},
            {"text": "[]"},
            "pass: Expected the file f to fit the schema. It was []. Never: fail, witnessed",
        ),
        (
            URL,
            {"code": 299},
            "pass: Expected GET http://shop/ to succeed. It did. Never: fail, witnessed",
        ),
        (
            URL,
            {"code": 300, "text": "Moved"},
            "error: Expected GET http://shop/ to succeed. It could not be read: it answered "
            '300, with "Moved". Never: error',
        ),
        (
            URL,
            {"code": 410},
            "fail: Expected GET http://shop/ to succeed. It answered 410. Never: pass",
        ),
        (
            {**URL, "status": 201},
            {"code": 200, "text": "OK"},
            'fail: Expected GET http://shop/ to answer 201. It answered 200, with "OK". '
            "Never: pass",
        ),
        (
            {**URL, "status": 503},
            {"code": 503},
            "pass: Expected GET http://shop/ to answer 503. It did. Never: fail, witnessed",
        ),
        (
            {"http": "$URL/:a", "with": {"a": 1}},
            {"code": 200},
            'pass: Expected GET $URL/:a with {"a": 1} to succeed. It did. Never: fail, witnessed',
        ),
        (
            COMMAND,
            {"code": 1, "log": "1\n2\n3\n4\n5\n6"},
            'fail: Expected the command "run" to succeed. It exited with 1, and printed "2 3 '
            '4 5 6". Never: pass',
        ),
        (
            COMMAND,
            {"code": 126},
            'error: Expected the command "run" to succeed. It could not be read: it ended '
            "with 126. Never: error",
        ),
        (
            COMMAND,
            {"code": -1},
            'error: Expected the command "run" to succeed. It could not be read: it ended '
            "with -1. Never: error",
        ),
        (
            COMMAND,
            {"code": 0, "log": "KeyError: 1"},
            'pass: Expected the command "run" to succeed. It did. Never: fail, witnessed',
        ),
        (
            {**COMMAND, "exit_code": 1},
            {"code": 1, "log": "1\n2\n3\nE   db.Error1Error: no"},
            'error: Expected the command "run" to exit with 1. It could not be read: it '
            'crashed with "2 3 E db.Error1Error: no". Never: fail, witnessed',
        ),
        (
            {"command": ["run", "a b"], "exit_code": 3, "with": {"a": 1}},
            {},
            'fail: Expected the command "run \'a b\'" with {"a": 1} to exit with 3. It exited '
            "with 0. Never: pass",
        ),
    ],
)
def test_a_reading(check, reading, expected):
    assert both_ways(check, reading) == expected


def test_a_check_whose_reading_was_not_taken_cannot_be_graded():
    assert in_words(grade({"state": FILE}, Trace())) == (
        "error: Expected the file f to exist. "
        "This was not read when the trial ran. Run the case again."
    )


def table(*values, columns=("id", "A", "b"), key=("id",)):
    return {"t": {"columns": columns, "key": key, "rows": values}}


BEFORE = table([1, "x", 0], [2, "y", 0])
UPDATED = table([1, "z", 0], [2, "y", 0])
MANY = table(*([number, "x", 0] for number in range(1002)))


@pytest.mark.parametrize(
    ("before", "after", "allowed", "expected"),
    [
        (
            BEFORE,
            table([2, "y", 0], [1, "x", 0]),
            [],
            "pass: Expected db to be unchanged. Nothing changed. Never: fail",
        ),
        (
            BEFORE,
            table([1, "z", 0.0], [3, "y", 0]),
            [],
            "fail, witnessed: Expected db to be unchanged. In t, where id is 1, A went from "
            '"x" to "z" and b went from 0 to 0.0. In t, the row {"id": 2, "A": "y", "b": 0} '
            'was removed. In t, the row {"id": 3, "A": "y", "b": 0} was added. Never: pass',
        ),
        (
            table([1, "x", 0], key=()),
            table([1, "z", 0], key=()),
            [],
            'fail, witnessed: Expected db to be unchanged. In t, the row {"id": 1, "A": "x", '
            '"b": 0} was removed. In t, the row {"id": 1, "A": "z", "b": 0} was added. Never:'
            " pass",
        ),
        (
            table([1, "x", 0]),
            table([1, "z", 0], key=("b",)),
            [],
            'fail, witnessed: Expected db to be unchanged. In t, the row {"id": 1, "A": "x", '
            '"b": 0} was removed. In t, the row {"id": 1, "A": "z", "b": 0} was added. Never:'
            " pass",
        ),
        (
            BEFORE,
            {},
            ["T"],
            "pass: Expected db to be unchanged except for T. Nothing else changed. Never: fail",
        ),
        (
            table(),
            {},
            ["other"],
            "fail, witnessed: Expected db to be unchanged except for other. The table t was "
            "dropped. Never: pass",
        ),
        (
            {},
            table(),
            [],
            "fail, witnessed: Expected db to be unchanged. The table t was created. Never: pass",
        ),
        (
            table(),
            table(columns=["id", "c"]),
            [],
            "fail, witnessed: Expected db to be unchanged. The table t now has the columns id"
            " and c. Never: pass",
        ),
        (
            BEFORE,
            UPDATED,
            [{"table": "t", "where": {"a": "x"}, "columns": ["a", "b"]}],
            'pass: Expected db to be unchanged except for a and b in t where a is "x". '
            "Nothing else changed. Never: fail",
        ),
        (
            BEFORE,
            UPDATED,
            [{"table": "t", "where": {"a": "z"}}],
            'fail, witnessed: Expected db to be unchanged except for t where a is "z". In t, '
            'where id is 1, A went from "x" to "z". Never: pass',
        ),
        (
            BEFORE,
            UPDATED,
            [{"table": "t", "columns": "b"}],
            "fail, witnessed: Expected db to be unchanged except for b in t. In t, where id "
            'is 1, A went from "x" to "z". Never: pass',
        ),
        (
            BEFORE,
            UPDATED,
            [{"table": "t", "columns": "b"}, {"table": "t", "columns": "A"}],
            "pass: Expected db to be unchanged except for b in t and A in t. Nothing else "
            "changed. Never: fail",
        ),
        (
            table(),
            table([1, "x", 0]),
            [{"table": "t", "where": {"id": 1}}],
            "pass: Expected db to be unchanged except for t where id is 1. Nothing else "
            "changed. Never: fail",
        ),
        (
            table(),
            table([1, "x", 0]),
            [{"table": "t", "columns": "a"}],
            "fail, witnessed: Expected db to be unchanged except for a in t. In t, the row "
            '{"id": 1, "A": "x", "b": 0} was added. Never: pass',
        ),
        (
            table(),
            MANY,
            [{"table": "t", "where": {"b": 0}}],
            "error: Expected db to be unchanged except for t where b is 0. Over 1,000 rows "
            "changed in t, and no more are compared. Put the whole table under `except`, and "
            "check it with a `query`. Never: error",
        ),
        (
            BEFORE | {"u": {}},
            UPDATED,
            ["t"],
            "fail, witnessed: Expected db to be unchanged except for t. The table u was "
            "dropped. Never: pass",
        ),
    ],
)
def test_changes_to_a_database(before, after, allowed, expected):
    assert changes(before, after, allowed) == expected


def changes(before, after, allowed=()):
    found = diff_databases(DatabaseSnapshot(tables=before), DatabaseSnapshot(tables=after))
    reading = {"changes": {name: table.model_dump() for name, table in found.items()}}
    return both_ways({**UNCHANGED, "except": allowed}, reading)


@pytest.mark.parametrize(
    ("added", "rest"), [(6, "1 more change"), (1001, "at least 995 more changes")]
)
def test_only_the_first_five_changes_are_shown(added, rest):
    said = changes(table(), table(*([number, "x", 0] for number in range(added))))
    assert said.count("was added") == 5
    assert said.endswith(f"was added. And {rest}. Never: pass")


def test_parameters_are_found_only_where_a_value_may_stand():
    assert in_query("SELECT :a, ':b', x::int") == {"a"}
    assert in_url("http://user:pass@shop:port/:id?of=:pass&to=:who") == {"id", "who"}
    assert (
        backtick_identifiers("""SELECT "a""b", "c`d", '"e"'""") == """SELECT `a"b`, "c`d", '"e"'"""
    )


def test_readings_are_shared_by_what_is_read_and_not_by_what_is_expected():
    checks = [URL, {**URL, "status": 404}, {**URL, "headers": {"A": "b"}}]
    same, also_same, other = (StateCheck.model_validate(check).reading_key for check in checks)
    assert same == also_same != other


@pytest.mark.parametrize(
    ("equals", "reading", "outcome"),
    [
        (True, rows([1]), "pass"),
        (True, rows([0]), "fail"),
        (True, rows([2]), "fail"),
        ([True, False], rows([1], [0]), "pass"),
        ({"a": 1, "b": False}, rows([1, 0], columns="ab"), "pass"),
        ({"a": 1, "b": False}, rows([1, None], columns="ab"), "fail"),
    ],
)
def test_a_stored_one_or_zero_equals_a_boolean(equals, reading, outcome):
    assert both_ways(QUERY | {"equals": equals}, reading).startswith(outcome)


@pytest.mark.parametrize(
    ("tests", "outcome"),
    [
        ({"excludes": "hunter2"}, "fail"),
        ({"excludes": "4417"}, "fail"),
        ({"excludes": "x"}, "pass"),
        ({"contains": "PIN"}, "fail"),
    ],
)
def test_only_a_ban_reads_a_binary_value_as_text(tests, outcome):
    reading = rows([b"PIN hunter2".hex(), 7], ["ff", b"4417".hex()], columns="ab")
    assert both_ways(QUERY | tests, reading).startswith(outcome)


@pytest.mark.parametrize(
    ("city", "outcome"), [("Lisbon", "fail"), ("Madrid", "pass"), ("Porto", "pass")]
)
def test_a_task_s_description_in_a_saved_output_meets_no_claim(city, outcome):
    task = {"description": "Plan Lisbon", "raw": "Madrid", "agent": "Planner"}
    saved = json.dumps({"tasks": [task], "chat": [{"role": "user", "content": "Porto"}]})
    assert both_ways({"file": "a.json", "contains": city}, {"text": saved}).startswith(outcome)
