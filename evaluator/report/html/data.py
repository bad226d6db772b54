"""Builds the JSON from which the page's script draws the cases and the trials."""

import shlex
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from evaluator.checks.judgement import Judgement
from evaluator.report import wording
from evaluator.report.html.packing import CaseTimelines, pack_timelines
from evaluator.report.html.pairing import closest_passing_trials
from evaluator.report.html.pool import JsonPool, display_text, to_json
from evaluator.report.model import CaseReport, CheckRecord, PassRate, Report, TrialRecord
from evaluator.report.totals import layer_counts
from evaluator.text import count
from evaluator.trace import Trace

Json = dict[str, Any]


def page_data(report: Report, folder: Path, watch: Callable[[Trace], None]) -> Iterator[str]:
    """Return the JSON in pieces. `watch` is called with every trace before this returns."""
    pool = JsonPool()
    timelines = pack_timelines(report, folder, pool, watch)
    worst_first = sorted(enumerate(report.cases), key=lambda each: wording.worst_first_key(each[1]))
    cases = (
        to_json(_case(case) | {"number": i + 1, "trials": _trials(case, timelines[i], pool)})
        for i, case in worst_first
    )
    return _json(cases, pool)


def _json(cases: Iterable[str], pool: JsonPool) -> Iterator[str]:
    """Write the cases, then the pool. The pool comes last because writing a case adds to it."""
    for opening, items in (('{"cases":[', cases), ('],"pool":[', pool)):
        yield opening
        yield from (f",{item}" if number else item for number, item in enumerate(items))
    yield "]}"


def _case(case: CaseReport) -> Json:
    troubled = case.flaky or case.verdict != "pass"
    remarks = [case.reason if troubled else "", *case.notes]
    if troubled and (baseline := case.baseline) and baseline.trials:
        remarks.append(f"On the baseline, {baseline.passed:,} of {baseline.trials:,} passed.")
    remarks += [wording.case_changes(case), *wording.trial_notices([case], name_cases=False)]
    counts = layer_counts(case.records)
    rates = {
        layer: _rate(rate, *counts[layer]) for layer, rate in case.layers.items() if layer in counts
    }
    return {
        "name": display_text(case.name),
        "verdict": "flaky" if case.verdict == "pass" and case.flaky else case.verdict,
        "standing": wording.verdict_label(case),
        "blocking": case.fails_the_run,
        "triage": case.triage,
        "tags": [display_text(tag) for tag in case.tags],
        "minimum": str(case.min_pass_rate),
        "rate": case.pass_rate and _rate(case.pass_rate, case.passed, case.trials),
        "layers": rates,
        "findings": [
            {
                "layer": failure.layer,
                "message": display_text(failure.message),
                "often": wording.how_often(failure, case),
            }
            for failure in case.failures + case.ungraded
        ],
        "remarks": display_text(" ".join(filter(None, remarks))),
        "reproduce": display_text(case.reproduce),
    }


def _rate(rate: PassRate, passed: int, trials: int) -> Json:
    shares = {name: f"{share:.3f}" for name, share in rate}
    return {"count": f"{passed:,}/{trials:,}", "text": wording.rate(rate), **shares}


def _trials(case: CaseReport, timelines: CaseTimelines, pool: JsonPool) -> list[Json]:
    beside = closest_passing_trials(case.records, timelines.digests)
    return [
        _trial(case, record, pool) | {"timeline": timelines.numbers[n], "peer": beside.get(n)}
        for n, record in enumerate(case.records)
    ]


def _trial(case: CaseReport, record: TrialRecord, pool: JsonPool) -> Json:
    usage = record.usage
    figures = [wording.precise_duration(record.seconds), count(usage.tokens, "token")]
    figures += [wording.precise_dollars(usage.cost_usd)] if usage.cost_usd else []
    figures += ["replayed"] if usage.replayed_calls else []
    claims = {each.fingerprint: each.claim for each in case.outline.checks} if case.outline else {}
    return {
        "number": record.number,
        "outcome": record.outcome,
        "figures": " · ".join(figures),
        "file": display_text(shlex.quote(record.trace)),
        "checks": [pool.add(_check(check, claims)) for check in record.checks],
    }


def _check(check: CheckRecord, claims: dict[str, str]) -> Json:
    claim = claims.get(check.fingerprint)
    where = ["critical"] * check.critical + ([f"line {check.line}"] if check.line else [])
    return {
        "check": display_text(check.check),
        "layer": check.layer,
        "outcome": check.outcome,
        "message": display_text(check.message or (f"Expected {claim}." if claim else "")),
        "where": ", ".join(where),
        "opinions": _opinions(check.judged) if check.judged else [],
    }


def _opinions(judged: Judgement) -> list[Json]:
    caveats = ["unstable"] * judged.unstable + ["saw only part of the evidence"] * judged.cut
    opinions = []
    for opinion in judged.opinions:
        scores = ", ".join(f"{score:.3g}" for score in opinion.scores) or "nothing"
        facts = (
            f"scored {scores}",
            f"minimum {judged.minimum:g}",
            opinion.agent,
            judged.model,
            *caveats,
        )
        opinions.append(
            {
                "outcome": opinion.outcome,
                "subject": display_text(opinion.subject),
                "reason": display_text(opinion.reason),
                "facts": display_text(" · ".join(filter(None, facts))),
            }
        )
    return opinions
