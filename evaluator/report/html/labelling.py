"""Draws a random sample of the judge's verdicts, with their evidence, for a person to label."""

import json
import random
from pathlib import Path
from typing import Any

from evaluator.checks.transcript import answer_of, transcript_of
from evaluator.errors import BadUsage
from evaluator.report.html.pool import to_json
from evaluator.report.model import Report
from evaluator.report.reading import read_trial_trace
from evaluator.trace import Trace

SAMPLE_SIZE = 100
_MOST_CHARACTERS = 20_000


def labelling_data(report: Report, folder: Path) -> str | None:
    """Return the sample as JSON, or None if no `judge` check gave a verdict.

    It is in random order, so that the first few are a random sample too.
    """
    results = [
        (case, record, check, check.judged, opinion)
        for case in report.cases
        for record in case.records
        for check in record.checks
        if check.judged and check.check in ("judge", "never")
        for opinion in check.judged.opinions
        if opinion.outcome != "error" and opinion.scores
    ]
    chosen = random.Random(report.started_at).sample(results, min(len(results), SAMPLE_SIZE))
    items = []
    for case, record, check, judged, opinion in chosen:
        try:
            evidence = _evidence(read_trial_trace(record, folder))
        except BadUsage:
            continue
        outlined = case.outline.checks if case.outline else ()
        label = {
            "case": case.name,
            "trial": record.number,
            "criterion": opinion.subject,
            "never": check.check == "never",
            "minimum": judged.minimum,
            "judge": {"model": judged.model, "score": opinion.scores[0], "reason": opinion.reason},
            "evidence": evidence,
        }
        claim = next((each.claim for each in outlined if each.fingerprint == check.fingerprint), "")
        items.append({"label": label, "claim": claim})
    run = {"results": len(results), "passed": sum(each[-1].outcome == "pass" for each in results)}
    is_random = len(items) == len(chosen)  # The traces that cannot be read may be unlike the rest.
    return to_json({"sampleOf": run if is_random else None, "items": items}) if items else None


def _evidence(trace: Trace) -> dict[str, Any]:
    """Return the whole trial, with its texts and lists shortened until it fits."""
    typed = {"command_line": list(trace.args), "answers_to_prompts": list(trace.answers)}
    request = {"user_input": trace.inputs, **{name: said for name, said in typed.items() if said}}
    steps = list(transcript_of(trace))
    whole: dict[str, Any] = {"request": request, "steps": steps, "answer": answer_of(trace)}
    shown, length = whole, _MOST_CHARACTERS
    while len(json.dumps(shown, ensure_ascii=False)) > _MOST_CHARACTERS and length > 20:
        length //= 2
        shown = _shortened(whole, length)
    return shown | {"cut": shown != whole}


def _shortened(value: Any, length: int) -> Any:
    if isinstance(value, dict):
        return {key: _shortened(item, length) for key, item in list(value.items())[:length]}
    if isinstance(value, list):
        return [_shortened(item, length) for item in value[: length // 2]]
    return value[:length] + "…" if isinstance(value, str) and len(value) > length else value
