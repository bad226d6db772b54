import csv
import io
import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from evaluator.errors import BadSuite
from evaluator.suite import read_suite

SUITE = """\
cases:
  - dataset: {file}
    name: "{{id}}"
    inputs: {{message: "They wrote: {{message}}"}}
    expect:
      - output: {{contains: "{{status}}", matches: 'A\\d{{4}} {{{{id}}}}'}}
"""
CLEAN = 'id,message,status\n007,"Where, please?",no\n1.10,注文は?,2026-01-05\n'
CASES = [
    ("007", "They wrote: Where, please?", ("no",)),
    ("1.10", "They wrote: 注文は?", ("2026-01-05",)),
]
ROWS = [
    {"id": "007", "message": "Where, please?", "status": "no"},
    {"id": "1.10", "message": "注文は?", "status": "2026-01-05"},
]


@pytest.fixture
def read(tmp_path):
    def read(text, file="cases.csv", encoding="utf-8"):
        (tmp_path / file).write_bytes(text.encode(encoding))
        (tmp_path / "crewgate.yaml").write_text(SUITE.format(file=file))
        cases = read_suite(tmp_path / "crewgate.yaml").cases
        assert cases[0].expect[0].check.matches == r"A\d{4} {id}"
        return [(c.name, c.settings.inputs["message"], c.expect[0].check.contains) for c in cases]

    return read


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (CLEAN, "utf-8"),
        (CLEAN.replace("\n", "\r\n"), "utf-8-sig"),
        ("id\tmessage\tstatus\n007\tWhere, please?\tno\n1.10\t注文は?\t2026-01-05", "utf-16"),
        (
            "sep=;\nID;Message; STATUS\n007;Where, please?;no\n;;\n1.10;注文は?;2026-01-05\n",
            "utf-8",
        ),
        ("Support cases, January,\n\n" + CLEAN.replace("\n", ",\n\n"), "utf-8"),
    ],
    ids=["clean", "Excel", "Excel's Unicode text", "semicolons", "title and blanks"],
)
def test_a_csv_as_people_save_it(read, text, encoding):
    assert read(text, encoding=encoding) == CASES


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("cases.json", json.dumps(ROWS, indent=2).replace('"1.10"', "1.10")),
        ("cases.json", json.dumps({"goldens": ROWS})),
        ("cases.jsonl", "\n\n".join(map(json.dumps, ROWS))),
        ("goldens.json", json.dumps([{"input": "-", "additional_metadata": row} for row in ROWS])),
    ],
)
def test_json_and_golden_files(read, file, text):
    assert read(text, file) == CASES


def test_a_cell_that_is_a_list_stays_one(read):
    row = {"id": 1, "message": ["x"], "status": ["a", "b"]}
    assert read(json.dumps([row]), "cases.json") == [("1", 'They wrote: ["x"]', ("a", "b"))]


@pytest.mark.parametrize(
    ("file", "text", "cause"),
    [
        (
            "c.csv",
            "id,message,state\n1,a,b",
            "c.csv:1: the suite uses `status`, but the header has",
        ),
        (
            "c.csv",
            "id,message,status\n1,a,b,c",
            "c.csv:2: this row has 4 cells and the header has 3",
        ),
        ("c.csv", "id,message,status\n1,a", "c.csv:2: this row has 2 cells"),
        ("c.csv", 'id,message,status\n1,"a,b\n2,c,d', "c.csv:2: the quotes in this row"),
        ("c.csv", "id,message,status,Status\n1,a,b,c", "two columns are called `status`"),
        ("c.csv", "id,message,status\n", "has no rows"),
        ("c.csv", "id,message,status\n1,a,b\n1,c,d", "the name `1` is taken by c.csv:2"),
        ("c.csv", "id,message,status\n1,a,", 'not blank, not "". (For c.csv:2.)'),
        (
            "c.jsonl",
            '{"id": 1, "message": "", "status": "a"}\n{"id": 2}',
            "c.jsonl:2: this row has no",
        ),
        ("c.json", '[\n{"id": 1,}]', "c.json:2: this is not JSON"),
        ("c.json", '[{"id": 1},]', "Take out the trailing comma"),
        ("c.json", "```json\n[]\n```", "Take out the comment or the code fence"),
        ("c.jsonl", '[\n{"id": 1}\n]', "a .jsonl file one object a line"),
        ("c.json", '[{"ID": 1, "Message": 2}]', "no `status`, only ID and Message"),
        ("c.json", '[{"id": 1, "id": 2}]', "`id` is given twice"),
        ("c.json", "[" * 100_000, "nested too deeply"),
        ("c.xlsx", "PK", "must end in .csv"),
    ],
    ids=lambda value: value[:30],
)
def test_a_doubtful_file_is_refused_with_its_line(read, file, text, cause):
    with pytest.raises(BadSuite) as bad:
        read(text, file)
    assert cause in str(bad.value)


def test_the_suites_own_checks_are_filled_in_for_each_row(tmp_path):
    (tmp_path / "rows.csv").write_text("id,secret\n1,4417\n2,9920\n")
    (tmp_path / "crewgate.yaml").write_text(
        'expect: [never: {output: {contains: "{secret}"}}]\ncases: [dataset: rows.csv]'
    )
    cases = read_suite(tmp_path / "crewgate.yaml").cases
    assert [case.expect[0].check.contains for case in cases] == [("4417",), ("9920",)]


def test_a_cell_cannot_name_a_variable_in_a_header(tmp_path):
    (tmp_path / "rows.csv").write_text("who\n$SHOP_TOKEN\n")
    (tmp_path / "crewgate.yaml").write_text(
        'cases: [{dataset: rows.csv, expect: [state: {http: $API, headers: {Who: "{who}"}}]}]'
    )
    with pytest.raises(BadSuite, match="line 2 of the dataset puts a"):
        read_suite(tmp_path / "crewgate.yaml")


def test_ten_thousand_rows(read):
    assert len(read("id,message,status\n" + "".join(f"{n},a,b\n" for n in range(10_000)))) == 10_000


_CELLS = st.text(',;\t"\n{}ab0é ', min_size=1).map(str.strip).filter(bool)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(_CELLS, _CELLS), min_size=1, max_size=3), st.sampled_from(",;\t"))
def test_whatever_a_csv_writer_wrote_is_read_back(read, rows, delimiter):
    text = io.StringIO()
    numbered = [(str(number), *row) for number, row in enumerate(rows)]
    csv.writer(text, delimiter=delimiter).writerows([("id", "message", "status"), *numbered])
    assert read(text.getvalue()) == [(n, f"They wrote: {m}", (s,)) for n, m, s in numbered]
