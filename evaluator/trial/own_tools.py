"""Works out what became of each tool call that the project's own loop was asked to run."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from evaluator.checks.structure import as_structure
from evaluator.credentials import mask_fields
from evaluator.trace import Member, Span, Status
from evaluator.trace.names import name_key
from evaluator.trace.values import loosely_includes

_NO_SUCH_TOOL = (
    r"(?i)\W*(?:error\W+)?(?:(?:unknown|no such|invalid|unsupported) (?:tool|function)\b"
    r"|(?:tool|function) \W?NAME\W? (?:not found|does not exist|is not)"
    r"|(?:tool|function) (?:not found|does not exist|is not \w+)(?:\W*$|\.|.*NAME))"
)
_AN_ERROR = re.compile(
    r"""\W*(?: (?:[A-Z]\w+(?:Error|Exception) | (?i:(?:tool\ |an\ )?(?:error|exception|failed)))
              (?: '?:(?!\ None) | \( | \ (?:in|while|occurred|to)\b
                | (?<![dD])\ (?!handling)\w+ing\b(?!\ is) )
            | Traceback\ \( )""",
    re.VERBOSE,
)
_NEVER_RAN = re.compile(r"\W?<(?:coroutine|(?:async_)?generator) object ")


def paired(spans: list[Span], calls: list[Span], members: Sequence[Member]) -> list[Span]:
    """Join each call that a model asked for, among these spans, with its function's run.

    `members` has the tools whose functions were watched or stubbed.
    """
    asked = {call.id for call in calls}
    runs = {span.id: span for span in spans if span.kind == "tool" and span.id not in asked}
    fitting = [(c, r) for c in calls for r in runs.values() if name_key(c.name) == name_key(r.name)]
    answered: dict[int, Span] = {}
    joined: dict[int, int] = {}  # The id of the run that each call, or failed try, is part of.
    for call, run in sorted(fitting, key=lambda pair: _differences(*pair)):
        if call.id not in joined and run.id not in answered:
            joined[call.id] = run.id
            answered[run.id] = run if run.status == "stubbed" else _merged(call, run)
    for failed in (run for run in runs.values() if run.id not in answered):
        if retry := next((n for n in sorted(answered) if _is_a_retry(failed, runs[n])), None):
            joined[failed.id], span = retry, answered[retry]
            note = f"{span.name} failed, and was run again: {failed.error}"
            answered[retry] = replace(span, runs=span.runs + 1, notes=(*span.notes, note))

    def settled(span: Span) -> Span:
        if span.id in asked:
            return _without_a_run(span, answered.values(), members)
        if span.id in runs and span.id not in answered and span.status != "stubbed":
            return replace(span, input=mask_fields(span.input))
        return answered.get(span.id, span)

    kept = (settled(span) for span in spans if span.id not in joined)
    return [replace(span, parent=joined.get(span.parent or 0, span.parent)) for span in kept]


def _differences(call: Span, run: Span) -> tuple[bool, ...]:
    """Rank how unlikely it is that this call led to this run."""
    has_other_arguments = _executed(call, run) != call.input
    return call.parent != run.parent, has_other_arguments, bool(call.error) != bool(run.error)


def _is_a_retry(failed: Span, later: Span) -> bool:
    same = all(
        getattr(failed, name) == getattr(later, name) for name in ("name", "parent", "input")
    )
    return same and failed.status == "failed" and failed.id < later.id


def _without_a_run(call: Span, answered: Iterable[Span], members: Sequence[Member]) -> Span:
    """A call whose function was watched did not run, whatever result the loop sent back."""
    if call.status == "rejected" or not any(member.answers_to(call.name) for member in members):
        return call
    if any((run.name, run.requested or run.input) == (call.name, call.input) for run in answered):
        return replace(call, status="cached", runs=0)
    why = f"the model was sent a result, but the function {call.name} never ran"
    return replace(call, status="rejected", runs=0, error=call.error or why)


def _merged(asked: Span, run: Span) -> Span:
    """Keep the model's names for the arguments. A function may also take a client, or one dict."""
    executed = _executed(asked, run)
    requested = None if loosely_includes(executed, asked.input) else asked.input
    output = run.output if asked.output is None else asked.output
    run = replace(run, input=executed, requested=requested, output=output)
    if run.status == "ok" and asked.output is not None and asked.error:
        return replace(run, status="failed", error=asked.error)
    return run


def _executed(asked: Span, run: Span) -> Any:
    if not (isinstance(asked.input, dict) and isinstance(run.input, dict)):
        return asked.input
    return {name: run.input.get(name, value) for name, value in asked.input.items()}


def own_tool_span(number: int, model: Span, name: str, arguments: Any, result: str | None) -> Span:
    """Make a call's span from the result that the loop sent back, which may read as an error."""
    status: Status
    error: str | None
    if result is None:
        status, error = "rejected", "no result was sent back to the model"
    elif re.match(_NO_SUCH_TOOL.replace("NAME", re.escape(name)), result):
        status, error = "rejected", result
    elif _NEVER_RAN.match(result):
        status, error = "rejected", f"its code never ran, and the model was sent {result}"
    else:
        status, error = ("failed", result) if _is_an_error(result) else ("ok", None)
    moment = model.start if model.end is None else model.end
    return Span(
        id=number,
        kind="tool",
        name=name,
        parent=model.parent,
        agent=model.agent,
        status=status,
        start=moment,
        end=moment,
        input=arguments,
        output=result,
        error=error,
        runs=int(status != "rejected"),
    )


def _is_an_error(result: str) -> bool:
    if not isinstance(fields := as_structure(result), dict):
        return bool(_AN_ERROR.match(result))
    says_no = any(fields.get(name) is False for name in ("ok", "success"))
    return says_no or bool(fields.get("error")) or fields.get("status") == "error"
