from dataclasses import replace

import pytest

from evaluator.report.model import CheckRecord, TrialRecord
from evaluator.report.store import ReportStore
from evaluator.secrets import Redactor
from tests.support.browser import chromium


@pytest.fixture
def store(tmp_path):
    store = ReportStore(tmp_path, Redactor.for_environment({}))
    store.begin()
    return store


@pytest.fixture
def saved(store):
    """Stores (outcome, trace) pairs as the trials of a new case, and returns their records."""
    cases = iter(range(1_000))

    def save(*trials, checks=None):
        index = next(cases)
        return [
            TrialRecord(
                number=number,
                outcome=outcome,
                trace=store.write_trace(index, replace(trace, trial=number)),
                seconds=1,
                checks=checks
                or [
                    CheckRecord(check="delegates", layer="delegation", outcome=outcome),
                    CheckRecord(check="output", layer="output", outcome="pass"),
                ],
            )
            for number, (outcome, trace) in enumerate(trials, 1)
        ]

    return save


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium())
