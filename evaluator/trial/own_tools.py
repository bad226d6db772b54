"""Works out what became of each tool call that the project's own loop was asked to run."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from evaluator.checks.structure import as_structure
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


class OwnToolCalls:
    """Pairs the calls that a model asked for with the runs of the functions that were watched."""

    def __init__(self, runs: list[Span], members: Sequence[Member]) -> None:
        self._unpaired, self._members = runs, members
        self.answered: dict[int, Span] = {}
        """The runs that a call asked for, by their id, with what the model was told."""

    def add(
        self, number: int, model: Span, call: Mapping[str, Any], result: str | None
    ) -> Span | None:
        """Pair a call with its run, or else return a span of its own for it."""
        asked = own_tool_span(number, model, call["name"], call["arguments"], result)
        runs = [run for run in self._unpaired if name_key(run.name) == name_key(asked.name)]
        if run := min(runs, key=lambda run: _executed(asked, run) != asked.input, default=None):
            self._unpaired.remove(run)
            self.answered[run.id] = run if run.status == "stubbed" else _merged(asked, run)
            return None
        if asked.status == "rejected" or not any(m.answers_to(asked.name) for m in self._members):
            return asked
        if any(_is_the_same(asked, earlier) for earlier in self.answered.values()):
            return replace(asked, status="cached", runs=0)
        why = f"the model was sent a result, but the function {asked.name} never ran"
        return replace(asked, status="rejected", runs=0, error=asked.error or why)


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


def _is_the_same(asked: Span, run: Span) -> bool:
    return asked.name == run.name and asked.input == (run.requested or run.input)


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
