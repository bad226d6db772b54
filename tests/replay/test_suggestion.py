import json
import re

import pytest

from evaluator.replay.suggestion import VolatileValueFinder


def suggestion(before, *sent):
    finder = VolatileValueFinder(f"- {before}\n+ {sent[0]}")
    for text in sent:
        finder.add_trial([json.dumps({"messages": [{"content": f"Hello.\n{text}"}]}).encode()])
    return finder.suggestion


@pytest.mark.parametrize("values", [("17", "204", "9"), ("kx-7f", "mb-2a", "zq-01")])
def test_a_value_that_differs_in_every_trial_gets_a_pattern_that_covers_only_it(values):
    lines = [f"Your ticket (new) is {value}. Refund 12 euros." for value in values]
    pattern = suggestion(*lines)
    assert len({re.sub(pattern, "", line) for line in lines}) == 1
    assert "Refund 12 euros" in re.sub(pattern, "", lines[0])


@pytest.mark.parametrize(
    "sent", [["Be very curt."] * 3, ["Be very curt."], ["Be curt.", "Be rude."]]
)
def test_an_edit_or_a_single_trial_gets_none(sent):
    assert suggestion("Be very kind.", *sent) is None


def test_a_value_with_no_word_before_it_gets_none():
    assert (
        suggestion("  17 is your ticket.", "  204 is your ticket.", "  9 is your ticket.") is None
    )
