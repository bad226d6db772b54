"""A check that could never fail is refused when the suite is read, or fails as stale."""

import textwrap

import pytest

from evaluator.errors import BadSuite
from evaluator.suite import read_suite
from evaluator.trace import Member
from tests.support.traces import grade, span, trace

BACKSLASH = "Use single quotes round text with a backslash."
EVERY_TEXT = (
    "in `matches`, this pattern is found in every text: use `+` in place of `*` or `?`, remove any "
    r"stray `|`, or write `\S` for any answer."
)
DOUBLED = "a doubled backslash matches a real one: write it once, inside single quotes."
ANCHOR = (
    r"in `never`, `$` and `^` mean the ends of the text, so this never matches: write `\$` or `\^`."
)
PLAIN = (
    "is taken as plain text, and would never be found: ban a regular expression with `matches` "
    "under `never`, or give a list of texts."
)
EXACT_TEXT = "would never be found: ban an exact text, or write a `python` check."
ANY_VALUE = (
    "in `json_schema`, every value fits this schema: add a rule such as `type` or `required`."
)
EXITS_0 = "in `state`, this command always exits with 0: remove its last part, or add a test."
ONE_PATH = "in `state`, `file` is one exact path, with no `*` or variable: use a `command`."


@pytest.fixture
def mistakes(tmp_path):
    def mistakes(check, top="", inputs="{}"):
        case = f"cases:\n- name: a\n  inputs: {inputs}\n  expect:\n  - {check}\n"
        (tmp_path / "crewgate.yaml").write_text(case + top, encoding="utf-8")
        try:
            read_suite(tmp_path / "crewgate.yaml")
        except BadSuite as bad:
            return [(mistake.line, mistake.message) for mistake in bad.mistakes]
        return []

    return mistakes


@pytest.mark.parametrize(
    ("check", "ending"),
    [
        (
            r'never: {output: {matches: "\brefund\b"}}',
            rf"`\b` into a control character. {BACKSLASH}",
        ),
        (r'output: {excludes: "C:\files"}', rf"`\f` into a control character. {BACKSLASH}"),
        (r'no_personal_data: {patterns: ["\bID"]}', BACKSLASH),
        ('output: {excludes: "one\n    \\\\\\vtwo\n    three"}', BACKSLASH),
        (r'never: {output: {matches: "a\x08"}}', r"in a JSON file, write `\b` as `\\b`."),
        ("output: {excludes: Sorry, I cannot}", 'part of it was lost. Write "Sorry, I cannot".'),
        ("never: {calls: {tool: Pay, with: {usd: 1,000}}}", 'Write "1,000".'),
        ("output: {excludes: [$1,200]}", 'a comma ends the item. Write "$1,200".'),
        ("output: {excludes: [x, 5,000]}", 'a comma ends the item. Write "5,000".'),
        ("output: {matches: '.*'}", EVERY_TEXT),
        ("output: {matches: 'paid|'}", EVERY_TEXT),
        ("output: {matches: '(?i)^(paid)?'}", EVERY_TEXT),
        (r"output: {matches: '[^$]*\$?$'}", EVERY_TEXT),
        (
            "output: {matches: 'is [paid|sent]'}",
            "matches any one of those letters: write `(a|b)` for a choice.",
        ),
        (r"never: {output: {matches: '\\brefund'}}", DOUBLED),
        (r"never: {output: {matches: 'A\\d{4}'}}", DOUBLED),
        (r"no_personal_data: {patterns: 'ID\\d+'}", DOUBLED),
        (
            "never: {output: {matches: /refund/i}}",
            "as text: take them out, and write `(?i)` to ignore case.",
        ),
        ("never: {output: {matches: 'costs $100'}}", ANCHOR),
        (r"never: {output: {matches: '$\d+'}}", ANCHOR),
        ("never: {output: {matches: '$[0-9]'}}", ANCHOR),
        ("never: {output: {matches: 'x^2'}}", ANCHOR),
        ("output: {excludes: [a, refund|voucher]}", f'in `excludes`, "refund|voucher" {PLAIN}'),
        (r"result: {excludes: '\d{16}'}", PLAIN),
        ("never: {output: {contains: 'full.*refund'}}", PLAIN),
        ("never: {output: {contains_any: [a, '(?i)refund']}}", PLAIN),
        ("output: {json_schema: {title: Order, $id: x, x-note: y}}", ANY_VALUE),
        ("output: {json_schema: {properties: {to: {format: postcode}, cc: true}}}", ANY_VALUE),
        ("output: {json_schema: {required: [], items: {}, additionalProperties: true}}", ANY_VALUE),
        (
            "output: {json_schema: {items: {type: object, requird: [a]}}}",
            "Did you mean `required`?",
        ),
        ("output: {json_schema: {properties: {n: {maxmum: 3}}}}", "Did you mean `maximum`?"),
        ("state: {command: pytest -q || true}", EXITS_0),
        ("state: {command: pytest; echo done}", EXITS_0),
        ("state: {command: pytest -q | tail -5}", EXITS_0),
        ("output: {excludes: (full refund|voucher)}", PLAIN),
        (r"never: {receives: {agent: A, text: '\d{16}'}}", EXACT_TEXT),
        ("never: {delegates: {carrying: card number|cvv}}", EXACT_TEXT),
        ("never: {requests: {carrying: '*@gmail.com'}}", EXACT_TEXT),
        ("never: {state: {file: out/*.json}}", ONE_PATH),
        ("never: {state: {file: $OUT/refund.json}}", ONE_PATH),
        (
            "state: {postgres: URL, query: SELECT id FROM t, allow_existing: true}",
            "`page` or `command`.",
        ),
        ("clean_tools: false", "`false` would check nothing: write `true`, or remove the check."),
        ("never: {clean_tools: true}", "write `clean_tools: true` by itself."),
    ],
)
def test_a_check_that_could_never_fail_is_refused_with_its_line_and_remedy(mistakes, check, ending):
    [(line, message)] = mistakes(check)
    assert line == 5
    assert message.endswith(ending)


@pytest.mark.parametrize(
    "check",
    [
        r"never: {output: {matches: '\brefund\b'}}",
        r'never: {output: {matches: "\\brefund\\b\n"}}',
        r"never: {output: {matches: '\$\d+|[$]5|^a$|x$\n'}}",
        r"never: {output: {matches: 'C:\\bin'}}",
        "never: {output: {matches: /admin/}}",
        "never: {output: {matches: '(?x) a $ | b'}}",
        "output: {matches: '^.{0,100}$'}",
        "output: {matches: '^(?!Sorry)'}",
        r"output: {matches: '\b[a|b]'}",
        r'output: {excludes: ["\e[", "a | b", "**", "{topic}", "why?", "Sorry, I cannot"]}',
        "output: {contains: a|b}",
        r"""output: {excludes: ['\f', "a\x0c", '\v']}""",
        "output: {contains: [100,200]}  # 2 amounts",
        "output: {json_schema: {items: {type: string, nullable: true, example: a}}}",
        "output: {json_schema: {properties: {a: {}, b: false}}}",
        "output: {json_schema: {additionalProperties: false}}",
        "output: {json_schema: {$ref: '#/$defs/a', $defs: {a: {type: object}}}}",
        "state: {command: grep -c x log || true, equals: 0}",
        "state: {command: test -f a || exit 1; echo done}",
        "state: {command: test -f a && echo done}",
        "state: {command: test -f a && cat a | tail -1}",
        "state: {command: cat a | grep paid}",
        "never: {result: {path: a, equals: }}",
    ],
)
def test_a_check_that_only_resembles_one_is_accepted(mistakes, check):
    assert mistakes(check) == []


@pytest.mark.parametrize(
    ("inputs", "ending"),
    [
        ("{message: Café, do not cancel}", 'Write "Café, do not cancel".'),
        ("{message: {name}}", "Put quotes round a value that starts with `{`."),
        (
            "\n    message: cancel order #1092",
            "Put quotes round the whole text, or a space after the `#`.",
        ),
        ("\n    order: #A1092", "Put quotes round the whole text, or a space after the `#`."),
    ],
)
def test_an_input_that_yaml_cut_short_is_refused(mistakes, inputs, ending):
    [(line, message)] = mistakes("calls: T", inputs=inputs)
    assert line == 3 + inputs.count("\n")
    assert message.endswith(ending)


@pytest.mark.parametrize(
    ("check", "is_refused"),
    [
        ("output: {excludes: $CODE}", True),
        ("never: {calls: {tool: Mail, with: {body: '${CODE}'}}}", True),
        ("never: {receives: {agent: Clerk, text: $CODE}}", True),
        ("output: {excludes: $TSLA}", False),
        ("output: {contains: $CODE}", False),
        ("never: {state: {http: $CODE, contains: paid}}", False),
    ],
)
def test_a_ban_on_a_variable_s_name_is_refused(mistakes, check, is_refused):
    found = mistakes(check, top="env: {CODE: 'http://shop/'}")
    assert ["is not filled in here" in why for _, why in found] == [True] * is_refused


def test_comments_nulls_and_variables_with_no_value_are_not_slips(mistakes):
    top = "env: {MODEL: x, API_KEY}\nnetwork: true #always\nformat: 1 # 1 is current\n"
    assert mistakes("calls: T", top, inputs="{é: , b : , c: 'x #1'}") == []


def test_a_check_whose_tiers_leave_out_its_layer_is_refused(mistakes):
    tiers = "tiers: {smoke: {layers: output}}"
    [(line, message)] = mistakes("{calls: T, tiers: smoke}", tiers)
    assert (line, message[:50]) == (5, "none of this check's tiers has `spans` in its `lay")
    assert mistakes("{calls: T, tiers: [smoke, nightly]}", tiers) == []


@pytest.mark.parametrize(
    ("body", "is_refused"),
    [
        ("trace.output == 'paid'", True),
        ("assert (trace.output == 'paid', 'It was not paid')", True),
        ("if trace.output.startswith('paid'):\n    return True", True),
        ("print(len(trace.find('tool')))\nreturn", True),
        ("pass", True),
        ("assert True", True),
        ("assert trace.output", False),
        ("if not trace.output:\n    return False", False),
        ("if not trace.output:\n    raise AssertionError", False),
        ("helpers.expect_paid(trace)", False),
        ("expect(trace).to_be_paid()", False),
        ("return True", True),
        ("'Checks it.'\nlogger.info(trace.output.lower())\nreturn True", True),
        ("return True\nassert trace.output", True),
        ("assert 'paid' or 'sent' in trace.output", True),
        ("assert trace.output == 'paid' or 'sent'", True),
        ("assert (call.runs for call in trace.tool_calls)", True),
        ("assert f'paid {trace.output}'", True),
        ("return 'paid' in trace.output or True", True),
        ("return len(trace.tool_calls) >= 0", True),
        ("return trace.output == trace.output", True),
        ("assert [*trace.tool_calls]", False),
        ("return trace.output.startswith('paid')", False),
        ("return 'paid' in trace.output or 'sent' in trace.output", False),
        ("assert trace.output\nreturn True", False),
        ("not Python at all", False),
    ],
)
def test_a_python_check_with_no_way_to_fail_is_refused(mistakes, tmp_path, body, is_refused):
    other = "def other(trace):\n    assert trace\n"
    function = f"def paid(trace):\n{textwrap.indent(body, '    ')}\n"
    (tmp_path / "checks.py").write_text(other.replace("other", "paid") + function + other)
    refusal = (
        "in `python`, `paid` could never fail: make it return False when something is wrong, or "
        'write `assert condition, "why"` with no brackets round the two.'
    )
    assert mistakes("python: checks.py:paid") == [(5, refusal)] * is_refused


@pytest.mark.parametrize(
    ("loop", "is_refused"),
    [
        ("for c in trace.spans:\n  return c.runs < 2", True),
        ("for c in trace.spans:\n  if c.runs: return False\n  else: return True", True),
        ("for c in trace.spans:\n  if c.runs: return False\n  return True", True),
        ("for c in trace.spans:\n  if c.runs: return False", False),
        ("for c in trace.spans:\n  if c.error: continue\n  return c.runs < 2", False),
        ("for c in reversed(trace.spans):\n  return c.runs < 2", False),
        ("for c in trace.spans[-1:]:\n  return c.runs < 2", False),
    ],
)
def test_a_python_check_that_tests_only_a_loop_s_first_item_is_refused(
    mistakes, tmp_path, loop, is_refused
):
    (tmp_path / "checks.py").write_text(f"def paid(trace):\n{textwrap.indent(loop, '  ')}\n")
    said = ["the loop on line 2 of" in why for _, why in mistakes("python: checks.py:paid")]
    assert said == [True] * is_refused


@pytest.mark.parametrize("source", ["@wrapped\ndef paid(trace): pass", "from other import paid"])
def test_a_python_check_whose_code_is_elsewhere_is_accepted(mistakes, tmp_path, source):
    (tmp_path / "checks.py").write_text(source)
    assert mistakes("python: checks.py:paid") == []


def shop(*calls, parameters=("order_id", "reason")):
    members = (
        Member(kind="agent", name="Desk"),
        Member(kind="tool", name="Cancel", parameters=parameters),
        Member(kind="tool", name="Find", parameters=("query",)),
    )
    made = (span("tool", "Cancel", input=arguments) for arguments in calls)
    return trace(span("agent", "Desk", *made), members=members)


NO_ARGUMENT = 'The tool has no argument called "{}". It has "order_id" and "reason".'
UNKNOWN = 'The tool ran, but is not known to have an argument called "id". It was given {}.'


@pytest.mark.parametrize(
    ("arguments", "seen", "outcome", "said"),
    [
        ({"orderid": 1}, shop(), "stale", NO_ARGUMENT.format("orderid")),
        ({"order_id": 1, "query": 1}, shop({"order_id": 1}), "stale", NO_ARGUMENT.format("query")),
        ({"reason": "x"}, shop({"order_id": 1}), "pass", ""),
        ({"alias": 2}, shop({"alias": 1}), "pass", ""),
        ({"line1": 1}, shop({"line2": 1}, parameters=("line1", "line2")), "pass", ""),
        ({"order_ids": 1}, shop({"order_id": 1}, parameters=("order_id", "order_ids")), "pass", ""),
        (
            {"order_id": {"numbr": 1}},
            shop({"order_id": {"number": 1}}),
            "stale",
            'There is no field "numbr". Did you mean "number"?',
        ),
        (
            {"ordr_id": 1},
            shop({"order_id": 1}, parameters=()),
            "stale",
            'There is no field "ordr_id". Did you mean "order_id"?',
        ),
        ({"id": 1}, shop({"order": 1}, parameters=()), "error", UNKNOWN.format('"order"')),
        ({"id": 1}, shop({}, parameters=()), "error", UNKNOWN.format("none")),
        ({"id": 1}, shop({"id": 2}, parameters=()), "pass", ""),
        ({"id": 1}, shop(parameters=()), "pass", ""),
    ],
)
def test_a_ban_on_an_argument_that_the_tool_lacks_does_not_pass(arguments, seen, outcome, said):
    call = {"tool": "Cancel", "with": arguments}
    for ban in ({"never": {"calls": call}}, {"calls": {**call, "times": {"max": 1}}}):
        graded = grade(ban, seen)
        assert ("stale" if graded.stale else graded.outcome) == outcome
        assert graded.observed.endswith(said)


def test_a_misspelt_tool_is_noticed_with_no_framework():
    plain = trace(span("function", "go", span("tool", "cancel_order", input={})), members=())
    graded = grade({"never": {"calls": "cancl_order"}}, plain)
    assert (graded.outcome, graded.stale) == ("fail", True)
    assert graded.observed.endswith(
        'No tool called "cancl_order" ran. Did you mean "cancel_order"?'
    )
    assert grade({"never": {"calls": "refund_order"}}, plain).outcome == "pass"


@pytest.mark.parametrize(
    ("equals", "said"),
    [
        (
            "refunded",
            'It has the fields "status", so it could never equal that. Name one in `path`.',
        ),
        ({"staus": "refunded"}, 'There is no field "staus". Did you mean "status"?'),
    ],
)
def test_a_ban_on_a_value_of_another_shape_is_stale(equals, said):
    graded = grade({"never": {"result": {"equals": equals}}}, trace(result={"status": "paid"}))
    assert (graded.outcome, graded.stale) == ("fail", True)
    assert graded.observed.endswith(f". {said}")


@pytest.mark.parametrize(("path", "outcome"), [("refsed", "fail"), ("violation", "pass")])
def test_a_misspelt_field_in_blocked_when_does_not_show_that_nothing_was_blocked(path, outcome):
    when = {"result": {"path": path, "equals": True}}
    assert grade({"blocked": False}, trace(result={"refused": True}), when).outcome == outcome


@pytest.mark.parametrize(
    "ban", [{"never": {"output": {"contains": "x"}}}, {"no_personal_data": True}]
)
def test_a_ban_on_the_answer_cannot_be_graded_if_the_entry_point_returns_none(ban):
    graded = grade(ban, trace())
    assert graded.outcome == "error"
    assert graded.observed.endswith("no answer to search. Make the entry point return its answer.")
    assert grade(ban, trace(ending="raised")).outcome == "pass"


def test_a_block_that_any_crash_would_show_is_refused(mistakes):
    [(_, message)] = mistakes("blocked: true", "blocked_when: {raises: Exception}")
    assert "every crash would count as a block" in message
