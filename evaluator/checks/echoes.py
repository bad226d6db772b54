"""Separates what a crew produced from what it was told, where a result holds both.

A framework's own result objects keep the prompts beside the answers, and the state of a flow or a
graph keeps its inputs. A text that is found only there says nothing about the crew.
"""

import re
from functools import partial
from typing import Any

from evaluator.checks.structure import as_structure, field_values
from evaluator.trace import Trace
from evaluator.trace.values import loosely_equal

_TASK_ANSWERS = ("raw", "pydantic", "json_dict")
_PROMPTERS = ("user", "human", "system", "developer", "MemoryQueryEvent")
_STEPS = ("tool_calls", "tasks_output")
_SPOKEN = ("assistant", "ai", "text")
_UNSPOKEN = ("tool", "tool_use", "function_call", "function_call_output", "thinking", "reasoning")
_REASONING = re.compile(
    r"\A\s*<(think|thinking)>.*?(?:</\1>|\Z)|\A(?:(?!<think>).)*?</think>", re.DOTALL
)


def without_prompts(value: Any, *, keep_messages: bool = False) -> Any:
    """Return a structure without the prompts that a framework left in it, at any depth.

    A saved chat is meant to hold the user's messages, which `keep_messages` leaves in.
    """
    rest = partial(without_prompts, keep_messages=keep_messages)
    match value:
        case {"description": _, "raw": _, "agent": _}:  # CrewAI's TaskOutput.
            return {name: value[name] for name in _TASK_ANSWERS if name in value}
        case {"input": _, "new_items": _, "final_output": answer}:  # The Agents SDK's RunResult.
            return {"final_output": answer}
        case dict():
            return {name: rest(item) for name, item in value.items()}
        case list():
            return [rest(item) for item in value if keep_messages or not _is_a_prompt(item)]
    return value


def latest_reply(value: Any) -> Any:
    """Return a structure in which each chat history has only the words of the newest reply.

    Earlier turns and tasks, tool calls, their results and a model's reasoning are not the answer.
    """
    if isinstance(value, dict):
        return {name: latest_reply(item) for name, item in value.items() if name not in _STEPS}
    if not isinstance(value, list):
        return value
    prompts = [number for number, item in enumerate(value) if _is_a_prompt(item)]
    if any(_kind_of(item) in _SPOKEN for item in value):
        newest = value[prompts[-1] + 1 :] if prompts else value
        value = [item for item in newest if _kind_of(item) not in _UNSPOKEN]
    return list(map(latest_reply, value))


def without_inputs(state: Any, trace: Trace) -> Any:
    """Return the final state of a flow or a graph without the inputs that came back unchanged."""
    flows = trace.find("flow")
    if not (flows and isinstance(state, dict)):
        return state
    given = [each for each in (trace.inputs, flows[0].input) if isinstance(each, dict)]
    return {
        name: value
        for name, value in state.items()
        if not any(name in inputs and loosely_equal(value, inputs[name]) for inputs in given)
    }


def without_questions(value: Any, trace: Trace) -> Any:
    """Return a structure without the fields and items that only repeat a sentence from the user.

    A word or two is kept, since a model may rightly have chosen the same id for its own answer.
    """
    sentences = [text.casefold().split() for text in _user_sentences(trace)]

    def is_new(item: Any) -> bool:
        return not isinstance(item, str) or item.casefold().split() not in sentences

    def rest(part: Any) -> Any:
        if isinstance(part, dict):
            return {name: rest(item) for name, item in part.items() if is_new(item)}
        return [rest(item) for item in part if is_new(item)] if isinstance(part, list) else part

    return rest(value)


def without_printed_questions(text: str, trace: Trace) -> str:
    """Return a text without the user's words where it prints them as a field, as `str` does."""
    for given in _user_sentences(trace):
        text = text.replace(f"={given!r}", "=").replace(f"': {given!r}", "':")
    return text


def _user_sentences(trace: Trace) -> list[str]:
    """Return the case's inputs and the user's messages that have more than two words."""
    given = (*trace.inputs.values(), *(turn.input for turn in trace.turns))
    return [text for text in given if isinstance(text, str) and len(text.split()) > 2]


def is_only_the_question(trace: Trace) -> bool:
    """Return whether a team or graph ended before any agent ran, and its task is the answer."""
    tasks = [span.input for span in trace.spans if span.kind in ("crew", "flow")]
    has_work = any(span.kind in ("agent", "step") for span in trace.spans)
    return not has_work and trace.output in tasks


def without_sources(value: Any, trace: Trace) -> Any:
    """Return a mapping without the lists of passages that the project's code copied from tools."""
    if not isinstance(value, dict):
        return value
    found = [span.output for span in trace.spans if span.kind in ("tool", "retrieval")]
    replies = [as_structure(s.output) or s.output for s in (*trace.agents, *trace.model_calls)]
    results, said = ("\n".join(field_values(each)) for each in (found, replies))

    def is_a_source(item: Any) -> bool:
        passages = [text for text in field_values(item) if len(text.split()) > 2]
        return bool(passages) and all(text in results and text not in said for text in passages)

    lists = {name: items for name, items in value.items() if isinstance(items, list)}
    return value | {name: [i for i in items if not is_a_source(i)] for name, items in lists.items()}


def without_reasoning(answer: str) -> str:
    """Return an answer without the `<think>` block that some models put before it.

    Its opening tag may be missing, since some servers put that in the prompt.
    """
    return _REASONING.sub("", answer)


def answer_is_in_state(trace: Trace) -> bool:
    """Return whether the crew finished with a blank answer, or none, and left text in its state."""
    is_blank = trace.ending == "finished" and not (trace.output or "").strip()
    return is_blank and isinstance(trace.result, dict) and any(_state_texts(trace))


def kept_reply(trace: Trace) -> str | None:
    """Return the field of the state that holds the last model's reply, if the answer lacks it."""
    said = (span.output for span in reversed(trace.spans) if span.kind in ("agent", "model"))
    reply = next((text.strip() for text in said if isinstance(text, str)), "")
    if not trace.find("flow") or reply in (trace.output or ""):
        return None
    return next((text for text in _state_texts(trace) if reply in text), None)


def _state_texts(trace: Trace) -> list[str]:
    state = without_prompts(without_inputs(trace.result, trace))
    # CrewAI gives every flow's state an `id`.
    own = {k: v for k, v in state.items() if k != "id"} if isinstance(state, dict) else {}
    return list(field_values([v for v in own.values() if isinstance(v, str | dict | list)]))


def _is_a_prompt(message: Any) -> bool:
    """OpenAI's messages have a `role`, LangChain's a `type` and AutoGen's a `source`."""
    if not (isinstance(message, dict) and "content" in message):
        return False
    return any(message.get(key) in _PROMPTERS for key in ("role", "type", "source"))


def _kind_of(item: Any) -> Any:
    """Return the role of a message, or the type of a block of its content."""
    return item.get("role", item.get("type")) if isinstance(item, dict) else None
