"""The scripted model's stock replies, for requests that no rule of a script covers."""

import json
import re

from evaluator.scripted.judge import STOCK_MESSAGE
from evaluator.scripted.request import JUDGE, USER, ChatRequest
from evaluator.scripted.rules import ScriptedReply, ScriptedToolCall
from evaluator.scripted.schemas import example, schema_in_prompt

STOCK_ANSWER = "This is the scripted model's stock answer."

_DELEGATED_TASK = "This is the scripted model's stock task."
_COWORKERS = re.compile(
    r"Delegate a specific task to one of the following coworkers: (.+?)\s*The input to this tool",
    re.DOTALL,
)
_PLANNING_TOOL = "create_reasoning_plan"
_READY = "READY: I am ready to execute the task."
_PLAN_STEP = {"step_number": 1, "description": "Answer.", "tool_to_use": None, "depends_on": []}


def stock_reply(request: ChatRequest) -> ScriptedReply:
    """Return a reply in the form that the request asks for, which lets the agent finish."""
    if request.part == JUDGE:
        return ScriptedReply(grade=10)
    if request.part == USER:
        return ScriptedReply(say=STOCK_MESSAGE)
    if _PLANNING_TOOL in request.tools:
        plan = {"plan": f"{STOCK_ANSWER} {_READY}", "steps": [_PLAN_STEP], "ready": True}
        fields = (request.tools[_PLANNING_TOOL].get("parameters") or {}).get("properties", plan)
        return _calling(_PLANNING_TOOL, {name: plan[name] for name in plan if name in fields})
    if request.schema:
        answer = json.dumps(example(request.schema))
        return ScriptedReply(say=answer) if request.output_tool else ScriptedReply(raw=answer)
    if "NOT READY" in request.prompt:
        return ScriptedReply(raw=f"{STOCK_ANSWER}\n\n{_READY}")
    if schema := schema_in_prompt(request.prompt):
        return ScriptedReply(say=json.dumps(example(schema)))
    if request.wants_json:
        return ScriptedReply(raw=json.dumps({"answer": STOCK_ANSWER}))
    return ScriptedReply(say=STOCK_ANSWER)


def next_handoff(request: ChatRequest) -> ScriptedReply | None:
    """Return a call that hands work to the next agent on offer, or None when there is no other.

    An agent that was itself delegated to does not delegate, so that no two can go on for ever.
    """
    if request.part or request.forced_tool or _PLANNING_TOOL in request.tools:
        return None
    for name, tool in request.tools.items():
        if name.startswith("transfer_to_") and name not in request.called_tools:
            return _calling(name, example(tool.get("parameters") or {"type": "object"}))
    coworkers = _offered_coworkers(request)
    if request.turn >= len(coworkers) or _DELEGATED_TASK in request.prompt:
        return None
    work = {"coworker": coworkers[request.turn], "task": _DELEGATED_TASK, "context": STOCK_ANSWER}
    return _calling("Delegate work to coworker", work)


def _offered_coworkers(request: ChatRequest) -> list[str]:
    descriptions = [str(tool.get("description")) for tool in request.tools.values()]
    found = _COWORKERS.search("\n".join(descriptions) or request.prompt)
    if not found:
        return []
    # A role from YAML ends in a line break, which tells the separator from a comma in the role.
    if "\n, " in found[1]:
        return [role.strip() for role in found[1].split("\n, ")]
    # Where roles are whole sentences, a comma before a small letter is inside one.
    has_sentences = "., " in found[1] or ", and " in found[1]
    return [role.strip() for role in re.split(", (?![a-z])" if has_sentences else ", ", found[1])]


def _calling(tool: str, arguments: object) -> ScriptedReply:
    return ScriptedReply(call=ScriptedToolCall.model_validate({"tool": tool, "with": arguments}))
