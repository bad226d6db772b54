import contextlib
import textwrap

import pytest
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from evaluator.checks.registry import CHECKS
from evaluator.errors import BadSuite, BadUsage
from evaluator.suite import read_suite

CASE = "cases:\n  - name: a\n    expect:\n      - "


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8"):
        (tmp_path / "crewgate.yaml").write_bytes(textwrap.dedent(text).encode(encoding))
        return read_suite(tmp_path / "crewgate.yaml")

    return read


@pytest.fixture
def mistakes(read):
    def mistakes(text, encoding="utf-8"):
        with pytest.raises(BadSuite) as bad:
            read(text, encoding)
        return [(mistake.line, mistake.message) for mistake in bad.value.mistakes]

    return mistakes


def test_every_mistake_is_reported_with_its_line_and_the_nearest_key(mistakes):
    assert mistakes(
        """\
        min_pas_rate: 0.9
        tiers:
          nightly: {trials: {max: 3}}
        cases:
          - name: one
            expect:
              - delegate: Billing
              - calls: {tol: Search}
              - output: {matches: "("}
          - name: two
            min_pass_rate: 80
            expect: [{clean_handoffs: true}]
          - name: three
          - name: three
            expect:
              - route: [A]
                tiers: [nightlly]
        """
    ) == [
        (1, "unknown key `min_pas_rate`. Did you mean `min_pass_rate`?"),
        (3, "in `trials`, `min` is 5 and `max` only 3: set them both."),
        (7, "unknown key `delegate`. Did you mean `delegates`?"),
        (8, "unknown key `tol`. Did you mean `tool`?"),
        (
            9,
            "in `matches`, this is not a regular expression: "
            "missing ), unterminated subpattern at position 0.",
        ),
        (11, '`min_pass_rate` must be less than or equal to 1, not "80".'),
        (13, "this case has no check. Add one under `expect`."),
        (14, "the name `three` is taken by line 13. Rename one."),
        (17, "there is no tier `nightlly`. Did you mean `nightly`?"),
    ]


@pytest.mark.parametrize(
    ("check", "remedy"),
    [
        ("never: {output: {contains: [a, b]}}", "use `contains_any`"),
        ("never: {output: {contains: a, matches: b}}", "one `never` for each"),
        ("never: {delegates: {carrying: [a, b]}}", "one `never` for each"),
        ("never: {route: {includes: [a, b]}}", "one `never` for each"),
        ("never: {calls: {tool: a, times: 2}}", "times: {max: N}"),
        ("never: {state: {file: a, within_seconds: 5}}", "Take `within_seconds` out"),
        ("never: {calls: a, critical: true}", "unknown key `critical`"),
        ("{calls: a, route: [b]}", "start each with its own `-`"),
        ("critical: true", "this has no check"),
        ("calls:", "`calls` is empty"),
        ("never:\n        calls: Cancel order", "`never` is empty"),
        ("delegates: {to: }", "`to` is empty"),
        ("output: {json_schema: {requierd: [a]}}", "Did you mean `required`?"),
        ("{calls: a, tiers: [nightly]}\n    tiers: [smoke]", "would never run"),
        ("clean_handoffs", "must be a mapping"),
        ("clean_handoffs: false", "would check nothing"),
        ("clean_handoffs: {required: true}", "must be true or false"),
        ("blocked: {expected: true}", "must be true or false"),
        ("python: {file: checks.py}", "`python` must be text"),
        ("judge: {criteria: a, about: {every: handoffs}}", "unknown key `every`"),
        ("output: {}", "give at least one of"),
        ("output: {contains: ''}", "not blank"),
        ("output: {contains: []}", "give at least one of"),
        ("output: {contains: {status}}", "Put quotes round"),
        ("output: {json_schema: {type: thing}}", "not a JSON Schema"),
        ("limit: {seconds: inf}", "a finite number"),
        ("limit: {}", "give `model_calls`"),
        ("python: checks.py:ok", "there is no file checks.py"),
        ("output: {contains: a, contains: b}", "`contains` is given twice"),
        ("output: {contains: !important thing}", "the tag !important"),
        ("output: a: b", "not valid YAML"),
    ],
)
def test_a_check_that_is_unclear_or_could_not_fail_is_refused(mistakes, check, remedy):
    [(line, message), *_] = mistakes(CASE + check)
    assert line == 4
    assert remedy in message


@pytest.mark.parametrize("typed", ["no", "On", "True", "007", "1.10", "2026-01-05", "1:30", "1e3"])
def test_text_stays_as_it_was_typed(read, typed):
    [case] = read(
        f"{CASE}output:\n          contains: {typed}\n    inputs:\n      x: {typed}"
    ).cases
    assert case.expect[0].check.contains == (typed,)
    assert case.settings.inputs == {"x": True if typed == "True" else typed}


def test_inputs_that_print_as_they_were_typed_are_numbers(read):
    [case] = read(CASE + "calls: a\n    inputs: {a: 7, b: -1.5, c: '7', d: [false, null]}").cases
    assert case.settings.inputs == {"a": 7, "b": -1.5, "c": "7", "d": [False, None]}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
def test_windows_encodings_and_line_ends(read, encoding):
    suite = read((CASE + "output: {contains: 注文}\n").replace("\n", "\r\n"), encoding)
    assert suite.cases[0].expect[0].check.contains == ("注文",)


def test_a_legacy_encoding_is_refused_and_not_guessed(mistakes):
    assert mistakes(CASE + "calls: café", "cp1252") == [
        (4, "this is not UTF-8. Save the file as UTF-8.")
    ]


def test_tiers_are_overridden_key_by_key_and_can_take_an_event(read):
    tiers = "tiers:\n  smoke: {trials: {max: 9}}\n  main: {events: [push], unsure: fail}\n"
    suite = read(tiers + CASE + "calls: a").settings
    smoke, main = suite.tiers["smoke"], suite.tiers["main"]
    assert (smoke.trials.min, smoke.trials.max, smoke.rule) == (1, 9, "baseline")
    assert (main.trials.min, main.trials.max, main.rule) == (5, 50, "thorough")
    events = ["push", "pull_request", "merge_group", "schedule", "workflow_dispatch", None]
    chosen = ["main", "smoke", "smoke", "nightly", "nightly", "smoke"]
    assert list(map(suite.tier_for, events)) == chosen


def test_one_item_stands_for_a_list_of_one(read):
    suite = read("volatile: id-.+\ntiers: {smoke: {layers: spans}}\n" + CASE + "calls: a").settings
    assert (suite.volatile, suite.tiers["smoke"].layers) == (("id-.+",), ("spans",))


def test_the_order_of_a_checks_keys_is_no_part_of_its_fingerprint(read):
    first, reordered, changed = (
        read(f"{CASE}calls: {{tool: a, with: {arguments}}}").cases[0].expect[0].fingerprint
        for arguments in ("{x: 1, y: 2}", "{y: 2, x: 1}", "{x: 2, y: 1}")
    )
    assert first == reordered != changed


def test_anchors_and_merges_work(read):
    suite = read(
        "cases:\n- &a {name: a, min_pass_rate: 1, expect: [calls: x]}\n- {<<: *a, name: b}"
    )
    assert [(case.name, case.min_pass_rate) for case in suite.cases] == [("a", 1), ("b", 1)]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "must be a mapping"),
        ("tiers: {nigthly: {}}\n" + CASE + "calls: a", "misspelling of `nightly`"),
        ("tiers: {a: {events: [shedule]}}\n" + CASE + "calls: a", "misspelling of `schedule`"),
        ("```yaml\ncases: []\n```", "Take out the code fence"),
        ("cases:\n\t- name: a", "Indent with spaces"),
        ("format:\u00a01\ncases: []", "no-break spaces"),
        ("tiers: {smoke: {layers: []}}\n" + CASE + "calls: a", "at least one item"),
        ("cases: []", "at least one item"),
        ("format: 2\nfuture: true", "Upgrade it"),
        ("env: [CREWGATE_GITHUB_TOKEN]\n" + CASE + "calls: a", "never given to the crew"),
        (CASE + "calls: a\n    files: {../x: y}", "outside the suite's folder"),
        (CASE + "calls: a\n    turns: [Hi]", "conversation: {message: INPUT}"),
        (CASE + "{calls: a, turn: 2}", "about turn 2, and this has 0 turns"),
        ("cases: " + "[" * 50_000, "Flatten it"),
        ("cases: " + "[" * 50 + "]" * 50, "nested over 40 levels"),
        ("cases: &self [*self]", "nested over 40 levels"),
        ("cases: &self {<<: *self}", "nested over 40 levels"),
        (
            "a0: &a0 [x, x]\n"
            + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(30)),
            "aliases expanded",
        ),
    ],
    ids=lambda value: value[:25],
)
def test_a_file_that_is_not_a_suite_is_refused_with_the_cause(mistakes, text, cause):
    assert cause in mistakes(text)[0][1]


def test_a_missing_suite_points_to_init(tmp_path):
    with pytest.raises(BadUsage, match="crewgate init"):
        read_suite(tmp_path / "crewgate.yaml")


_KEYS = ["cases", "name", "expect", "never", "tiers", "trials", "env", "tools", "dataset", "min"]
_KEYS += ["tool", "with", "times", "contains", "format", *(check.key for check in CHECKS)]
_DATA = st.recursive(
    st.none() | st.booleans() | st.integers(-1, 3) | st.sampled_from(["", "a", "{a}", "smoke"]),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(_KEYS), inner, max_size=3)
    ),
    max_leaves=6,
)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=200)
@given(st.sampled_from(_KEYS), _DATA, st.integers(0, 2))
def test_any_yaml_gives_a_suite_or_mistakes_and_never_a_crash(read, key, value, level):
    check = {"calls": "a"}
    case = {"name": "a", "expect": [check]}
    suite = {"cases": [case]}
    (suite, case, check)[level][key] = value
    with contextlib.suppress(BadSuite):
        assert all(case.expect for case in read(yaml.safe_dump(suite)).cases)
