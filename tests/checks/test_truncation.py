"""Evidence that is too long loses as little as it can, and each cut is marked."""

import json

import pytest

from evaluator.checks.questions import CannotJudge
from evaluator.checks.truncation import truncate_evidence


def size(evidence):
    return len(json.dumps(evidence, ensure_ascii=False))


def test_evidence_that_just_fits_is_left_alone():
    evidence = {"answer": "é" * 500}
    assert truncate_evidence(evidence, size(evidence)) is evidence
    assert truncate_evidence(evidence, size(evidence) - 1) != evidence


@pytest.mark.parametrize("most", [600, 601, 1_000])
def test_the_longest_text_loses_its_middle_and_no_more_than_it_must(most):
    part = truncate_evidence({"steps": ("a" * 900 + "z" * 900, "b" * 200, 7)}, most)
    long, short, number = part["steps"]
    half = long.index(" ")
    assert long == f"{'a' * half} [{1_800 - 2 * half} characters cut] {'z' * half}"
    assert (short, number) == ("b" * 200, 7)
    assert most - 2 < size(part) <= most


def test_too_many_steps_lose_their_middle():
    part = truncate_evidence({"steps": [[n] for n in range(5_000)], "few": [1, 2]}, 1_000)
    half = len(part["steps"]) // 2
    kept = [[n] for n in (*range(half), *range(5_000 - half, 5_000))]
    assert part["steps"] == [*kept[:half], {"items_cut": 5_000 - 2 * half}, *kept[half:]]
    assert part["few"] == [1, 2]
    assert 1_000 - len("[99], [4900], ") <= size(part) <= 1_000


def test_lists_inside_lists_are_cut_once_texts_are_down_to_200_characters():
    [[first, cut, last]] = truncate_evidence([["x" * 300] * 9], 500)
    assert (first, cut) == (f"{'x' * 100} [100 characters cut] {'x' * 100}", {"items_cut": 7})
    assert last == first


def test_evidence_that_cannot_fit_is_not_judged():
    with pytest.raises(CannotJudge) as raised:
        truncate_evidence({str(n): n for n in range(900)}, 1_000)
    assert str(raised.value) == (
        "The evidence cannot be cut to 1,000 characters. "
        "Raise the judge's `max_characters`, or choose fewer spans with `about`."
    )
