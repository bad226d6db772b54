import shutil

import pytest

from tests.support.needs import REPOSITORY

CANCELS = ("a cancellation*", "*second turn")


@pytest.fixture
def run(lab):
    shutil.copytree(REPOSITORY / "examples/support-crew", lab.folder, dirs_exist_ok=True)
    script = lab.folder / "scripted-model.yaml"
    return lambda: lab.run(script=script, tier="nightly", case=CANCELS)


def test_the_example_cancels_an_order_even_when_its_id_comes_in_the_second_turn(lab, run):
    ran = run()
    assert [case.verdict for case in ran.report.cases[2:4]] == ["pass", "pass"], ran.said
    assert not (lab.folder / "orders.db").exists()


def test_a_tool_that_says_cancelled_and_never_commits_fails_state_alone(lab, run):
    tools = lab.folder / "src/support_crew/tools.py"
    tools.write_text(tools.read_text().replace("database.commit()", ""))
    ran = run()
    single, conversation = (case.records[0].checks for case in ran.report.cases[2:4])
    passed = {check.check for check in single if check.outcome == "pass"}
    assert {"delegates", "calls", "output"} <= passed
    for checks in (single, conversation):
        assert [(c.check, c.outcome) for c in checks if c.outcome != "pass"] == [("state", "fail")]
    assert 'in orders.db to equal "cancelled". It was "paid".' in ran.said
