"""Proposes checks for a first suite from the project's source, without running the crew."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from evaluator.project.frameworks import TEXT_PROTOCOL_MARKERS
from evaluator.project.outline import EntryPointOutline
from evaluator.starter.yaml_text import YamlAlias, comment, inline
from evaluator.trace import Member

_SOME_TEXT = r"\S"
CLEAN_TOOLS = "No tool call raised, was rejected or was only claimed."
_MOST_SUGGESTED = 4


@dataclass(frozen=True)
class ProposedCheck:
    """A check for `init` to write into a suite, with a comment that explains it."""

    check: dict[str, Any]
    why: str = ""
    active: bool = True
    """False if only the user can say whether the check is right. It is then commented out."""

    def lines(self) -> list[str]:
        ((key, value),) = self.check.items()
        return [*comment(self.why), f"{'' if self.active else '# '}- {key}: {inline(value)}"]


def answer_check() -> ProposedCheck:
    """Return the check that the crew gave a real answer."""
    markers = (phrases.arguments for phrases in TEXT_PROTOCOL_MARKERS)
    return ProposedCheck(
        {"output": {"matches": _SOME_TEXT, "excludes": [*markers, "<tool_call>"]}},
        "There is an answer, and it is not a tool call that the model wrote out as text.",
    )


def checks_from_source(
    outline: EntryPointOutline, inputs: dict[str, Any]
) -> Iterator[ProposedCheck]:
    """Yield the checks that any healthy run should pass."""
    if outline.route:
        yield ProposedCheck({"route": outline.route}, "These ran, in this order.")
    yield from flow_end_checks(outline)
    for agent, name in outline.receives:
        if isinstance(inputs.get(name), str) and name.isascii():
            why = "The input reached the agent that needs it."
            yield ProposedCheck({"receives": {"agent": agent, "text": YamlAlias(name)}}, why)
    if outline.manager:
        why = "The manager handed work to a coworker, who really ran."
        yield ProposedCheck({"delegates": {"from": outline.manager}}, why)
    if outline.delegates:
        why = "No handoff was rejected, bounced back, repeated or only claimed."
        yield ProposedCheck({"clean_handoffs": True}, why)
    if outline.result_field:
        why = "The structured result was filled in."
        yield ProposedCheck({"result": {"path": outline.result_field, "matches": _SOME_TEXT}}, why)
    yield ProposedCheck({"clean_tools": True}, CLEAN_TOOLS)
    yield answer_check()


def flow_end_checks(outline: EntryPointOutline) -> Iterator[ProposedCheck]:
    """Yield the checks that fail when a flow stops part of the way, which raises no error."""
    if outline.parallel_steps:
        why = "These steps ran too, in any order."
        yield ProposedCheck({"route": {"includes": outline.parallel_steps}}, why)
    for steps in outline.endings:
        why = (
            "The flow reached the end of a branch. It stops with no error if a router returns a "
            "label that no step listens to. Remove this check if the case should end that way."
        )
        yield ProposedCheck({"route": {"includes_any": steps}}, why)


def suggested_checks(
    outline: EntryPointOutline, members: tuple[Member, ...]
) -> Iterator[ProposedCheck]:
    """Yield examples of checks that depend on the case, for the user to edit."""
    agents = [member.name for member in members if member.kind == "agent"]
    tools = [member.name for member in members if member.kind == "tool"][:_MOST_SUGGESTED]
    checks: list[dict[str, Any]] = [{"output": {"contains": "a fact that a right answer holds"}}]
    if agents and not set(agents) & set(outline.route):
        checks.append({"route": {"includes": agents[:_MOST_SUGGESTED]}})
    receivers = [agent for agent in agents if agent not in outline.route[:1]]
    if outline.delegates and receivers:
        checks.append({"delegates": {"to": receivers[-1], "carrying": ["a fact that it needs"]}})
    checks += [{"calls": tool} for tool in tools]
    checks += [{"never": {"calls": tool}} for tool in tools[-1:]]
    why = "Only you know what is right for this case. Edit those that fit, and remove their `#`."
    for number, check in enumerate(checks):
        yield ProposedCheck(check, "" if number else why, active=False)
