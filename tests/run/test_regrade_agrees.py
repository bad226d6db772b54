"""`run` and `regrade` must give the same verdicts for the same trials, under every rule."""

import itertools
import shutil

import pytest
import yaml
from click.testing import CliRunner
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from evaluator.cli import crewgate
from evaluator.report.reading import read_report

# Each trial answers with the next word of its case's list, which it counts in a shared folder.
CREW = """
from pathlib import Path

def crew(counter, words):
    with Path(counter).open("a") as file:
        number = file.tell()
        file.write(".")
    return words[number % len(words)]
"""
LOOSE, STRICT = {"output": {"matches": "good|bad"}}, {"output": {"contains": "good"}}

cases = st.lists(
    st.fixed_dictionaries(
        {
            "words": st.lists(st.sampled_from(["good", "good", "bad"]), min_size=1, max_size=10),
            "minimum": st.sampled_from([0, 0.5, 0.8, 1]),
            "critical": st.sampled_from([False, False, False, True]),
        }
    ),
    min_size=2,
    max_size=3,
)
SIX_OF_TEN = [{"words": ["good"] * 6 + ["bad"] * 4, "minimum": 0.8, "critical": False}]
few = settings(max_examples=4, suppress_health_check=[HealthCheck.function_scoped_fixture])
counters = itertools.count()


def suite_of(lab, cases, check, tier):
    return {
        "crew": "crew.py:crew",
        "tiers": {"smoke": {"trials": {"min": 2, "max": 9}, **tier}},
        "cases": [
            {
                "name": f"case {number}",
                "inputs": {"counter": str(lab.folder / f".counts/{number}"), "words": c["words"]},
                "min_pass_rate": c["minimum"],
                "expect": [{**check, "critical": c["critical"]}],
            }
            for number, c in enumerate(cases)
        ],
    }


def run(lab, suite, trials):
    shutil.rmtree(lab.folder / ".counts", ignore_errors=True)
    (lab.folder / ".counts").mkdir()
    lab.write({"crew.py": CREW})
    return lab.run(suite, trials=trials, concurrency=1).report


def regrade(lab, suite):
    lab.write({"crewgate.yaml": yaml.safe_dump(suite)})
    out = lab.folder / f".crewgate/again-{next(counters)}"
    words = [lab.folder / ".crewgate", "-c", lab.folder / "crewgate.yaml", "--out", out]
    result = CliRunner().invoke(crewgate, ["regrade", *map(str, words)])
    report = read_report(out)
    assert result.exit_code == report.exit_code
    return report


def verdicts(report):
    return report.verdict, [(case.verdict, case.blocking) for case in report.cases]


@pytest.mark.parametrize(
    ("tier", "trials"),
    [
        ({}, None),
        ({"rule": "quick"}, None),
        ({"rule": "thorough", "unsure": "fail"}, None),
        ({}, 5),
    ],
    ids=["default", "quick", "thorough", "exact"],
)
@few
@given(cases)
def test_regrading_with_the_same_suite_changes_no_verdict(lab, tier, trials, cases):
    suite = suite_of(lab, cases, STRICT, tier)
    ran = run(lab, suite, trials)
    again = regrade(lab, suite)
    assert verdicts(again) == verdicts(ran)
    assert [case.passed for case in again.cases] == [case.passed for case in ran.cases]
    assert (again.pass_rate, again.layers, again.pass_k) == (ran.pass_rate, ran.layers, ran.pass_k)


@few
@given(cases, st.integers(1, 6))
@example(SIX_OF_TEN, 10)
def test_regrading_with_a_stricter_check_agrees_with_running_it(lab, cases, trials):
    strict = suite_of(lab, cases, STRICT, {})
    ran = run(lab, strict, trials)
    run(lab, suite_of(lab, cases, LOOSE, {}), trials)
    assert verdicts(regrade(lab, strict)) == verdicts(ran)
