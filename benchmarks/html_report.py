"""The HTML report of 2,000 trials in headless Chromium, beside a report of 20.

Needs `chromium` on the PATH.
"""

import random
import shutil
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from playwright.sync_api import Browser, sync_playwright

from benchmarks.targets import Figure, show
from evaluator.files import write_atomically
from evaluator.report.html import render_html
from evaluator.report.model import CaseReport, CheckRecord, Report, TrialRecord
from evaluator.report.store import ReportStore
from evaluator.report.totals import layer_counts, rate_of
from evaluator.secrets import Redactor
from evaluator.trace import Span, Trace

REPEATS = 5
MOST_RATIO = 3
MOST_MEGABYTES = 7
WORDS = ["order", "refund", "customer", "status", "pending", "billing", "the", "is", "of", "to"]

# A second frame cannot begin until the first has been laid out and painted.
PAINTED = "await new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)));"
ACTIONS = {
    "Filtering by layer": "layer.value = 'delegation'; "
    "layer.dispatchEvent(new Event('input', {bubbles: true}));",
    "Opening a failing trial": "document.querySelector('button.cell.fail').click();",
}


def trace_of(case: str, number: int, passes: bool, chance: random.Random) -> Trace:
    """As with a real model, the prompts repeat and the replies never do."""

    def words(length: int) -> str:
        return " ".join(chance.choices(WORDS, k=length))

    spans: list[Span] = []

    def add(**fields: Any) -> int:
        spans.append(Span(id=len(spans) + 1, status="ok", start=len(spans), **fields))
        return len(spans)

    parent = None
    for role in ("Triage", "Billing")[: 1 + passes]:
        agent = add(kind="agent", name=role, agent=role, parent=parent, output=words(60))
        messages = [{"role": "system", "content": f"You are {role}. " * 150}]
        for _ in range(3):
            messages = [*messages, {"role": "user", "content": words(80)}]
            add(kind="model", name="model", parent=agent, input=messages, output=words(60))
        if passes and role == "Triage":
            parent = add(kind="handoff", name="Billing", agent=role, parent=agent, runs=1)
    return Trace(case=case, trial=number, spans=tuple(spans), output=words(60), seconds=len(spans))


def case_of(store: ReportStore, index: int, trials: int, chance: random.Random) -> CaseReport:
    name, records = f"case {index + 1}", []
    for number in range(1, trials + 1):
        passes = (index + number) % 5 != 1
        checks = [
            CheckRecord(
                check="delegates", layer="delegation", outcome="pass" if passes else "fail"
            ),
            CheckRecord(check="output", layer="output", outcome="pass"),
        ]
        file = store.write_trace(index, trace_of(name, number, passes, chance))
        outcome = checks[0].outcome
        records.append(
            TrialRecord(number=number, outcome=outcome, trace=file, seconds=9, checks=checks)
        )
    passed = sum(record.outcome == "pass" for record in records)
    return CaseReport(
        name=name,
        verdict="pass" if passed else "fail",
        trials=trials,
        passed=passed,
        pass_rate=rate_of([(passed, trials)]),
        layers={layer: rate_of([counts]) for layer, counts in layer_counts(records).items()},
        records=records,
    )


def write_page(folder: Path, cases: int, trials: int) -> tuple[Path, float]:
    """The page, and the seconds that it took to render."""
    store, chance = ReportStore(folder, Redactor.for_environment({})), random.Random(1)
    store.begin()
    made = [case_of(store, index, trials, chance) for index in range(cases)]
    page, began = folder / "report.html", time.perf_counter()
    write_atomically(page, render_html(Report(tier="nightly", verdict="fail", cases=made), folder))
    return page, time.perf_counter() - began


def waits(browser: Browser, file: Path) -> dict[str, float]:
    """Milliseconds from each action until it is on the screen."""
    page = browser.new_page()
    page.goto(file.as_uri())
    found = {
        "Opening the page": page.evaluate(f"async () => {{{PAINTED} return performance.now()}}")
    }
    for name, action in ACTIONS.items():
        timed = f"const began = performance.now(); {action} {PAINTED}"
        found[name] = page.evaluate(f"async () => {{{timed} return performance.now() - began}}")
    page.close()
    return found


def figures(browser: Browser, scratch: Path, cases: int, trials: int) -> list[Figure]:
    small, _ = write_page(scratch / "small", 4, 5)
    large, seconds = write_page(scratch / "large", cases, trials)
    pairs = [(waits(browser, small), waits(browser, large)) for _ in range(REPEATS)]
    shape, megabytes = f"{cases:,} × {trials:,}", large.stat().st_size / 1e6
    size = f"{megabytes:.1f} MB, rendered in {seconds:.1f} s"
    found = [Figure(f"Size, {shape}", f"≤ {MOST_MEGABYTES} MB", size, megabytes <= MOST_MEGABYTES)]
    for name in pairs[0][0]:
        # Whatever else the machine is doing can only add to a wait.
        few, many = (min(pair[side][name] for pair in pairs) for side in (0, 1))
        measured, met = f"{many / few:.1f}× ({many:.0f} ms)", many / few <= MOST_RATIO
        found.append(Figure(f"{name}, {shape}", f"≤ {MOST_RATIO}× 20 trials", measured, met))
    return found


def main() -> int:
    if not (chromium := shutil.which("chromium")):
        sys.exit("This benchmark needs `chromium` on the PATH.")
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        shapes = ((40, 50), (2_000, 1))
        return show([each for shape in shapes for each in figures(browser, Path(scratch), *shape)])


if __name__ == "__main__":
    sys.exit(main())
