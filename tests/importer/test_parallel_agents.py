"""An imported case does not ask for an order that its agents never had."""

import pytest

from evaluator.importer.exports import ExportedSpan
from evaluator.importer.runs import recorded_run


def agent(name, start, end, parent=None):
    attributes = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": name}
    return ExportedSpan(
        trace="t", id=name, parent=parent, name=name, start=start, end=end, attributes=attributes
    )


@pytest.mark.parametrize(
    ("second", "is_parallel"),
    [(agent("Pay", 2, 4), True), (agent("Pay", 3, 4), False), (agent("Pay", 2, 3, "Ask"), False)],
)
def test_agents_that_overlap_are_parallel_unless_one_is_inside_the_other(second, is_parallel):
    assert recorded_run("t", [agent("Ask", 1, 3), second]).is_parallel == is_parallel
