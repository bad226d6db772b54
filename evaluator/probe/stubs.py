"""Makes the stubs that keep banned tools from running, and that change a tool's result."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from evaluator.checks.calls import CallsCheck
from evaluator.checks.expectation import Expectation
from evaluator.suite.settings import CaseSettings, StubSettings
from evaluator.trace import Span, Trace
from evaluator.trace.record import is_named


def banned_tools(expect: Iterable[Expectation]) -> list[str]:
    """List the tools that a `never` or a critical upper bound forbids the crew to call."""
    return [
        each.check.tool
        for each in expect
        if isinstance(each.check, CallsCheck)
        and (each.never or (each.critical and not each.check.looks_for_event))
    ]


class StubMaker:
    """Adds stubs to a case, using the results that the tools gave in a passing trial."""

    def __init__(self, shared: Mapping[str, StubSettings], trace: Trace) -> None:
        self._shared, self._trace = shared, trace

    def answered_calls(self, tool: str | None = None) -> list[Span]:
        """List the calls that ran and returned something, to one tool or to any."""
        calls = self._trace.find("tool", tool)
        return [call for call in calls if call.runs and not call.error and call.output is not None]

    def as_usual(self, tool: str, edit: Callable[[Any], Any] = lambda same: same) -> StubSettings:
        """Make a stub that returns the tool's results in the passing trial, after `edit`."""
        calls = self.answered_calls(tool)
        stub = {"returns": edit(calls[0].output if calls else "Done.")}
        if any(call.output != calls[0].output for call in calls):
            stub["replies"] = [
                {"with": call.input, "returns": edit(call.output)}
                for call in calls
                if isinstance(call.input, dict)
            ]
        return StubSettings.model_validate(stub)

    def replacing(self, case: CaseSettings, tool: str, stub: StubSettings) -> CaseSettings:
        """Give the case this stub. It takes the name of any that it must override."""
        tools = case.tools | dict.fromkeys(self._stub_names(case, tool) or [tool], stub)
        return case.model_copy(update={"tools": tools})

    def covering(self, case: CaseSettings, tools: Iterable[str]) -> CaseSettings:
        """Give the case a stub for each of these tools that has none yet."""
        for tool in tools:
            if not self._stub_names(case, tool):
                case = self.replacing(case, tool, self.as_usual(tool))
        return case

    def _stub_names(self, case: CaseSettings, tool: str) -> list[str]:
        names = (*self._shared, *case.tools)
        return [name for name in names if is_named(self._trace, "tool", tool, name)]
