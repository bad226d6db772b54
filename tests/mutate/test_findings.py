"""What counts as a catch, and which checks are offered."""

import asyncio
import dataclasses
import json

import pytest

from evaluator.gateway import GatewaySession
from evaluator.gateway.messages import ProviderReply
from evaluator.mutate.console import lines
from evaluator.mutate.faults import Mutant, mutants
from evaluator.mutate.findings import FaultResult, MutationReport, fault_outcome
from evaluator.mutate.playback import PassingTrial, PlaybackReply
from evaluator.mutate.remedies import first_verified, for_answer
from evaluator.report.model import CheckRecord, UsageTotals
from evaluator.trace import Trace
from evaluator.trial.grading import TrialGrade
from evaluator.trial.result import TrialResult
from tests.support.traces import span, trace


def fate(outcome, *checks, happened=True, unanswered=None, **fields):
    records = [CheckRecord(check=check, outcome=outcome, line=3) for check in checks]
    played = TrialResult(
        trace=Trace(**fields),
        crew=GatewaySession(),
        judge=GatewaySession(),
        bypassed=(),
    )
    played.graded = outcome and TrialGrade(outcome, records)
    return fault_outcome(
        Mutant(what="", takes=(), shows_in=lambda _: happened), played, unanswered
    )[0]


def test_only_a_check_that_fails_on_a_fault_that_happened_is_a_catch():
    assert fate("fail", "output") == "caught"
    assert fate("pass", "output") == "survived"
    assert fate("error", "python") == "not graded"
    assert fate("fail", "never", fault="An outage.") == "not graded"
    assert fate(None) == "not graded"
    assert fate("fail", "crew", "output", ending="stopped") == "crashed"
    assert fate("fail", "output", unanswered="Billing") == "not planted"
    assert fate("fail", "output", happened=False) == "not planted"
    assert fate("pass", "output", happened=False) == "not planted"


@pytest.mark.parametrize(
    ("fates", "code"),
    [
        (["caught", "does not apply"], 0),
        (["caught", "survived", "not graded"], 1),
        (["caught", "not graded"], 3),
        (["caught", "crashed"], 3),
        (["caught", "not planted"], 3),
        (["does not apply"], 3),
    ],
)
def test_the_exit_code_is_0_only_when_a_check_caught_every_fault(fates, code):
    faults = [FaultResult(case="a", fault="loop", fate=each) for each in fates]
    assert MutationReport(faults=faults, notes=[], usage=UsageTotals()).exit_code == code


def test_the_last_line_counts_every_fault_that_was_tried():
    fates = "caught", "crashed", "does not apply"
    faults = [FaultResult(case="a", fault="loop", fate=each) for each in fates]
    *_, last = lines(MutationReport(faults=faults, notes=[], usage=UsageTotals()))
    assert last == (
        "The suite caught 1 of 2 faults · 1 crashed · 0 live model calls",
        "bold yellow",
    )


def test_a_check_is_offered_only_if_it_tells_the_two_trials_apart():
    healthy = Trace(output="Certainly: shipped")
    offered = asyncio.run(
        first_verified(for_answer(healthy), healthy, Trace(output="Certainly: lost"))
    )
    assert offered == "- output: {contains: shipped}"
    assert asyncio.run(first_verified(for_answer(healthy), healthy, healthy)) is None


@pytest.mark.parametrize(
    ("tool", "reads"),
    [
        ("Look up order", True),
        ("getOrder", True),
        ("web_search", True),
        ("Cancel order", False),
        ("countersign", False),
    ],
)
def test_a_tool_that_only_reads_is_not_silenced(tool, reads):
    ran = trace(span("agent", "A", span("tool", tool, input={}, output="done")))
    assert isinstance(dict(mutants(PassingTrial(ran, [])))["tool does nothing"], str) == reads


@pytest.mark.parametrize(
    ("said", "edited"),
    [("billing", "sales"), ('{"next": "billing"}', '{"next": "sales"}'), ("yes", None)],
)
def test_a_route_that_code_chooses_is_changed_only_where_a_reply_names_it(said, edited):
    steps = span("model", output=said), span("handoff", "billing", final=True)
    ran = trace(
        span("agent", "router", *steps), span("agent", "billing"), idle=[("agent", "sales")]
    )
    body = json.dumps({"content": said}, indent=1).encode()
    reply = dataclasses.replace(ProviderReply.refusing(200, ""), body=body)
    found = dict(
        mutants(PassingTrial(ran, [PlaybackReply(agent="router", reply=reply, span=ran.spans[1])]))
    )
    assert "whatever the model says" in found["handoff skipped"]
    if edited:
        assert json.loads(found["wrong receiver"].takes[0].reply.body) == {"content": edited}
    else:
        assert "No reply names the receiver" in found["wrong receiver"]
