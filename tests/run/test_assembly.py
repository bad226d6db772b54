import dataclasses
import json

from hypothesis import given
from hypothesis import strategies as st

from evaluator.gateway import ModelExchange
from evaluator.report.example import example_trial
from evaluator.trace import Span, Trace, Usage
from evaluator.trace.record import trace_from_json
from evaluator.trial.assembly import MOST_SPANS, SpanCollector, reconcile

ONE_CALL = Usage(calls=1, input_tokens=10, output_tokens=5, cost_usd=0.5)

junk = st.none() | st.integers(-1, 6) | st.text(max_size=2) | st.lists(st.none(), max_size=1)
changes = st.fixed_dictionaries(
    {"id": st.integers(1, 6)},
    optional={
        "kind": st.sampled_from(["agent", "handoff", "tool", "model", "turn"]),
        "parent": st.integers(0, 6),
        "status": st.sampled_from(["ok", "failed", "rejected"]),
        "input": junk,
    },
)
messages = (
    st.fixed_dictionaries({"span": changes})
    | st.fixed_dictionaries({"span": st.dictionaries(st.sampled_from(["id", "kind"]), junk)})
    | st.dictionaries(st.sampled_from(["span", "member", "fault", "fingerprint"]), junk)
)


def exchange(span, **fields):
    return ModelExchange(
        **{"provider": "openai", "generates": True, "span": span, "started": 0, **fields}
    )


@given(st.lists(messages, max_size=12), st.lists(st.none() | st.integers(1, 8), max_size=4))
def test_any_messages_give_a_tree_that_holds_every_token_once(heard, labels):
    collector = SpanCollector()
    for message in heard:
        collector.add(message, 1)
    exchanges = [exchange(label, usage=ONE_CALL) for label in labels]
    trace = Trace(spans=reconcile(collector.spans(), exchanges, 0).spans)

    reached = [s for top in trace.children(None) for s in (top, *trace.descendants(top))]
    assert sorted(span.id for span in reached) == [span.id for span in trace.spans]
    assert trace.usage.tokens == 15 * len(labels)
    assert trace_from_json(json.loads(json.dumps(dataclasses.asdict(trace)))) == trace
    assert example_trial(trace, "-").trial == 1


def test_a_trace_past_the_limit_is_a_fault():
    collector = SpanCollector()
    for number in range(MOST_SPANS + 2):
        collector.add({"span": {"id": number, "kind": "tool"}}, 1)
    assert collector.overflowed
    assert "passed the limit" in collector.fault


def test_an_outage_counts_unless_the_same_call_then_got_through():
    spans = [Span(id=1, kind="agent"), Span(id=2, kind="model", parent=1, input=[], end=1)]
    failed, answered = exchange(2, fault="It is down."), exchange(2, usage=ONE_CALL)
    assert reconcile(spans, [failed], 0).fault == "It is down."
    assert reconcile(spans, [failed, answered], 0).fault is None


def test_a_call_that_bypassed_the_gateway_is_priced_by_the_frameworks_count_and_noted():
    counted = Usage(calls=1, input_tokens=1_000_000)
    call = Span(id=1, kind="model", name="gpt-4o-mini", status="ok", end=1, usage=counted)
    seen = reconcile([call], [], 0)
    assert seen.spans[0].usage.cost_usd == 0.15
    assert "gpt-4o-mini bypassed the gateway" in seen.notes[0]
