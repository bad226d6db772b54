"""Which failed spans count as a crash that the project's code caught."""

import pytest

from evaluator.trial.crashes import caught_crashes
from tests.support.traces import span, trace

FAILED = {"status": "failed", "error": "Boom"}


def crew(*tasks, **fields):
    return span("crew", "crew", *(span("task", name) for name in tasks), **fields)


def flow(*inside, **fields):
    return span("flow", "F", *inside, **fields)


def desk(inputs, **fields):
    return span("crew", "Desk", input=inputs, **fields)


@pytest.mark.parametrize(
    ("spans", "expected"),
    [
        ([crew("A", **FAILED)], [("crew", False)]),
        ([crew("A", **FAILED), crew("A", "B")], [("crew", True)]),
        ([crew("A"), crew("A", **FAILED)], [("crew", False)]),
        ([crew("A", **FAILED), crew("A", **FAILED)], [("crew", False)] * 2),
        ([crew("A", **FAILED), crew("B")], [("crew", False)]),
        ([crew(**FAILED), crew("Apologise")], [("crew", False)]),
        ([span("crew", "Desk", **FAILED), span("crew", "Desk")], [("crew", True)]),
        ([crew("A", input={"n": 1}, **FAILED), crew("A", input={"n": 2})], [("crew", False)]),
        ([crew(input={"n": 1}, **FAILED), crew(input={"n": 2})], [("crew", False)]),
        ([span("flow", "F", span("step", "s", crew(**FAILED)))], [("crew", False)]),
        ([span("flow", "F", span("step", "s", **FAILED))], [("step", False)]),
        ([span("flow", "F", span("step", "s", **FAILED), **FAILED)], [("flow", False)]),
        ([span("agent", "Desk", span("tool", "T", crew(**FAILED)))], [("crew", False)]),
        ([span("agent", "Desk", **FAILED)], [("agent", False)]),
        ([span("task", "A", **FAILED)], [("task", False)]),
        ([flow(crew("A1", **FAILED), **FAILED), flow(crew("A2"))], [("flow", False)]),
        ([flow(crew("A1", **FAILED), **FAILED), flow(crew("A1"))], [("flow", True)]),
        ([flow(**FAILED), flow(input={"n": 2})], [("flow", False)]),
        (
            [flow(span("step", "s", **FAILED), input=1), flow(span("step", "s"), input=2)],
            [("step", False)],
        ),
        ([desk({"n": 1}, **FAILED), desk({"n": 2})], [("crew", False)]),
        ([desk({"n": 1}, **FAILED), desk({"n": 1, "added": 2})], [("crew", True)]),
        ([span("task", "A", span("agent", "Desk", **FAILED))], []),
        ([span("agent", "Desk", span("handoff", "B", crew(**FAILED), **FAILED))], []),
        ([span("guardrail", "G", crew(**FAILED))], []),
        ([span("crew", "crew", span("guardrail", "G", final=True, **FAILED), **FAILED)], []),
    ],
)
def test_a_crash_is_mended_only_by_a_later_success_of_the_same_work(spans, expected):
    crashes = caught_crashes(trace(*spans))
    assert [(crash.span.kind, crash.was_rerun) for crash in crashes] == expected


def test_a_crash_that_ended_the_trial_was_not_caught():
    assert not caught_crashes(trace(crew(**FAILED), ending="raised"))
