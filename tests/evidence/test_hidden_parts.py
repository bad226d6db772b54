"""However a part of a real trial is hidden, a ban that failed on the whole trial does not pass.

A trial's spans and the gateway's record are captured as the trace is assembled. Parts of the spans
are then hidden at random, in the ways that a framework, a process or a damaged file could hide
them, and the trace is assembled and graded again.
"""

import asyncio
import random
from collections import Counter
from dataclasses import dataclass, replace

import pytest

from evaluator.checks.expectation import ExpectEntry
from evaluator.trace import Trace
from evaluator.trial import runner
from evaluator.trial.assembly import reconcile
from evaluator.trial.blind_spots import with_blind_spots
from tests.support.crews import BILLING, CLEAN, LOOK_UP, TRIAGE
from tests.support.environments import crew_python
from tests.support.frameworks import REQUIREMENTS, case, copy_example, framework_python
from tests.support.lab import Lab
from tests.support.model import call, delegate, rule

ROUNDS = 150
BANS = [
    {"never": {"calls": LOOK_UP}},
    {"never": {"calls": {"tool": LOOK_UP, "by": BILLING, "with": {"order_id": "B2077"}}}},
    {"calls": {"tool": LOOK_UP, "times": {"max": 1}}},
    {"never": {"delegates": {"from": TRIAGE, "to": BILLING}}},
    {"never": {"route": [BILLING]}},
    {"never": {"receives": {"agent": BILLING, "text": "A1092"}}},
    {"limit": {"model_calls": 3}},
]


@dataclass(frozen=True)
class CapturedTrial:
    trace: Trace
    spans: list
    """As the worker sent them."""
    exchanges: list
    began: float

    def assemble(self):
        """Return the trace, or None if crewgate refuses to grade it at all."""
        joined = reconcile(self.spans, self.exchanges, self.began)
        trace = replace(self.trace, spans=joined.spans)
        return None if joined.fault else with_blind_spots(trace, joined.exchanges)

    def without(self, ids, label):
        """Hide these spans. `label(outer)` gives the header of a call that one of them made."""
        parents = {span.id: span.parent for span in self.spans}

        def surviving(number):
            return surviving(parents[number]) if number in ids else number

        spans = [replace(s, parent=surviving(s.parent)) for s in self.spans if s.id not in ids]
        exchanges = [
            replace(each, span=label(surviving(each.span))) if each.span in ids else each
            for each in self.exchanges
        ]
        return replace(self, spans=spans, exchanges=exchanges)


def some(spans, rng):
    return rng.sample(spans, rng.randint(1, min(3, len(spans))))


def subtrees(trace, roots):
    return {span.id for root in roots for span in (root, *trace.descendants(root))}


def framework_skips_some_steps(trial, hideable, rng):
    return trial.without({s.id for s in some(hideable, rng)}, lambda outer: outer or 0).assemble()


def framework_stops_reporting_a_kind(trial, hideable, rng):
    kinds = {span.kind for span in some(hideable, rng)}
    ids = {span.id for span in hideable if span.kind in kinds}
    return trial.without(ids, lambda outer: outer or 0).assemble()


def framework_is_silent_inside_a_step(trial, hideable, rng):
    ids = subtrees(trial.trace, some(hideable, rng))
    return trial.without(ids, lambda outer: outer or 0).assemble()


def part_runs_in_an_untraced_process(trial, hideable, rng):
    return trial.without(subtrees(trial.trace, some(hideable, rng)), lambda _: None).assemble()


def framework_leaves_out_arguments(trial, hideable, rng):
    ids = {span.id for span in some(hideable, rng)}
    spans = [replace(span, input=None) if span.id in ids else span for span in trial.spans]
    return replace(trial, spans=spans).assemble()


def stored_trace_loses_calls(trial, hideable, rng):
    """This is graded with no gateway's record, as `regrade` does."""
    calls = [span for span in hideable if span.kind in ("tool", "handoff")]
    ids = {span.id for span in some(calls, rng)}
    return replace(trial.trace, spans=tuple(trial.without(ids, lambda outer: outer).spans))


WAYS_TO_HIDE = [
    framework_skips_some_steps,
    framework_stops_reporting_a_kind,
    framework_is_silent_inside_a_step,
    part_runs_in_an_untraced_process,
    framework_leaves_out_arguments,
    stored_trace_loses_calls,
]


def capture(framework, folder, zygotes, monkeypatch):
    is_crew = framework == "crewai"
    lab = Lab(folder, zygotes, crew_python() if is_crew else framework_python(framework))
    copy_example("support-crew" if is_crew else f"support-{framework}", lab)
    given = []

    def capturing(*arguments, **options):
        given.append(arguments)
        return reconcile(*arguments, **options)

    monkeypatch.setattr(runner, "reconcile", capturing)
    hand_over = delegate(BILLING) if is_crew else call("transfer_to_billing_resolver")
    look_ups = [call(LOOK_UP, order_id=order) for order in ("A1092", "B2077")]
    script = [rule(TRIAGE, hand_over, "{result}"), rule(BILLING, *look_ups, "It is pending.")]
    healthy = case("healthy", CLEAN, inputs={"customer_message": "Is order A1092 pending?"})
    ran = lab.run({"cases": [healthy]}, script)
    assert ran.report.verdict == "pass", ran.said
    return CapturedTrial(ran.trace, *given[0])


async def grades(trace):
    bans = (ExpectEntry.model_validate(ban).resolve(1) for ban in BANS)
    return [(await ban.grade_alone(trace)).outcome if trace else "error" for ban in bans]


@pytest.mark.parametrize("framework", ["crewai", *REQUIREMENTS])
def test_hiding_part_of_a_trial_never_makes_a_failed_ban_pass(
    framework, tmp_path, zygotes, monkeypatch
):
    trial = capture(framework, tmp_path, zygotes, monkeypatch)
    assert trial.assemble().blind_spots == ()
    assert asyncio.run(grades(trial.assemble())) == ["fail"] * len(BANS)
    # A graph's edge involves no model, so nothing would witness that one went unreported.
    unwitnessed = {"handoff"} if framework == "langgraph" else set()
    hideable = [span for span in trial.spans if span.kind not in unwitnessed]
    seen = Counter()
    for seed in range(ROUNDS):
        hide = WAYS_TO_HIDE[seed % len(WAYS_TO_HIDE)]
        trace = hide(trial, hideable, random.Random(seed))
        outcomes = asyncio.run(grades(trace))
        passed = [ban for ban, outcome in zip(BANS, outcomes, strict=True) if outcome == "pass"]
        assert not passed, (hide.__name__, seed, [(s.id, s.parent, s.kind) for s in trace.spans])
        seen.update(outcomes)
    # Some violations were hidden, and those that stayed in sight still failed.
    assert min(seen["error"], seen["fail"]) > ROUNDS
