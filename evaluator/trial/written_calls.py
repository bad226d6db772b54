"""Finds the tool calls that a model wrote out in its own markup, and that nothing ran.

That happens when a server fails to turn the markup into a call, and passes it on as the answer.
"""

import itertools
import re
from collections.abc import Iterator
from dataclasses import replace

from evaluator.trace import Span, Trace
from evaluator.trace.reconciliation import is_known_tool
from evaluator.trial.notices import failed_call_notices

_CALL = re.compile(
    r"""<function=(?P<tag>[\w.-]+)
    | <invoke\ name="(?P<attribute>[^"\n]+)"
    | (?:\A|\n|[.!]\ |<tool_call>|\[TOOL_CALLS\]) (?:```json|[\s\[]){0,20}
      \{\s*"name":\s*"(?P<field>[^"\n]+)" (?=,\s*"(?:arguments|parameters)")
    | (?:\A\s*(?:<\|python_tag\|>)?\[? | ```tool_code\s*)
      (?:print\()? (?:default_api\.)? (?P<function>\w+)\(\w+=
    """,
    re.VERBOSE,
)
_NEXT_CALL = re.compile(r"\), ?(\w+)\(\w+=")


def with_written_calls(trace: Trace) -> Trace:
    """Add a `claimed` span, and a notice, for each such call to one of the crew's tools."""
    numbers = itertools.count(max((span.id for span in trace.spans), default=0) + 1)
    claimed = [
        Span(
            id=next(numbers),
            kind="tool",
            name=name,
            parent=model.parent,
            agent=model.agent,
            status="claimed",
            start=model.end or model.start,
            end=model.end,
            input=model.output,
            error="it was only written as text",
        )
        for model in trace.model_calls
        for name in _never_run(trace, model)
    ]
    notices = (*trace.notices, *failed_call_notices(claimed))
    return replace(trace, spans=(*trace.spans, *claimed), notices=notices)


def _never_run(trace: Trace, model: Span) -> Iterator[str]:
    """Leave out a tool that ran afterwards, since the project's own code may read the markup."""
    text = model.output.strip() if isinstance(model.output, str) else ""
    later_in_a_list = _NEXT_CALL.finditer(text) if text.endswith(")]") else ()
    for found in (*_CALL.finditer(text), *later_in_a_list):
        name = next(filter(None, found.groups()))
        ran_later = any(call.start >= model.start for call in trace.find("tool", name))
        if is_known_tool(trace, name) and not ran_later:
            yield name
