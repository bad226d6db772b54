"""Writes a recorded run as a case: its inputs, a stub for each tool, and checks on what it did."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from evaluator.checks.facts import identifiers_in, mentions
from evaluator.importer.inputs import InputRules
from evaluator.importer.runs import RecordedCall, RecordedRun
from evaluator.starter.checks import answer_check
from evaluator.starter.yaml_text import comment, indent, inline
from evaluator.text import count
from evaluator.trace.names import name_key

WHAT_HAPPENED = (
    "These checks describe what happened, mistakes included. To ban a step, change its check "
    "to `never: {calls: TOOL}` or `never: {delegates: AGENT}`."
)
_MOST_FACTS = 3


@dataclass(frozen=True, kw_only=True)
class ImportedCase:
    """A case as lines of YAML, with what its export lacked."""

    name: str
    lines: list[str]
    gaps: list[str]


def case_name(run: RecordedRun) -> str:
    """Return a name that is the same at every import of this trace, and holds none of its text."""
    return f"imported trace {hashlib.sha256(run.id.encode(errors='replace')).hexdigest()[:8]}"


def imported_case(
    name: str, run: RecordedRun, rules: InputRules, *, traces: int = 1, bans: Sequence[str] = ()
) -> ImportedCase:
    """Write the case for a run that has been anonymised. `traces` is how many took its route."""
    keys, missing = rules.case_keys(run)
    gaps = [*filter(None, [missing]), *run.gaps]
    stubs = {tool: stub for tool in run.tools if (stub := _stub(run, tool, gaps))}
    banned = list(bans_in(run, bans))
    if banned and missing:
        gaps.insert(1, "Without the input that led to the step, its ban may pass untested.")
    checks = banned or list(_checks(run, keys)) or [answer_check().check]
    gaps = list(dict.fromkeys(gaps))

    body = [f"{key}: {inline(value)}" for key, value in {"tags": ["imported"], **keys}.items()]
    if stubs:
        body += ["tools:", *indent([f"{inline(k)}: {inline(v)}" for k, v in stubs.items()])]
    advice = [] if banned else comment(WHAT_HAPPENED)
    body += ["expect:", *indent([*advice, *(f"- {inline(check)[1:-1]}" for check in checks)])]
    origin = f"From trace {run.id}."
    if traces > 1:
        origin += f" {count(traces, 'trace')} took this route."
    notes = [line for note in (origin, *gaps) for line in comment(note)]
    return ImportedCase(name=name, lines=[*notes, f"- name: {name}", *indent(body)], gaps=gaps)


def bans_in(run: RecordedRun, names: Sequence[str]) -> Iterator[dict[str, Any]]:
    """Yield a ban for each of these tools that the run called, or agents that it handed work to."""
    keys = set(map(name_key, names))
    yield from ({"never": {"calls": tool}} for tool in run.tools if name_key(tool) in keys)
    receivers = dict.fromkeys(handoff.receiver for handoff in run.handoffs)
    yield from ({"never": {"delegates": each}} for each in receivers if name_key(each) in keys)


def _checks(run: RecordedRun, given: dict[str, Any]) -> Iterator[dict[str, Any]]:
    route = {"includes": run.agents} if run.is_parallel else run.agents
    checks: list[dict[str, Any]] = [{"route": route}] if run.agents else []
    if run.answered_alone:  # `route` lets other agents run too, so by itself it could hardly fail.
        checks.append({"never": {"delegates": {}}})
    said = [*given.get("inputs", {}).values(), *given.get("turns", ())]
    facts = dict.fromkeys(f for text in said if isinstance(text, str) for f in identifiers_in(text))
    for handoff in run.handoffs:
        carried = [fact for fact in facts if mentions(handoff.text, fact)][:_MOST_FACTS]
        details = {"from": handoff.sender, "to": handoff.receiver, "carrying": carried}
        checks.append({"delegates": {key: value for key, value in details.items() if value}})
    for call in run.calls:
        arguments = _repeatable_arguments(call)
        checks.append({"calls": {"tool": call.tool, "with": arguments} if arguments else call.tool})
    yield from {json.dumps(check): check for check in checks}.values()


def _stub(run: RecordedRun, tool: str, gaps: list[str]) -> dict[str, Any] | None:
    """Return the tool's stub, and add to `gaps` whatever it cannot reproduce."""
    replies: dict[str, dict[str, Any]] = {}
    for call in run.calls:
        if name_key(call.tool) != name_key(tool) or (call.result is None and not call.error):
            continue
        arguments = _repeatable_arguments(call)
        answer = {"raises": call.error} if call.error else {"returns": call.result}
        reply: dict[str, Any] = {"with": arguments, **answer}
        if replies.setdefault(json.dumps(arguments, sort_keys=True), reply) != reply:
            gaps.append(f"{tool} answered alike calls differently. Its stub gives the first reply.")
    if not replies:
        gaps.append(f"The export lacks the result of {tool}. With no stub, the real tool will run.")
        return None
    if len(replies) == 1:
        return {key: value for key, value in next(iter(replies.values())).items() if key != "with"}
    # The first reply that fits is used, so one with fewer arguments must not hide another.
    return {"replies": sorted(replies.values(), key=lambda reply: -len(reply["with"]))}


def _repeatable_arguments(call: RecordedCall) -> dict[str, Any]:
    """Return the numbers and short texts. A model may word a longer text differently."""
    return {
        name: value
        for name, value in (call.arguments or {}).items()
        if isinstance(value, int | float)
        or (isinstance(value, str) and 0 < len(value.split()) <= 4 and len(value) <= 60)
    }
