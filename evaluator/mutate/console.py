"""Formats the results of `crewgate mutate` for the terminal."""

import shlex
from collections.abc import Iterator
from itertools import groupby

from evaluator.mutate.findings import FaultOutcome, FaultResult, MutationReport
from evaluator.report.wording import dollars
from evaluator.text import clip, count, listing

Line = tuple[str, str]
"""A line of text, and the terminal style to print it in."""

_MARKS: dict[FaultOutcome, Line] = {
    "caught": ("✓", "green"),
    "survived": ("✗", "red"),
    "crashed": ("!", "yellow"),
    "not graded": ("!", "yellow"),
    "not planted": ("?", "yellow"),
}
_COLOURS = {0: "green", 1: "red", 3: "yellow"}


def lines(findings: MutationReport) -> Iterator[Line]:
    """Yield the results case by case, followed by the notes and a summary."""
    for case, faults in groupby(findings.faults, key=lambda finding: finding.case):
        yield f"\n{clip(case)}", "bold"
        yield from _case(list(faults))
    yield "", ""
    yield from ((note, "dim") for note in findings.notes)
    yield _summary(findings), f"bold {_COLOURS[findings.exit_code]}"


def _case(faults: list[FaultResult]) -> Iterator[Line]:
    unused: dict[str, list[str]] = {}
    for finding in faults:
        if finding.fate == "does not apply":
            unused.setdefault(finding.why, []).append(finding.fault)
            continue
        mark, style = _MARKS[finding.fate]
        yield f"  {mark} {finding.fate} · {finding.fault}: {clip(finding.what, 300)}", style
        if not finding.check:
            yield f"      {clip(finding.why, 700)}", "dim" if finding.fate == "caught" else ""
        if finding.trace and finding.fate != "caught":
            yield f"      {shlex.join(['crewgate', 'show', str(finding.trace)])}", "dim"
    for why, names in unused.items():
        yield f"  - does not apply · {listing(names)}: {clip(why)}", "dim"
    if checks := dict.fromkeys(finding.check for finding in faults if finding.check):
        yield "  Add to this case's `expect`:", "bold"
        for check in checks:
            caught = dict.fromkeys(f.fault for f in faults if f.check == check)
            yield f"      {check}  # {listing(caught)}", ""


def _summary(findings: MutationReport) -> str:
    fates, usage = findings.fates, findings.usage
    caught = f"The suite caught {fates['caught']:,} of {count(findings.tried, 'fault')}"
    parts = [caught if findings.tried else "No fault could be planted"]
    parts += [f"{fates[fate]:,} {fate}" for fate in _MARKS if fates[fate] and fate != "caught"]
    parts.append(count(usage.live_calls, "live model call"))
    return " · ".join([*parts, dollars(usage.cost_usd)] if usage.live_calls else parts)
