import re
from collections import Counter

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from evaluator.report.markdown import render_comment, render_summary
from evaluator.report.markdown.escape import prose
from evaluator.report.model import DiagramStep, ExampleTrial, FailureSummary
from tests.support.reports import HOSTILE, Page, failing_case, hostile_case, report

FRAGMENTS = [
    *"`|\\*_~<>[]()!#$&@:;-+= \n\r\t1a.",
    *["```", "<b>", "</details>", "<!--", "@octocat", "www.a.example", "https://a.example", "&lt;"],
]
hostile_text = st.lists(st.sampled_from(FRAGMENTS), max_size=12).map("".join)


def page_with(text):
    fields = {"notes": [text], "models": [text], "problem": text, "tier": text, "suite": text}
    return render_comment(report(hostile_case(text), **fields), variant=text)


def structure(comment):
    return Counter(tag for tag in Page(comment).tags if tag != "code")


@settings(derandomize=True, max_examples=150, deadline=None)
@given(hostile_text.map(lambda text: text + " z"))
@example(HOSTILE)
def test_no_text_adds_or_removes_an_element_of_the_page(text):
    comment = page_with(text)
    assert structure(comment) == structure(page_with("plain"))
    assert not re.search(r"@\w|#\d|://", Page(comment).outside_code)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(hostile_text)
def test_escaping_loses_nothing_but_spaces_and_backticks(text):
    assert re.sub(r"[\s`]", "", Page(prose(text)).text) == re.sub(r"[\s`]", "", text)


def test_ordinary_sentences_stay_readable_in_the_source():
    sentence = 'Expected `order_id` in look_up (twice), for $5. It said "no".'
    assert prose(sentence) == sentence


def test_text_in_a_diagram_cannot_start_a_statement_or_a_tag():
    diagram = render_comment(report(hostile_case())).split("```mermaid\n")[1].split("\n```")[0]
    label = r"([\w ,.?!'()/=…-]|#\d+;)+"
    statements = [line.strip() for line in diagram.splitlines()[1:]]
    assert len(statements) == 3
    assert all(re.fullmatch(rf"(participant p\d as |p0->>p1: ){label}", s) for s in statements)


@pytest.mark.parametrize(("render", "most"), [(render_comment, 65_000), (render_summary, 2**20)])
def test_the_largest_report_still_fits_and_closes_what_it_opens(render, most):
    text = "😀<" * 400
    steps = [
        DiagramStep(kind="tool", source=f"{n}{text}", target=text, text=text) for n in range(30)
    ]
    failures = [FailureSummary(check="output", message=text)] * 10
    case = failing_case(
        text, failures=failures, example=ExampleTrial(trial=1, trace=text, steps=steps)
    )
    page = render(report(*[case] * 40, problem="`" * 50_000, notes=[text] * 100))
    assert len(page.encode()) < most
    assert page.count("<details>") == page.count("</details>")
    assert Page(page).tags[-1] == "sub"
