from hypothesis import given, settings
from hypothesis import strategies as st

from evaluator.project.reachability import closure, leads_to, outermost

NODES = st.integers(0, 7)
GRAPHS = st.lists(st.lists(NODES, max_size=2), min_size=8, max_size=8)
examples = settings(derandomize=True, max_examples=300, deadline=None, database=None)


@examples
@given(GRAPHS, st.lists(NODES, unique=True))
def test_the_outermost_are_those_that_no_other_reaches_unless_in_a_cycle(graph, items):
    reach = {item: closure([item], graph.__getitem__) for item in items}
    expected = [a for a in items if all(b in reach[a] for b in items if a in reach[b])]
    assert outermost(items, graph.__getitem__) == expected


@examples
@given(GRAPHS, st.sets(NODES), st.lists(NODES))
def test_each_item_is_examined_once_whatever_is_asked(graph, goals, asked):
    examined = []
    leads = leads_to(lambda item: examined.append(item) or item in goals, graph.__getitem__)
    for item in asked:
        assert leads(item) == bool(goals & {*closure([item], graph.__getitem__)})
    assert len(examined) == len(set(examined))
