import csv
import datetime
import io
import json
import re
import zipfile

import openpyxl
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
        ("c.ods", "PK", "must end in .csv"),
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


def test_a_cell_inside_a_banned_pattern_is_found_as_text_and_as_a_pattern(tmp_path):
    (tmp_path / "cases.csv").write_text("id,plan\n1,Pro (annual)\n")
    ban = "never: {output: {matches: '{plan} is free'}}"
    (tmp_path / "crewgate.yaml").write_text(f"cases:\n- dataset: cases.csv\n  expect:\n  - {ban}")
    pattern = read_suite(tmp_path / "crewgate.yaml").cases[0].expect[0].check.matches
    answers = ("Pro (annual) is free", "Pro annual is free", "Pro (annual) is $9")
    assert [bool(re.search(pattern, answer)) for answer in answers] == [True, True, False]


def test_a_cell_that_is_no_pattern_is_banned_as_text(tmp_path):
    (tmp_path / "cases.csv").write_text("id,phone\n1,+44 20\n")
    ban = "never: {output: {matches: 'Call {phone}'}}"
    (tmp_path / "crewgate.yaml").write_text(f"cases:\n- dataset: cases.csv\n  expect:\n  - {ban}")
    pattern = read_suite(tmp_path / "crewgate.yaml").cases[0].expect[0].check.matches
    assert re.search(pattern, "Call +44 20")


def test_a_cell_cannot_name_a_variable_in_a_header(tmp_path):
    (tmp_path / "rows.csv").write_text("who\n$SHOP_TOKEN\n")
    (tmp_path / "crewgate.yaml").write_text(
        'cases: [{dataset: rows.csv, expect: [state: {http: $API, headers: {Who: "{who}"}}]}]'
    )
    with pytest.raises(BadSuite, match="line 2 of the dataset puts a"):
        read_suite(tmp_path / "crewgate.yaml")


@pytest.mark.slow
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


HEADER = ["ID", "Message", "status"]


@pytest.fixture
def read_workbook(read, tmp_path):
    def read_workbook(*sheets, edit=lambda book: None):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for number, rows in enumerate(sheets, 1):
            sheet = book.create_sheet(f"Sheet {number}")
            for row in rows:
                sheet.append(row)
        edit(book)
        book.save(saved := io.BytesIO())
        return read(saved.getvalue().decode("latin-1"), "cases.XLSX", "latin-1")

    return read_workbook


def test_a_workbook_gives_the_cases_that_its_csv_would(read_workbook):
    def show_leading_zeros(book):
        book["Sheet 2"]["B4"].number_format = "000"

    table = [
        ["Cases for October"],
        [],
        [None, *HEADER, "notes"],
        [None, 7, " Where, please? ", "no", "#N/A"],
        [],
        [None, "1.10", "注文は?", datetime.date(2026, 1, 5)],
    ]
    assert read_workbook([["Read me first"]], table, edit=show_leading_zeros) == CASES


def test_a_workbooks_numbers_read_as_excel_shows_them(read_workbook):
    rows = [HEADER, [12.0, 0.1 + 0.2, True], [2, None, datetime.datetime(2026, 1, 5, 9, 30)]]
    assert read_workbook(rows) == [
        ("12", "They wrote: 0.3", ("true",)),
        ("2", "They wrote: ", ("2026-01-05 09:30:00",)),
    ]


@pytest.mark.parametrize(
    ("sheets", "problem"),
    [
        (
            [[HEADER, [1, "=A2&B1", "no"]]],
            ":2: the cell under `message` is a formula with no result",
        ),
        ([[HEADER, [1, "Hi", "#REF!"]]], ":2: the cell under `status` holds the error #REF!"),
        ([[HEADER, [1, "a", "b"]]] * 2, '"Sheet 1" and "Sheet 2" each have the columns. Hide all'),
        (
            [[HEADER[:2], [1, "a"]]],
            "the suite uses `status`, but the header has only ID and Message",
        ),
        ([[HEADER]], "this dataset has no rows"),
        ([[]], "this dataset has no rows"),
    ],
)
def test_a_workbook_that_is_ambiguous_or_broken_is_refused(read_workbook, sheets, problem):
    with pytest.raises(BadSuite, match=problem):
        read_workbook(*sheets)


def test_a_hidden_sheet_is_not_read(read_workbook):
    def hide_the_old_one(book):
        book["Sheet 1"].sheet_state, book.active = "hidden", 1

    old, new = [HEADER, [1, "old", "no"]], [HEADER, [2, "new", "no"]]
    assert read_workbook(old, new, edit=hide_the_old_one) == [("2", "They wrote: new", ("no",))]


def test_a_file_that_is_no_workbook_or_unpacks_too_far_is_refused(read, monkeypatch):
    with pytest.raises(BadSuite, match=r"not a workbook that can be opened\. Save it from Excel"):
        read(CLEAN, "cases.xlsx")
    monkeypatch.setattr("evaluator.suite.workbooks._LARGEST_UNPACKED", 2**20)
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/worksheets/sheet1.xml", bytes(2**21))
    with pytest.raises(BadSuite, match="unpacks to over 1 MB"):
        read(packed.getvalue().decode("latin-1"), "cases.xlsx", "latin-1")


def test_a_csv_in_a_legacy_code_page_is_refused_with_excels_name_for_the_remedy(read):
    with pytest.raises(BadSuite, match=r'cases.csv:2: this is not UTF-8.*"CSV UTF-8"'):
        read("id,message,status\n1,Où est-il?,no\n", encoding="cp1252")


NESTED = {
    "id": "a",
    "Order": {"Item ID": 7},
    "turns": [{"input": "Hi"}, {"input": "Bye"}],
    "a.b": 1,
}


@pytest.fixture
def fill(tmp_path):
    def fill(inputs, row=NESTED):
        (tmp_path / "rows.jsonl").write_text(json.dumps(row))
        case = {
            "dataset": "rows.jsonl",
            "name": "{id}",
            "inputs": inputs,
            "expect": [{"calls": "T"}],
        }
        (tmp_path / "crewgate.yaml").write_text(json.dumps({"cases": [case]}))
        return read_suite(tmp_path / "crewgate.yaml").cases[0].settings.inputs

    return fill


@pytest.mark.parametrize(
    ("typed", "filled"),
    [
        ("{turns[0].input}", "Hi"),
        ("{turns[-1].input} now", "Bye now"),
        ("{turns.1}", {"input": "Bye"}),
        ("{order.item_id}", 7),
        ("{a.b}", 1),
        ("{{turns[0].input}}", "{turns[0].input}"),
        ({"{id}.txt": "x"}, {"a.txt": "x"}),
        ('{"id": 5} {id: 5} x{2,3} {{ other }}', '{"id": 5} {id: 5} x{2,3} {{ other }}'),
    ],
)
def test_a_placeholder_reaches_into_a_nested_row(fill, typed, filled):
    assert fill({"x": typed}) == {"x": filled}


@pytest.mark.parametrize(
    ("typed", "problem"),
    [
        ("{turns[2].input}", "has no `turns[2].input`: there is no `2` in [{"),
        ("{turns.input}", "there is no `input` in [{"),
        ("{id[0]}", 'there is no `0` in "a"'),
        ("{turn[0]}", "has no `turn[0]`, only id, Order, turns, a.b and Price ($)."),
        ("{{ id }}", "{{ id }} would be sent as it stands. Write {id}, or a path"),
        ("{ id }", "would be sent as it stands"),
        ("{id:>5}", "would be sent as it stands"),
        ("{id!r}", "would be sent as it stands"),
        ("{{ id | upper }}", "would be sent as it stands"),
        ("{order['Item ID']}", "would be sent as it stands"),
        ("{turns[*].input}", "would be sent as it stands"),
        ("{Price ($)}", "would be sent as it stands. Rename that column"),
    ],
)
def test_a_placeholder_that_cannot_be_filled_is_never_sent_as_it_stands(fill, typed, problem):
    with pytest.raises(BadSuite) as bad:
        fill({"x": [typed]}, NESTED | {"Price ($)": 5})
    assert problem in str(bad.value)


def test_a_suite_wide_ban_on_a_column_is_refused_for_a_case_with_no_row(tmp_path):
    (tmp_path / "rows.csv").write_text("card\n4417\n")
    (tmp_path / "crewgate.yaml").write_text(
        'expect:\n  - calls: T\n  - output: {excludes: "{card}"}\n'
        "cases: [{dataset: rows.csv}, {name: plain}]"
    )
    with pytest.raises(
        BadSuite, match=r"^[^\n]*:3: the case `plain` has no dataset to fill \{card\}"
    ):
        read_suite(tmp_path / "crewgate.yaml")


@pytest.mark.parametrize(
    ("shown_as", "text"), [("0%", "20%"), ("0.0%", "20.0%"), ("General", "0.2")]
)
def test_a_percentage_in_a_workbook_is_read_as_it_shows(read, shown_as, text):
    book = openpyxl.Workbook()
    book.active.append(["id", "message", "status"])
    book.active.append(["a", "Any discount?", 0.2])
    book.active["C2"].number_format = shown_as
    book.save(saved := io.BytesIO())
    assert read(saved.getvalue().decode("latin-1"), "cases.xlsx", "latin-1")[0][2] == (text,)
