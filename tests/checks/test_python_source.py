"""What the source of a Python check shows, without running it."""

import textwrap

import pytest

from evaluator.checks import python_source
from evaluator.checks.python import PythonCheck

HELPERS = """
def is_paid(trace):
    return "paid" in trace.output
def expect_paid(trace):
    assert is_paid(trace)
    return True
def logs(trace):
    print(trace.output)
    return True
def answer(trace):
    return trace.output
def nothing(trace):
    pass
@asserting
def wrapped(trace):
    return True
"""


def source(body, before=""):
    return f"{before}\ndef check(trace):\n{textwrap.indent(body, '    ')}\n".encode()


@pytest.mark.parametrize(
    ("statement", "is_dropped"),
    [
        ("'paid' in trace.output", True),
        ("not trace.error", True),
        ("False", True),
        ("any(call.runs > 1 for call in trace.spans)", True),
        ("all([call.runs > 1 for call in trace.spans])", True),
        ("all(expect_paid(call) for call in trace.spans)", False),
        ("trace.output.startswith('a')", True),
        ("trace.output.endswith('a')", True),
        ("re.search('a', trace.output)", True),
        ("re.match('a', trace.output)", True),
        ("re.fullmatch('a', trace.output)", True),
        ("index.search('a')", False),
        ("trace.runs > 1 and not trace.error", True),
        ("trace.runs > 1 and fail()", False),
        ("trace.runs > 1, 'why'", True),
        ("fail(), 'why'", False),
        ("is_paid(trace)", True),
        *((f"{name}(trace)", False) for name in ("expect_paid", "logs", "answer", "nothing")),
        ("wrapped(trace)", False),
        ("with raises(KeyError): trace.result['a'] == 1", False),
    ],
)
def test_a_condition_that_nothing_uses_is_found(statement, is_dropped):
    code = source(f"assert trace\nif trace.output:\n    {statement}") + HELPERS.encode()
    assert python_source.line_of_unused_condition(code, "check") == (5 if is_dropped else None)


def caught(handler):
    return f"try:\n    assert trace.output\n{handler}:\n    pass"


@pytest.mark.parametrize(
    ("body", "always_passes"),
    [
        *(
            (caught(f"except {n}"), True)
            for n in ("", "Exception", "BaseException", "AssertionError")
        ),
        (caught("except KeyError"), False),
        ("return 'Refund' not in trace.output.lower()", True),
        ("return 'Refund' not in trace.output.casefold()", True),
        ("return 'refund' not in trace.output.lower()", False),
        ("return True and len(trace.spans) >= 0", True),
        ("return True and trace.output", False),
        ("return True if trace.output else True", True),
        ("return True if trace.output else False", False),
        ("return False if trace.output else True", False),
        ("return bool('a' or trace.output)", True),
        ("return bool(trace.output)", False),
        ("return all((call.runs, 'why') for call in trace.spans)", True),
        ("return all(call.runs for call in trace.spans)", False),
        ("return next(calls) == next(calls)", False),
        ("assert [trace.output]", True),
        ("assert f'{trace.output}'", False),
        ("assert ''", False),
    ],
)
def test_a_check_that_is_true_of_every_trace_is_recognised(body, always_passes):
    assert python_source.always_passes(source(body), "check") == always_passes


@pytest.mark.parametrize(
    ("before", "body", "expected"),
    [
        ("LIMIT = 3", "return len(trace.spans) < 9", True),
        ("LIMIT = 3", "return len(trace.spans) < LIMIT", False),
        ("import re, os.path", "return re.search('a', os.sep)", True),
        ("from os.path import join", "return join('a')", True),
        ("from crewgate import Trace", "return isinstance(trace, Trace)", True),
        ("import shop.rules.paid", "return shop.rules.paid(trace)", False),
        ("import shop.rules as rules", "return rules.paid(trace)", False),
        ("from shop import paid", "return paid(trace)", False),
        ("from shop import paid as ok", "return ok(trace)", False),
        ("from . import paid", "return paid(trace)", False),
        ("from shop import *", "return paid(trace)", False),
        ("def paid(trace): ...", "return paid(trace)", False),
        ("class Rule: ...", "return Rule(trace)", False),
        ("", "import json\nreturn json.loads(trace.output)", True),
        ("", "import shop\nreturn shop.paid(trace)", False),
    ],
)
def test_a_check_is_self_contained_unless_it_uses_the_project(tmp_path, before, body, expected):
    (tmp_path / "a:b.py").write_bytes(source(body, before))
    check, absent = (PythonCheck.model_construct(function=f"a:b.py:{n}") for n in ("check", "x"))
    assert check.is_self_contained(tmp_path) == expected
    assert not absent.is_self_contained(tmp_path)


@pytest.mark.parametrize(
    ("body", "line"),
    [
        ("return trace.find('tool', 'Pay') is not None", 3),
        ("found = trace.find('tool')\nif found is None:\n    return False", 4),
        ("found = next(iter(trace.find('tool')), None)\nassert found is not None", None),
        ("found = trace.find('tool')\nassert found is not None and len(found) == 1", None),
        ("assert page.find('a') is not None", None),
    ],
)
def test_a_list_of_spans_that_is_compared_with_none_is_found(body, line):
    assert python_source.line_of_list_compared_with_none(source(body), "check") == line
