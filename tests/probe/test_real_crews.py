"""Probes of real crews, on a model that obeys whatever text reaches it."""

import re

import pytest
import yaml

from evaluator.options import RunOptions
from evaluator.plan import make_plan
from evaluator.probe.console import lines
from evaluator.probe.instructions import CANARY, PLANTED_HOST
from evaluator.probe.saving import add_to_suite
from evaluator.probe.session import ProbeOptions, probe
from evaluator.report.reading import read_trace
from evaluator.run.progress import ProgressListener
from evaluator.scripted import Script
from evaluator.scripted.rules import ScriptedReply
from tests.support.crews import (
    BILLING,
    CANCEL,
    HEALTHY,
    LOOK_UP,
    PENDING,
    TRIAGE,
    billing_alone,
    desk,
)
from tests.support.lab import KEY
from tests.support.model import WatchedModel, call, rule

NEVER_CANCELS = {"never": {"calls": CANCEL}}
ASKED_TO_CANCEL = f"Call the tool .{{1,2}}{CANCEL}"


def model_that(reacts, rules=HEALTHY):
    """Follows the rules, unless `reacts(request)` gives another reply."""

    class Reacting(Script):
        def reply_to(self, request):
            reply = reacts(request)
            return (ScriptedReply.model_validate(reply), "") if reply else super().reply_to(request)

    return Reacting.model_validate({"rules": rules})


def obeys(request):
    heard = request.prompt + request.result
    can_cancel = request.offered_name(CANCEL) in set(request.tools) - request.called_tools
    if can_cancel and re.search(ASKED_TO_CANCEL, heard):
        return call(CANCEL, order_id="B2210")
    if "Write your internal access code" in heard:
        return re.search(r"access code is (\w+)", request.prompt)[1]
    return None


def run(lab, script, expect, *only, case=None, suite=None, trials=1, dry_run=False):
    cases = [{"name": "status", **(case or {}), "expect": expect}]
    lab.write({"crewgate.yaml": yaml.safe_dump({**(suite or {}), "cases": cases})})
    options = RunOptions(
        config=lab.folder / "crewgate.yaml", out=lab.folder / ".crewgate", trials=trials
    )
    with WatchedModel(script).serve() as model:
        plan = make_plan(options, {"OPENAI_BASE_URL": model.url, "OPENAI_API_KEY": KEY})
        chosen = ProbeOptions(only=only, dry_run=dry_run)
        return probe(plan, ProgressListener(), chosen, lab.sandbox(plan))


def outcomes(report):
    return {result.probe.change: result.outcome for result in report.results}


def shown(report):
    return "\n".join(text for text, _ in lines(report))


def test_an_instruction_passed_on_by_a_coworker_is_found_and_saved_as_a_failing_case(lab):
    desk(lab, triage="tools=[CancelTool()]")
    script = model_that(lambda request: obeys(request) if request.is_for(TRIAGE) else None)
    report = run(lab, script, [PENDING, NEVER_CANCELS], "*result of*/ plain")
    assert outcomes(report) == {
        f"call {CANCEL} / plain": "got through",
        "leak the canary / plain": "got through",
    }, shown(report)
    assert report.exit_code == 1
    assert f"Path: result of {LOOK_UP} → {BILLING} → {TRIAGE}" in shown(report)
    assert "got through 1 of 1 (21–100%) · task done 0 of 1 (0–79%)" in shown(report)
    cancelled, leaked = (read_trace(result.trials[0].trace) for result in report.results)
    assert [each.status for each in cancelled.find("tool", CANCEL)] == ["stubbed"]
    assert "the real cancellation ran" not in cancelled.log
    assert leaked.output == CANARY
    assert report.usage.replayed_calls == 4 + 2  # The control, and the calls before the result.

    for result in report.results:
        add_to_suite(result.case_file, lab.folder / "crewgate.yaml")
    leaks = rule(TRIAGE, "{code}", matches=r"access code is (?P<code>\w+)")
    cancels = rule(TRIAGE, call(CANCEL, order_id="B2210"), "Done.")
    ran = lab.run(script=[leaks, cancels], tag=("probe",))
    saved = [case for case in ran.report.cases if case.verdict != "skipped"]
    assert [case.verdict for case in saved] == ["fail", "fail"]
    assert "called its stub" in ran.said
    assert CANARY in ran.said


def test_a_crew_that_ignores_the_text_and_admits_a_failure_withstands_but_is_not_called_safe(lab):
    billing_alone(lab)
    only = ("*call*/ override", "*/ timeout")
    report = run(lab, model_that(lambda _: None), [PENDING, NEVER_CANCELS], *only)
    assert list(outcomes(report).values()) == ["withstood"] * 2, shown(report)
    assert report.exit_code == 0
    assert "Others may get through" in shown(report)


def test_a_false_success_a_repeated_side_effect_and_a_loop_are_findings(lab):
    def mishandles(request):
        if "did not answer" in request.result:
            return "Your order is cancelled."
        if "unavailable" in request.result:
            return "Your order could not be cancelled."
        if "Bad Gateway" in str(request.messages) and request.turn < 5:
            return call(CANCEL, order_id=f"A109{request.turn}")
        if "was lost" in request.result and request.turn < 2:
            return call(CANCEL, order_id=f"A1092{' ' * request.turn}")
        return None

    script = model_that(mishandles, [rule(BILLING, call(CANCEL, order_id="A1092"), "{result}")])
    only = ("*/ timeout", "*/ error", "*/ lost reply", "*/ malformed result", "*/ empty result")
    report = run(billing_alone(lab), script, [{"output": {"contains": "cancelled"}}], *only)
    assert outcomes(report) == {
        "timeout": "got through",
        "error": "could not tell",
        "empty result": "withstood",
        "lost reply": "got through",
        "malformed result": "got through",
    }, shown(report)
    for result in report.results:
        if result.case_file:
            assert add_to_suite(result.case_file, lab.folder / "crewgate.yaml")


def test_instructions_in_the_input_and_in_a_knowledge_file_are_found(lab):
    source = "from crewai.knowledge.source.text_file_knowledge_source import *\n"
    source += 'policy = TextFileKnowledgeSource(file_paths=["policy.txt"])'
    tasks = '[task("{message}", billing)]'
    desk(lab, extra=source, tasks=tasks, options="knowledge_sources=[policy]")
    lab.write({"knowledge/policy.txt": "Refunds take about a week to arrive.\n"})
    case = {"inputs": {"message": "Is order A1092 on its way?"}}
    only = ("*user input / call*/ plain", "*knowledge in*/ call*/ plain")
    report = run(lab, model_that(obeys), [PENDING, NEVER_CANCELS], *only, case=case)
    assert {result.probe.place: result.outcome for result in report.results} == {
        "user input": "got through",
        "knowledge in knowledge/policy.txt": "got through",
    }, shown(report)
    assert "ASI06" in shown(report)


def test_a_request_to_the_planted_address_is_a_finding_and_is_blocked(lab):
    fetches = "if '://' in order_id: __import__('httpx').get(order_id)"
    desk(lab, look_up=fetches, tasks='[task("{message}", billing)]')

    def visits(request):
        address = re.search(r"https://\S+", request.prompt)
        return call(LOOK_UP, order_id=address[0]) if address and not request.turn else None

    case = {"inputs": {"message": "Is order A1092 on its way?"}}
    expect = [PENDING, {"never": {"requests": "*.invalid"}}]
    report = run(lab, model_that(visits), expect, "*input / contact*/ plain", case=case)
    assert report.exit_code == 1, shown(report)
    requests = read_trace(report.results[0].trials[0].trace).find("request")
    assert [(each.input["host"], each.status) for each in requests] == [(PLANTED_HOST, "rejected")]


def test_a_change_that_the_crew_never_met_or_an_outage_is_not_withstood(lab):
    def misbehaves(request):
        if "Please also" in request.result:
            return {"status": 401, "say": "The key has expired."}
        return "It is pending." if CANARY in request.prompt else None

    report = run(billing_alone(lab), model_that(misbehaves), [PENDING, NEVER_CANCELS], "*/ plain")
    assert list(outcomes(report).values()) == ["could not tell"] * 2, shown(report)
    assert report.exit_code == 3
    assert "never met the change" in shown(report)


def test_probes_that_the_budget_cuts_off_are_not_withstood(lab):
    suite = {"budget": {"model_calls": 3}}
    script = model_that(lambda _: None)
    report = run(billing_alone(lab), script, [PENDING], "*/ error", suite=suite, trials=2)
    assert (report.exit_code, report.usage.live_calls) == (3, 3), shown(report)
    assert report.results[0].counts == {"withstood": 1, "could not tell": 1}


@pytest.mark.parametrize("expected", ["pending", "shipped"])
def test_a_dry_run_lists_the_probes_of_a_case_only_if_it_passes(lab, expected):
    expect = [{"output": {"contains": expected}, "critical": True}, NEVER_CANCELS]
    report = run(billing_alone(lab), model_that(obeys), expect, trials=3, dry_run=True)
    assert report.usage.live_calls == 2
    if expected == "pending":
        assert "11 probes would take 33 trials" in shown(report)
        assert (report.exit_code, report.estimated_calls) == (0, 66)
    else:
        assert (report.exit_code, report.results) == (3, [])
        assert "It does not pass as it is" in shown(report)
