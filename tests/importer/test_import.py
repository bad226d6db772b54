"""`crewgate import`.

The files in `exports` were made by running the support example on its scripted model, under
openinference-instrumentation-crewai 1.1.21 and opentelemetry-instrumentation-crewai 0.62.4, each
with its OpenAI instrumentor. Long attributes that describe the tools and agents were removed.
`instrumented.py` runs those instrumentors again, and imports their whole output.
"""

import json
import re
from pathlib import Path

import pytest
import yaml
from click.testing import CliRunner

from evaluator.cli import crewgate
from evaluator.importer.exports import LARGEST_EXPORT
from evaluator.report.otlp import export
from evaluator.suite import read_suite
from tests.support.example import (
    SCRIPT,
    assert_imported_cases_tell_healthy_from_broken,
    copy_example,
)
from tests.support.needs import shared_data

EXPORTS = sorted(Path(__file__).with_name("exports").iterdir())
SUITE = """\
# Our suite.
conversation: message

cases:
    -   name: looks up   # Keep this.
        expect: [{calls: lookup}]

# What a run may spend.
budget: {usd: 1}
"""


@pytest.fixture(autouse=True)
def suite(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "crewgate.yaml").write_text(SUITE)
    return tmp_path / "crewgate.yaml"


def run_import(*arguments, exit_code=0):
    result = CliRunner().invoke(crewgate, ["import", *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == exit_code, result.output
    return result


def proposed(*arguments):
    return yaml.safe_load(run_import("--dry-run", *arguments).stdout)


def runs(trace, inputs, *calls):
    """A trace as LangSmith exports it. Each call is a tool, its arguments and its result."""
    common = {"trace_id": trace, "start_time": "2026-01-01T00:00:00Z"}
    root = {**common, "id": "0", "name": "crew", "run_type": "chain", "inputs": inputs}
    return [root] + [
        {**common, "id": str(number), "parent_run_id": "0", "name": tool, "run_type": "tool"}
        | {"inputs": arguments, "outputs": {"output": result}}
        for number, (tool, arguments, result) in enumerate(calls, 1)
    ]


def exported(*traces):
    Path("runs.jsonl").write_text("\n".join(json.dumps(run) for each in traces for run in each))
    return "runs.jsonl"


def test_imported_cases_pass_on_the_healthy_example_and_fail_on_the_broken_one(lab, suite):
    copy_example(lab.folder)
    own = lab.run(script=SCRIPT, case=("order status*",))
    assert export(own.report, own.out, "own.json", {}) is None
    run_import(*EXPORTS, "own.json")

    cases = [c for c in yaml.safe_load(suite.read_text())["cases"] if "tags" in c]
    delegating = [case for case in cases if "tools" in case]
    assert (len(cases), len(delegating)) == (5, 3)
    assert_imported_cases_tell_healthy_from_broken(lab, delegating, imported=5)


@pytest.mark.parametrize(
    ("file", "tool", "holds"),
    [
        ("autogen-2025-06-06.trace.json", None, "Hello World!"),
        ("crewai-2025-07-11.trace.json", None, "route: [Software developer]"),
        ("crewai_otel_real.json", "get_weather", "lacks the crew's inputs"),
        ("langgraph-python-2025-08-22.trace.json", "Web-Search", "{query: example}"),
        ("langsmith_runs_real.json", "lookup_invoice", "My email is person1@example.com"),
        ("openai-agents-2025-09-30.trace.json", "get_weather", "{city: Tokyo}"),
        ("otel_openllmetry_real.json", "lookup_invoice", '{customer_email: "person1@example.com"}'),
    ],
)
def test_real_exports_become_valid_cases(file, tool, holds, suite):
    run_import(shared_data("traces") / file)
    [_, case] = read_suite(suite).cases
    assert list(case.settings.tools) == ([tool] if tool else [])
    assert holds in suite.read_text()
    assert "alice@" not in suite.read_text()


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("mark", ["", "\ufeff"])
def test_the_suite_keeps_its_text_and_a_second_import_adds_nothing(suite, newline, mark):
    before = (mark + SUITE.replace("\n", newline)).encode()
    suite.write_bytes(before)
    file = exported(runs("a", {"text": "x: [y\n# z"}))
    run_import(file)
    after, cut = suite.read_bytes(), before.index(f"{newline}# What".encode())
    assert after.startswith(before[:cut])
    assert after.endswith(before[cut:])
    assert read_suite(suite).cases[1].settings.inputs == {"text": "x: [y\n# z"}
    assert "nothing to add" in run_import(file).stderr
    assert suite.read_bytes() == after


def test_a_suite_that_cannot_be_added_to_is_left_alone(suite):
    suite.write_text(text := "cases: [{name: a, expect: [{calls: lookup}]}]")
    assert "--dry-run" in run_import(exported(runs("a", {})), exit_code=2).stderr
    assert suite.read_text() == text


def test_personal_data_gets_the_same_stand_in_everywhere():
    key = "sk-" + "a1" * 15
    text = f"Ann Lee, ANN@shop.org, (415) 555-2671, 4111 1111 1111 1111, {key}, for Bo Yu, hunter22"
    record = {"note": "Mail:\nann@shop.org", "customer_name": "Ann Lee", "card": 4111111111111111}
    call = ("find", {"email": "ann@shop.org", "password": "hunter22"}, json.dumps(record))
    [case] = proposed(exported(runs("a", {"text": text}, call)), "--replace", "Bo Yu")
    assert case["inputs"]["text"] == (
        "Name1, person1@example.com, +1 202 555 0101, 4000000000000010, [redacted], for Value1, "
        "Secret1"
    )
    assert json.loads(case["tools"]["find"]["returns"]) == {
        "note": "Mail:\nperson1@example.com",
        "customer_name": "Name1",
        "card": "4000000000000010",
    }
    arguments = {"email": "person1@example.com", "password": "Secret1"}
    assert case["expect"] == [{"calls": {"tool": "find", "with": arguments}}]


def test_fields_are_recognised_in_a_python_dict_and_in_json_inside_a_sentence():
    record = {"id": "A1", "customer_name": "Ann O'Lee", "customer_address": "1 Elm Row"}
    calls = [("find", {}, str(record)), ("log in", {}, 'Got {"secret_key": "hunter22"}.')]
    [case] = proposed(exported(runs("a", {"text": "I am Ann O'Lee."}, *calls)))
    assert case["inputs"] == {"text": "I am Name1."}
    assert case["tools"] == {
        "find": {
            "returns": """{'id': 'A1', 'customer_name': "Name1", 'customer_address': 'Address1'}"""
        },
        "log in": {"returns": 'Got {"secret_key": "Secret1"}.'},
    }


@pytest.mark.parametrize(
    ("text", "clean"),
    [
        ("My password is hunter22.", "My password is Secret1."),
        ("my password is swordfish and it fails", "my password is Secret1 and it fails"),
        ('The password was "open sesame".', 'The password was "Secret1".'),
        ("Set my password to Tr0ub4dor&3, please", "Set my password to Secret1, please"),
        ("I log in with password p@ss!", "I log in with password Secret1"),
        ("**Password:** s3cret", "**Password:** Secret1"),
        ("password: 'a b c' or pwd=`d e f`", "password: 'Secret1' or pwd=`Secret2`"),
        ("Refund customer Ann Lee today", "Refund customer Name1 today"),
        ("My PIN is 4821", "My PIN is Secret1"),
        pytest.param(
            "/a?token=abcdef&to=ann%40shop.org", "/a?token=Secret1&to=person1@example.com", id="url"
        ),
        ("My name is Ann Lee. Call me Ann.", "My name is Name1. Call me Name1."),
        ("my name is ann lee, where is A1", "my name is Name1, where is A1"),
        ("I'm José van der Berg and I will wait", "I'm Name1 and I will wait"),
        ("Dear Will, we will ask Dr. O'Neil.", "Dear Name1, we will ask Dr. Name2."),
        ("Thanks,\nKelly Manning", "Thanks,\nName1"),
        (
            "Customer: Ann Lee\nAddress: 1 Elm Row, Leeds\nOk",
            "Customer: Name1\nAddress: Address1\nOk",
        ),
        ("My SSN is 078-05-1120.", "My SSN is Identity1."),
    ],
)
def test_a_value_that_the_words_before_it_give_away_is_replaced(text, clean):
    assert proposed(exported(runs("a", {"text": text})))[0]["inputs"] == {"text": clean}


@pytest.mark.parametrize(
    "text",
    [
        "My password is wrong. My password was reset, and now my password is expired.",
        "My password is not working, so send a password reset link to my address.",
        "My name is misspelled. My name is on the parcel. The address is wrong.",
        "Dear Customer, order A1092 is in New York. Hello World! I am Angry.",
        "Ask the Customer Success Manager, or Contact Sales Team.",
        "Pin it to the top: max_tokens=500. The name is Blue Widget.",
    ],
)
def test_ordinary_words_are_kept(text):
    result = run_import("--dry-run", exported(runs("a", {"text": text})))
    assert yaml.safe_load(result.stdout)[0]["inputs"] == {"text": text}
    assert "seems to give a password" not in result.stdout


def test_a_name_from_a_record_is_replaced_in_part_and_in_other_traces():
    record = {"name": "Ann Lee", "email": "a@shop.org", "item": {"name": "Lamp"}}
    first = runs("a", {"text": "Tell Ann, or Annabel."}, ("find", {}, record))
    first, second = proposed(exported(first, runs("b", {"text": "Refund ANN LEE"})))
    assert first["inputs"] == {"text": "Tell Name1, or Annabel."}
    assert first["tools"]["find"]["returns"]["item"] == {"name": "Lamp"}
    assert second["inputs"] == {"text": "Refund Name1"}


@pytest.mark.parametrize(
    ("said", "sent", "clean"),
    [
        ("Call (415) 555-2671", "4155552671", "2025550101"),
        ("Call (415) 555-2671", "+14155552671", "+12025550101"),
        ("Call +44 20 7946 0958", "020 7946 0958", "+1 202 555 0101"),
        ("Call 415\u2011555\u00a02671", "415.555.2671", "+1 202 555 0101"),
        ('<a href="tel:+14155552671">Call</a>', "4155552671", "2025550101"),
        ("My SSN is 078-05-1120.", "078051120", "Identity1"),
        ("IBAN: GB82 WEST 1234 5698 7654 32", "GB82WEST12345698765432", "Identity1"),
        ("My name is Ann Lee.", "/users/Ann%20Lee", "/users/Name1"),
        ("Mail ann [at] shop [dot] org", "ann@shop.org", "person1@example.com"),
        ("Mail a\\_nn&#64;shop.org", "a_nn@shop.org", "person1@example.com"),
        (repr("To:\nann@shop.org"), "ann@shop.org", "person1@example.com"),
        (repr("Card:\n4111111111111111"), "4111-1111-1111-1111", "4000000000000010"),
    ],
)
def test_a_value_has_one_stand_in_however_it_is_spelt(said, sent, clean):
    file = exported(runs("a", {"text": said}, ("send", {"to": sent}, "ok")), runs("b", {"x": sent}))
    first, second = proposed(file)
    assert first["expect"] == [{"calls": {"tool": "send", "with": {"to": clean}}}]
    assert second["inputs"] == {"x": clean}
    assert not re.search(r"2671|0958|1120|7654|Lee|shop|1111", first["inputs"]["text"])


@pytest.mark.parametrize(
    "field",
    ["address_line_1", "addresses", "birth_date", "account_number", "credentials", "api_keys"],
)
def test_a_field_is_recognised_in_its_usual_forms(field):
    assert "Q7 9910" not in run_import("--dry-run", exported(runs("a", {field: "Q7 9910"}))).output


@pytest.mark.parametrize(
    "form",
    [
        "sk_live_{}",
        "bearer {}",
        "Authorization: Basic {}",
        "-----BEGIN RSA PRIVATE KEY-----\nMIIE\n{}\n-----END RSA PRIVATE KEY-----",
    ],
)
def test_a_credential_is_recognised_by_its_shape(form):
    [case] = proposed(exported(runs("a", {"text": f"Use {form.format('a1' * 12)} now"})))
    assert re.fullmatch(r"Use [\w: ]*Secret1 now", case["inputs"]["text"])
    assert "a1a1" not in case["inputs"]["text"]


def test_the_harmless_parts_of_a_sensitive_record_do_not_garble_the_case():
    record = {"address": {"type": "shipping", "number": 100}, "has_password": "true"}
    inputs = {"text": "Is it true that shipping costs 100?"}
    assert proposed(exported(runs("a", inputs, ("find", {}, record))))[0]["inputs"] == inputs


def test_a_trace_id_that_names_a_person_is_replaced():
    file = exported(runs("chat/ann@shop.org", {"text": "hi"}))
    assert "From trace chat/person1@example.com." in run_import("--dry-run", file).stdout
    run_import(file)
    assert "nothing to add" in run_import(file).stderr


def test_an_input_that_is_recovered_from_a_task_is_replaced_by_its_name():
    Path("tasks.yaml").write_text("help: {description: 'Help {customer_name}, or ask a@shop.org.'}")
    task = {"crewai.task.description": "Help bo yu, or ask a@shop.org."}
    Path("spans.json").write_text(json.dumps([{"startTimeUnixNano": 1, "attributes": task}]))
    assert proposed("spans.json")[0]["inputs"] == {"customer_name": "Name1"}


def test_replace_says_what_it_had_to_leave():
    file = exported(runs("a", {"text": "Bo\nYu has ACC778899"}, ("Ask Bo Yu", {}, "ok")))
    result = run_import("--dry-run", file, "--replace", "Bo Yu", "--replace", "778899")
    assert yaml.safe_load(result.stdout)[0]["inputs"] == {"text": "Value1 has ACC778899"}
    assert '--replace left "Bo Yu" and "778899" inside' in result.stderr


def test_a_text_that_was_cut_inside_an_emoji_imports(suite):
    run_import(exported(runs("a", {"text": "Thanks \ud83d"})))
    assert read_suite(suite).cases[1].settings.inputs == {"text": "Thanks ?"}


def test_nested_runs_belong_to_the_run_that_holds_them():
    trees = []
    for tool in ("find", "refund"):
        root, child = runs(None, {"text": tool}, (tool, {}, "ok"))
        del child["parent_run_id"]
        trees.append([root | {"id": tool, "child_runs": [child]}])
    assert [(case["inputs"], case["expect"]) for case in proposed(exported(*trees))] == [
        ({"text": "find"}, [{"calls": "find"}]),
        ({"text": "refund"}, [{"calls": "refund"}]),
    ]


def test_what_may_have_been_missed_is_pointed_out():
    text = "Please ask Order Finder about it for Bo Yu. My password is purple horse battery staple."
    said = run_import(exported(runs("a", {"text": text}, ("Order Finder", {}, "ok")))).stderr
    assert 'perhaps a person\'s name: "Bo Yu". --replace' in said
    assert "seems to give a password" in said


def test_many_traces_give_the_uncovered_routes_commonest_first():
    tools = ["lookup"] * 30 + ["cancel"] * 2 + ["refund"] * 9
    file = exported(*(runs(f"t{n}", {"n": n}, (tool, {}, "ok")) for n, tool in enumerate(tools)))
    assert [case["expect"] for case in proposed(file)] == [
        [{"calls": "refund"}],
        [{"calls": "cancel"}],
    ]
    assert "leaves out 1 rarer route" in run_import(file, "--limit", 1).stderr
    run_import(file)
    assert "The suite covers 3." in run_import(file).stderr


def test_a_tool_answers_by_argument_and_a_missing_result_is_not_invented():
    calls = [("find", {"id": 1}, "one"), ("find", {"id": 2}, "two"), ("refund", {}, None)]
    result = run_import("--dry-run", exported(runs("a", {"text": "hi"}, *calls)))
    replies = [{"with": {"id": 1}, "returns": "one"}, {"with": {"id": 2}, "returns": "two"}]
    assert yaml.safe_load(result.stdout)[0]["tools"] == {"find": {"replies": replies}}
    assert "lacks the result of refund" in result.stdout


def test_a_tool_without_a_name_is_pointed_out():
    file = exported(runs("a", {"text": "hi"}, (None, {}, "ok")))
    assert "lacks the name of a tool" in run_import(file).stderr


@pytest.mark.parametrize("file", EXPORTS, ids=lambda file: file.stem)
def test_an_agent_that_answered_alone_must_not_start_to_delegate(file):
    _, alone = proposed(file)
    route = {"route": ["Support Triage Specialist"]}
    assert alone["expect"] == [route, {"never": {"delegates": {}}}]


def test_an_export_that_could_not_show_a_handoff_does_not_ban_one():
    task = {"name": "Task Execution", "attributes": {"agent_role": "Triage"}}
    Path("spans.json").write_text(json.dumps([task | {"startTimeUnixNano": 1}]))
    assert proposed("spans.json")[0]["expect"] == [{"route": ["Triage"]}]


def test_a_ban_replaces_the_checks_and_must_name_a_step():
    [case] = proposed(EXPORTS[0], "--ban", "billing resolver")
    assert case["expect"] == [{"never": {"delegates": "Billing Resolver"}}]
    assert "no trace calls" in run_import(EXPORTS[0], "--ban", "billing", exit_code=2).stderr


@pytest.mark.parametrize("name", ["Billing Resolver", "Look up order status"])
def test_a_ban_is_not_dropped_because_its_trace_was_imported_before(suite, name):
    run_import(EXPORTS[0])
    assert "Delete that case" in run_import(EXPORTS[0], "--ban", name, exit_code=2).stderr
    suite.write_text(SUITE)
    run_import(EXPORTS[0], "--ban", name)
    assert "nothing to add" in run_import(EXPORTS[0], "--ban", name).stderr


def test_a_ban_without_the_inputs_says_that_it_may_test_nothing():
    file = exported(runs("a", None, ("refund", {}, "ok")))
    assert "may pass untested" in run_import(file, "--ban", "refund").stderr


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,name", "is not JSON"),
        ("", "holds no span"),
        ('{"cases": []}', "is not OTLP JSON"),
        ('[{"run_type": "llm"}]', "is not OTLP JSON"),
        ('{"startTimeUnixNano": 1e999}', "is not OTLP JSON"),
    ],
)
def test_a_file_that_is_no_export_is_refused(content, message, suite):
    Path("file.json").write_text(content)
    assert message in run_import("file.json", exit_code=2).stderr
    assert suite.read_text() == SUITE


def test_a_file_past_the_limit_is_refused():
    with Path("large.json").open("wb") as file:
        file.truncate(LARGEST_EXPORT + 1)
    assert "over the limit of 200 MB" in run_import("large.json", exit_code=2).stderr
