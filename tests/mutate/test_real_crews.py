"""Faults planted in real crews."""

import shutil

import pytest
import yaml

from evaluator.errors import CannotEvaluate
from evaluator.mutate.console import lines
from evaluator.mutate.session import mutate
from evaluator.options import RunOptions
from evaluator.plan import make_plan
from evaluator.report.reading import read_trace
from evaluator.run.progress import ProgressListener
from tests.support.crews import CANCEL, HEALTHY, LOOK_UP, PENDING, TRIAGE, desk
from tests.support.environments import OLDER, crew_python
from tests.support.frameworks import copy_example, framework_python
from tests.support.lab import KEY, Lab, WarmSandbox
from tests.support.model import rule, serve_script
from tests.support.needs import REPOSITORY

HANDOFF_FAULTS = {"handoff skipped", "wrong receiver", "fact dropped"}
TOOL_FAULTS = {"wrong argument", "tool claimed", "tool does nothing"}


@pytest.fixture
def run(zygotes):
    def run(lab, *expect, script=HEALTHY, judge=False, **options):
        if expect:
            case = {"name": "status", "expect": list(expect)}
            lab.write({"crewgate.yaml": yaml.safe_dump({"cases": [case]})})
        config, out = lab.folder / "crewgate.yaml", lab.folder / ".crewgate"
        with serve_script(script) as model:
            provider = {"OPENAI_BASE_URL": model.url, "OPENAI_API_KEY": KEY}
            plan = make_plan(
                RunOptions(config=config, out=out, tier="nightly", **options), provider
            )
            sandbox = WarmSandbox(zygotes.socket(lab.python), plan)
            findings = mutate(plan, ProgressListener(), sandbox, judge=judge)
        assert findings.usage.live_calls == len(model.requests)
        return findings

    return run


def having(fate, findings):
    return {finding.fault for finding in findings.faults if finding.fate == fate}


def shown(findings):
    return "\n".join(text for text, _ in lines(findings))


def test_the_examples_suite_catches_every_fault_and_with_recordings_calls_no_model(lab, run):
    shutil.copytree(REPOSITORY / "examples/support-crew", lab.folder, dirs_exist_ok=True)
    script, recordings = lab.folder / "scripted-model.yaml", lab.folder / ".crewgate/recordings"
    lab.run(script=script, tier="nightly", recordings=recordings)
    findings = run(lab, script=script, recordings=recordings)
    assert set(findings.fates) == {"caught", "does not apply"}, shown(findings)
    assert having("caught", findings) == HANDOFF_FAULTS | TOOL_FAULTS | {"wrong answer", "loop"}
    assert (findings.exit_code, findings.usage.live_calls) == (0, 0)
    silent = [f for f in findings.faults if (f.fault, f.fate) == ("tool does nothing", "caught")]
    assert [f.why.split()[1] for f in silent] == ["state", "state"]
    assert all(CANCEL in finding.what for finding in silent)


def test_checking_only_the_answer_misses_the_route_until_the_printed_checks_are_pasted(lab, run):
    judged = {"judge": "It is polite"}
    findings = run(desk(lab), PENDING, judged)
    missed = HANDOFF_FAULTS | {"wrong argument", "tool claimed", "loop"}
    assert (having("survived", findings), findings.exit_code) == (missed, 1), shown(findings)
    assert having("caught", findings) == {"wrong answer"}
    assert findings.usage.live_calls == 4  # Those of the one passing trial.
    assert "1 judged check did not run" in shown(findings)
    traces = {f.fault: read_trace(f.trace) for f in findings.faults if f.fate == "survived"}
    assert {trace.output for trace in traces.values()} == {"Order A1092 is pending cancellation."}
    assert [agent.name for agent in traces["wrong receiver"].agents] == [TRIAGE, "Shipping Clerk"]
    assert traces["wrong argument"].find("tool", LOOK_UP)[0].output.startswith("Order A2113")

    pasted = [line for line in shown(findings).splitlines() if line.startswith("      - ")]
    suite = ["cases:", "  - name: status", "    expect:", "      - output: {contains: pending}"]
    lab.write({"crewgate.yaml": "\n".join(suite + pasted)})
    findings = run(lab)
    assert (having("caught", findings), findings.exit_code) == (missed | {"wrong answer"}, 0)


def test_faults_are_planted_where_actions_are_written_as_text(tmp_path, zygotes, run):
    findings = run(desk(Lab(tmp_path, zygotes, crew_python(OLDER[0]))), {"route": [TRIAGE]})
    planted = HANDOFF_FAULTS | {"wrong argument", "tool claimed", "wrong answer", "loop"}
    assert having("survived", findings) == planted, shown(findings)
    assert all(finding.check for finding in findings.faults if finding.fate == "survived")


def test_a_suite_that_does_not_pass_is_refused(lab, run):
    with pytest.raises(CannotEvaluate, match=r'does not pass.*"status" fails: Expected the answer'):
        run(desk(lab), PENDING, script=[rule(TRIAGE, "No idea.")])
    assert not list((lab.folder / ".crewgate/mutate/traces").iterdir())


def test_the_judge_is_asked_about_a_fault_only_on_request(lab, run):
    judge = "crewgate judge"
    script = [rule(TRIAGE, "It is pending."), rule(judge, {"grade": 0}, when="none of that")]
    checks = {"route": [TRIAGE]}, {"judge": "It is right"}
    findings = run(desk(lab), *checks, script=script, judge=True)
    [caught] = [finding for finding in findings.faults if finding.fate == "caught"]
    assert (caught.fault, caught.why.split()[1]) == ("wrong answer", "judge")


def test_a_graphs_transfer_tool_gets_the_faults_of_a_handoff(tmp_path, zygotes, run):
    lab = Lab(tmp_path, zygotes, framework_python("langgraph"))
    copy_example("support-langgraph", lab)
    findings = run(lab, script=lab.folder / "scripted-model.yaml", case=("order*",))
    assert set(findings.fates) == {"caught", "does not apply"}, shown(findings)
    assert having("caught", findings) >= {"handoff skipped", "wrong receiver", "loop"}


def test_the_agents_sdk_example_ends_a_loop_before_the_sdk_does(tmp_path, zygotes, run):
    lab = Lab(tmp_path, zygotes, framework_python("openai-agents"))
    copy_example("support-openai-agents", lab)
    findings = run(lab, script=lab.folder / "scripted-model.yaml", case=("order*",))
    assert "loop" in having("caught", findings), shown(findings)
    assert findings.exit_code == 0
