"""Crews that run in a child process of the trial are traced and stubbed like any other."""

from pathlib import Path

import pytest

from evaluator.worker.children.command_lines import read_command
from tests.support.crews import BILLING, CANCEL, billing_alone
from tests.support.model import call, rule

CANCELS = [rule(BILLING, call(CANCEL, order_id="A1092"), "{result}")]
NEVER_CANCELS = {"never": {"calls": CANCEL}}

LAUNCHERS = """
import concurrent.futures, multiprocessing, os, subprocess, sys, time

def work():
    from crew import crew
    return crew.kickoff(inputs={"order": "the code's own"}).raw

def crash():
    from crew import crew
    crew.tasks[0].callback = lambda output: os._exit(1)
    work()

def later():
    time.sleep(60)
    work()

def process(method, target=work):
    child = multiprocessing.get_context(method).Process(target=target)
    child.start()
    return child

def launch(how):
    if how == "subprocess":
        own = {**os.environ, "PYTHONPATH": "lib"}
        subprocess.run([sys.executable, "-c", "import main; main.work()"], env=own, check=True)
    elif how == "pool":
        pool = concurrent.futures.ProcessPoolExecutor(2, multiprocessing.get_context("fork"))
        pool.submit(work).result()
    elif how == "os.fork":
        if not os.fork():
            work()
            sys.exit()
        os.wait()
    else:
        process(how).join()

def misbehave(how):
    if how == "dies":
        process("fork", crash).join()
    elif how == "is left running":
        process("fork", later)
    elif how == "is isolated":
        os.system(f"{sys.executable} -I main.py")
    else:
        script = "import json, lib.marker as m; assert m.SITE"
        subprocess.run([sys.executable, "-c", script], env={"PYTHONPATH": "lib"}, check=True)
    from crew import shipping
    return shipping.kickoff("Say hello.")
"""


def project(lab):
    billing_alone(lab).write(
        {
            "main.py": LAUNCHERS,
            "stubs.py": "import crew\ndef cancel(order_id): return f'{order_id} is only stubbed'",
            "lib/sitecustomize.py": "import builtins; builtins.SITE = True",
            "lib/marker.py": "SITE = SITE",
        }
    )
    source = (lab.folder / "crew.py").read_text()
    lab.write({"crew.py": source.replace("Deal with order A1092.", "Deal with {order}.")})
    return lab


@pytest.mark.parametrize("how", ["subprocess", "spawn", "fork", "pool", "os.fork"])
def test_a_crew_in_a_child_process_is_traced_stubbed_and_given_the_inputs(lab, how):
    ran = project(lab).check(
        NEVER_CANCELS,
        {"calls": {"tool": CANCEL, "by": BILLING, "times": 1}},
        {"receives": {"agent": BILLING, "text": "B77"}},
        {"output": {"contains": "only stubbed"}},
        {"never": {"calls": "Look up order status"}},
        script=CANCELS,
        case={"inputs": {"how": how, "order": "B77"}},
        suite={"crew": "main.py:launch", "tools": {CANCEL: {"python": "stubs.py:cancel"}}},
    )
    assert ran.outcomes == ["fail", "pass", "pass", "pass", "pass"], ran.said + ran.trace.log
    assert "the real cancellation ran" not in ran.trace.log
    assert [(call.agent, call.usage.calls) for call in ran.trace.model_calls] == [(BILLING, 1)] * 2
    assert {spot.cause for spot in ran.trace.blind_spots} <= {"unseen_traffic"}


@pytest.mark.parametrize(
    ("how", "outcome", "said"),
    [
        ("dies", "fail", "its process ended before it did"),
        ("is left running", "error", "still running"),
        ("is isolated", "error", "`-I` stops crewgate"),
        ("runs no crew", "pass", ""),
    ],
)
def test_a_child_that_was_not_seen_to_the_end_is_never_green(lab, how, outcome, said):
    ran = project(lab).check(
        NEVER_CANCELS, case={"inputs": {"how": how}}, suite={"crew": "main.py:misbehave"}
    )
    assert ran.case.records[0].outcome == outcome, ran.said + ran.trace.log
    assert said in ran.said


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        (["/venv/bin/python3.12", "-u", "job.py"], None),
        ("uv run python -m job --fast", None),
        (["python", "-I", "job.py"], "-I"),
        (["python", "-Ec", "from crewai import Crew"], "-Ec"),
        ("PYTHONPATH=src python job.py", "PYTHONPATH=src"),
        (["bash", "-c", "PYTHONPATH=src:$PYTHONPATH python job.py"], None),
        (["env", "-i", Path("python"), b"job.py"], "env -i"),
        (["python", "-I", "-c", "import math"], "no crew"),
        (["python", "-I", "/elsewhere/snippet.py"], "no crew"),
        ("git log -S python", "no crew"),
        ("echo 'unclosed", "no crew"),
    ],
)
def test_a_command_line_shows_whether_a_crew_in_it_can_be_traced(tmp_path, command, expected):
    (tmp_path / "job.py").touch()
    python = read_command(command, tmp_path, tmp_path, ["crewai"])
    assert (python.obstacle if python else "no crew") == expected
