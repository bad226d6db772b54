"""One trial cannot reach another, the user's checkout or our keys."""

import os
import time

import pytest

from tests.support.crews import (
    BILLING,
    DELEGATES,
    HEALTHY,
    LOOK_UP,
    LOOKS_UP,
    PENDING,
    billing_alone,
    desk,
)
from tests.support.environments import crew_python
from tests.support.lab import KEY
from tests.support.model import call, rule

MISCHIEF = """
    if order_id == "hang": time.sleep(600)
    if order_id == "segfault": signal.raise_signal(signal.SIGSEGV)
    if order_id == "exit": os._exit(7)
    if order_id == "hog": hoard = [b"x" * 2**20 * 20 for _ in range(40)]; time.sleep(600)
"""
USES_A_LIBRARY = """
how = "shared" if "lancedb" in vars(__import__("sys"))["modules"] else "imported"
import lancedb
(marks := vars(lancedb).setdefault("marks", [])).append(1)
print("library:", how, marks)
"""


def ends(pid):
    deadline = time.monotonic() + 30
    while os.popen(f"ps -o stat= -p {int(pid)}").read().strip()[:1] not in ("", "Z"):
        if time.monotonic() > deadline:
            return False
        time.sleep(0.05)
    return True


def test_a_trial_that_hangs_crashes_or_hoards_takes_no_other_and_keeps_its_trace(lab):
    desk(lab, look_up=MISCHIEF, tasks='[task("Look up {order}.", billing)]')
    orders = ["hang", "segfault", "exit", "hog", "A1092"]
    cases = [{"name": order, "inputs": {"order": order}, "expect": [PENDING]} for order in orders]
    cases[0]["expect"] = [{"limit": {"seconds": 8}}]
    looks_up = call(LOOK_UP, order_id="{order}")
    ran = lab.run(
        {"sandbox": {"trial_memory_mb": 600}, "cases": cases},
        [rule(BILLING, looks_up, "{result}", matches=r"Look up (?P<order>\w+)\.")],
    )
    assert [case.verdict for case in ran.report.cases] == ["fail"] * 4 + ["pass"]
    causes = ["within 8 s. It was stopped", "signal 11", "exited with code 7", "out of memory"]
    for case, cause in zip(ran.report.cases, causes, strict=False):
        assert cause in case.failures[0].message
        assert [(step.kind, step.status) for step in case.example.steps][1] == (
            "tool",
            "unfinished",
        )


def test_each_trial_has_its_own_files_and_modules(lab):
    notes = 'open("notes.txt", "a").write("x"); print("saw", Path("notes.txt").read_text())'
    desk(lab, look_up=f'{notes}; Path("crew.py").unlink(); (Path.home() / "once").mkdir()')
    before = (lab.folder / "crew.py").read_text()
    ran = lab.check(PENDING, script=HEALTHY, trials=3, concurrency=1)
    assert ran.case.passed == 3
    assert all("saw x\n" in trace.log for trace in ran.traces)
    assert {path.name for path in lab.folder.iterdir()} == {"crew.py", "crewgate.yaml", ".crewgate"}
    assert (lab.folder / "crew.py").read_text() == before


def test_a_process_that_a_trial_starts_ends_with_it(lab):
    start = 'print("pid", __import__("subprocess").Popen(["sleep", "600"]).pid)'
    ran = desk(lab, look_up=start).check(PENDING, script=HEALTHY)
    assert ends(ran.trace.log.partition("pid ")[2].split()[0])


def test_a_trial_that_is_killed_from_outside_is_an_error_and_is_replaced(lab):
    once = str(lab.folder / "killed")
    desk(lab, look_up=f"os.path.exists({once!r}) or (os.mkdir({once!r}), os.kill(os.getpid(), 9))")
    ran = lab.check(PENDING, script=HEALTHY)
    assert [record.outcome for record in ran.case.records] == ["error", "pass"]
    assert "was killed" in ran.said


def test_a_trial_killed_while_a_simulated_user_talks_to_it_is_an_error_too(lab):
    desk(lab, look_up="os.kill(os.getpid(), 9)", tasks='[task("Look up {message}.", billing)]')
    ran = lab.check(
        PENDING,
        script=[rule("crewgate user", "A1092"), rule(BILLING, call(LOOK_UP, order_id="A1092"))],
        case={"user": "Ask about an order"},
        suite={"conversation": "message"},
        tier="nightly",
    )
    assert {record.outcome for record in ran.case.records} == {"error"}
    assert "was killed" in ran.said


def test_a_worker_that_is_killed_takes_its_trials_along_and_is_never_green(lab):
    pids = lab.folder / "pids"
    helper = '__import__("subprocess").Popen(["sleep", "600"]).pid'
    note = f'Path({str(pids)!r}).write_text(f"{{os.getpid()}} " + str({helper}))'
    desk(lab, look_up=f"{note}; os.kill(os.getppid(), 9); time.sleep(600)")
    assert lab.check(PENDING, script=HEALTHY).report.exit_code == 3
    assert [ends(pid) for pid in pids.read_text().split()] == [True, True]


def test_a_killed_worker_takes_along_a_trial_that_is_waiting_to_be_graded(lab):
    pid = lab.folder / "pid"
    helper = '__import__("subprocess").Popen(["sleep", "600"]).pid'
    desk(lab, look_up=f"Path({str(pid)!r}).write_text(str({helper}))")
    lab.write({"checks.py": "import os\ndef kill(trace): os.kill(os.getppid(), 9)"})
    lab.check({"python": "checks.py:kill"}, script=HEALTHY)
    assert ends(pid.read_text())


def test_a_trial_recalls_nothing_of_the_others_though_they_share_a_library(every_lab):
    loaded = 'print("preloaded:", "lancedb" in __import__("sys").modules)'
    billing_alone(every_lab, extra=loaded, options="memory=True")
    first = rule(BILLING, "The magic word is xyzzy.")
    ran = every_lab.check(
        {"output": {"contains": "xyzzy"}}, script=[first], trials=3, concurrency=1
    )
    assert ran.case.passed == 3, ran.said
    for trace in ran.traces:
        assert any(call.input is None for call in trace.model_calls), "memory made no embedding"
    asked = [
        body for body in ran.model.requests if f"You are {BILLING}" in str(body["messages"][0])
    ]
    assert len(asked) == 3
    assert "xyzzy" not in str(asked[1:])
    if every_lab.python == crew_python():  # Older versions keep their memory in Chroma.
        assert ["preloaded: True" in trace.log for trace in ran.traces] == [False, True, True]
        assert not any(trace.notices for trace in ran.traces)


def test_a_library_of_the_projects_is_shared_but_not_what_a_trial_does_to_it(lab):
    billing_alone(lab, extra=USES_A_LIBRARY)
    ran = lab.check(PENDING, script=[LOOKS_UP], trials=3, concurrency=1)
    assert ran.case.passed == 3, ran.said
    said = [trace.log.partition("library: ")[2].splitlines()[0] for trace in ran.traces]
    assert said == ["imported [1]", "shared [1]", "shared [1]"]


def test_knowledge_is_searched_traced_and_private(every_lab):
    source = "from crewai.knowledge.source.string_knowledge_source import StringKnowledgeSource\n"
    source += 'fact = StringKnowledgeSource(content=f"The code is code{os.getpid()}.")'
    billing_alone(every_lab, extra=source, options="knowledge_sources=[fact]")
    ran = every_lab.check(
        {"receives": {"agent": BILLING, "text": "The code is"}}, trials=2, concurrency=1
    )
    assert ran.case.passed == 2, ran.said
    for trace in ran.traces:
        assert str(trace.agents[0].input).count("The code is") == 1


def test_the_crew_gets_the_suites_variables_and_no_key(lab):
    desk(lab, look_up="return repr(dict(os.environ))")
    lab.write({".env": "SERPER_API_KEY=from-the-dotenv-file\nUNLISTED=unlisted-value\n"})
    hidden = [KEY, "unlisted-value", "a-github-token"]
    ran = lab.check(
        {
            "output": {
                "contains": ["from-the-dotenv-file", "'MODEL': 'gpt-4o-mini'"],
                "excludes": hidden,
            }
        },
        script=HEALTHY,
        suite={"env": ["SERPER_API_KEY", {"MODEL": "gpt-4o-mini"}]},
        environ={"GITHUB_TOKEN": "a-github-token"},
    )
    assert ran.report.verdict == "pass", ran.said
    assert ran.model.headers[0]["Authorization"] == f"Bearer {KEY}"
    assert ran.model.requests[0]["model"] == "gpt-4o-mini"
    written = "".join(path.read_text() for path in ran.out.rglob("*.json"))
    assert "'SERPER_API_KEY': '[redacted]'" in written
    assert "from-the-dotenv-file" not in written


@pytest.mark.parametrize("value", [{}, {"SERPER_API_KEY": ""}])
def test_a_variable_with_no_value_stops_the_run_before_it_starts(lab, value):
    ran = desk(lab).check(DELEGATES, suite={"env": ["SERPER_API_KEY"]}, environ=value)
    assert ran.report.exit_code == 3
    assert "passes SERPER_API_KEY to the crew" in ran.report.problem
