"""Works out from a trace's spans what the crew was given, and what it did."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from evaluator.importer import conventions
from evaluator.importer.exports import ExportedSpan, parsed
from evaluator.trace.names import name_key

_COWORKER_TOOLS = {"delegateworktocoworker", "askquestiontocoworker"}
_TRANSFER = re.compile(r"(?:transfer_to_|handoff to )(.+)")
_UNKNOWN_COWORKER = "coworker mentioned not found"  # CrewAI returns this, and raises nothing.
_CREWAI_PROMPT = "Current Task:"


@dataclass(kw_only=True)
class RecordedCall:
    """One call of a tool. `arguments` and `result` are None where the export lacks them."""

    tool: str
    arguments: dict[str, Any] | None
    result: Any = None
    error: str | None = None


@dataclass(frozen=True, kw_only=True)
class RecordedHandoff:
    """Work that one agent passed to another, with the text that it sent."""

    sender: str | None
    receiver: str
    text: str


@dataclass(kw_only=True)
class RecordedRun:
    """What an export says about one run of the crew."""

    id: str
    inputs: dict[str, Any] | None = None
    messages: list[str] = field(default_factory=list)
    """The user's messages, in order."""
    tasks: list[str] = field(default_factory=list)
    """The description of each CrewAI task, with the inputs filled in."""
    agents: list[str] = field(default_factory=list)
    """Each agent once, in the order that they first took up the work."""
    is_parallel: bool = False
    """Whether two of the agents worked side by side, so that they have no fixed order."""
    handoffs: list[RecordedHandoff] = field(default_factory=list)
    calls: list[RecordedCall] = field(default_factory=list)
    answered_alone: bool = False
    """Whether the export shows one agent's model calls, and no call or handoff in any of them."""
    gaps: list[str] = field(default_factory=list)
    """Sentences that say what the export lacks."""

    @property
    def tools(self) -> list[str]:
        """Each tool once, in the order of their first calls."""
        return list({name_key(call.tool): call.tool for call in self.calls}.values())


@dataclass
class _Request:
    """A call that a tool's span or a model's reply shows. It may turn out to be a handoff."""

    call: RecordedCall
    span: ExportedSpan
    agent: str | None
    ran: bool


def recorded_run(trace_id: str, spans: Sequence[ExportedSpan]) -> RecordedRun:
    """Read one trace, whose spans are in the order that they started."""
    run, acting = RecordedRun(id=trace_id), _acting_agents(spans)
    _read_inputs(run, spans)
    stops = [(span.start, name) for span in spans if (name := conventions.agent_name(span))]
    known = [name for _, name in stops]
    requests = _requests(spans, acting, known)
    for request in requests:
        call, receiver = request.call, _receiver(request.call, known)
        if not request.ran:
            run.gaps.append(f"The model asked for {call.tool}, and nothing shows that it ran.")
        elif receiver is None:
            run.calls.append(call)
        elif not receiver or call.error or _UNKNOWN_COWORKER in str(call.result):
            run.gaps.append("A handoff failed or names no receiver, so it has no check.")
        else:
            text = json.dumps(call.arguments, ensure_ascii=False)
            run.handoffs.append(RecordedHandoff(sender=request.agent, receiver=receiver, text=text))
            stops.append((request.span.start, receiver))
    for span in spans:
        receiver = span.attributes.get("crewgate.handoff.to")
        if receiver and span.attributes.get("crewgate.status") == "ok":
            sender, text = acting[id(span)], str(conventions.input_of(span) or "")
            run.handoffs.append(RecordedHandoff(sender=sender, receiver=str(receiver), text=text))
    ordered = sorted(stops, key=lambda stop: stop[0])
    run.agents = list({name_key(name): name for _, name in ordered}.values())
    run.is_parallel = _has_parallel_agents(spans, acting)
    saw_the_model = any(map(conventions.is_model_call, spans))
    run.answered_alone = saw_the_model and len(run.agents) == 1 and not (requests or run.handoffs)
    if any(conventions.tool_name(span) == "" for span in spans):
        run.gaps.append("The export lacks the name of a tool that ran, so it has no stub or check.")
    if not run.agents:
        run.gaps.append("The export names no agent, so there is no check on the route.")
    return run


def _has_parallel_agents(spans: Sequence[ExportedSpan], acting: dict[int, str | None]) -> bool:
    """Return whether an agent started before another had ended, and not as part of its work."""
    latest: dict[str | None, ExportedSpan] = {}
    for span in spans:
        if name := conventions.agent_name(span):
            before = latest.get(acting[id(span)])
            if before and span.start < before.end and name != conventions.agent_name(before):
                return True
            latest[acting[id(span)]] = span
    return False


def _read_inputs(run: RecordedRun, spans: Sequence[ExportedSpan]) -> None:
    outermost = next((span for span in spans if not span.parent), None)
    is_entry = outermost and not (
        conventions.is_model_call(outermost)
        or conventions.tool_name(outermost)
        or "task_key" in outermost.attributes
    )
    given = conventions.input_of(outermost) if outermost and is_entry else None
    for span in spans:
        kickoff = parsed(span.attributes.get("crew_inputs"))
        if run.inputs is None and isinstance(kickoff, dict):
            run.inputs = kickoff
        if task := span.attributes.get("crewai.task.description"):
            run.tasks.append(str(task))
        if span.attributes.get("crewgate.kind") == "turn":
            run.messages.append(str(span.attributes.get("crewgate.input", "")))
    if isinstance(given, dict) and given and given.keys() != {"args", "kwargs"}:
        run.inputs = given  # A flow's inputs outrank those of the crews that it starts.
    if run.messages:
        return
    if run.inputs and (said := conventions.user_messages(run.inputs)):
        run.messages = said
        run.inputs = {key: value for key, value in run.inputs.items() if key != "messages"}
    elif run.inputs is None:
        first_call = next(filter(conventions.is_model_call, spans), None)
        sent = conventions.user_messages(first_call and conventions.messages_sent(first_call))
        typed = [text for text in sent if not text.lstrip().startswith(_CREWAI_PROMPT)]
        run.messages = [given] if isinstance(given, str) and given.strip() else typed


def _acting_agents(spans: Sequence[ExportedSpan]) -> dict[int, str | None]:
    """Return the agent at work in each span, by the span's identity."""
    by_id = {span.id: span for span in spans if span.id}
    inside = {id(span): _agent_inside(span) for span in spans}

    def acting(span: ExportedSpan) -> str | None:
        seen: set[str | None] = set()
        outer = by_id.get(span.parent or "")
        while outer and outer.id not in seen:
            if name := inside[id(outer)]:
                return name
            seen.add(outer.id)
            outer = by_id.get(outer.parent or "")
        return None

    return {id(span): acting(span) for span in spans}


def _agent_inside(span: ExportedSpan) -> str | None:
    """In some exports a coworker has no span of its own, and works inside the tool's span."""
    call = _call_of(span)
    return _receiver(call, ()) if call else conventions.agent_name(span)


def _call_of(span: ExportedSpan) -> RecordedCall | None:
    if not (tool := conventions.tool_name(span)):
        return None
    arguments, result = conventions.input_of(span), conventions.output_of(span)
    if isinstance(arguments, dict) and arguments.keys() == {"args", "kwargs"}:
        arguments = None if arguments["args"] else arguments["kwargs"]
    error = span.error
    if message := conventions.as_tool_message(result):
        result = message.get("content")
        error = str(result) if message.get("status") == "error" else error
    return RecordedCall(
        tool=tool,
        arguments=arguments if isinstance(arguments, dict) else None,
        result=result,
        error=error,
    )


def _requests(
    spans: Sequence[ExportedSpan], acting: dict[int, str | None], agents: Sequence[str]
) -> list[_Request]:
    """Return each call once, whether a span shows it, the model's messages do, or both."""
    requests: list[_Request] = []
    unanswered: dict[str, _Request] = {}
    for span in spans:
        if conventions.is_model_call(span):
            shown = dict(conventions.results_in(conventions.messages_sent(span)))
            for call_id, result in shown.items():
                if (request := unanswered.pop(call_id, None)) and request.call.result is None:
                    request.call.result = result
                    request.ran |= "crewgate.kind" not in span.attributes
            asked = {call[0]: call for call in conventions.calls_in(conventions.model_reply(span))}
            for call_id, tool, arguments in asked.values():
                given = arguments if isinstance(arguments, dict) else None
                wanted = RecordedCall(tool=tool, arguments=given)
                unanswered[call_id] = _Request(wanted, span, acting[id(span)], ran=False)
                requests.append(unanswered[call_id])
        elif call := _call_of(span):
            ran = span.attributes.get("crewgate.status") not in ("rejected", "claimed")
            if request := _matching(call, list(unanswered.values())):
                if call.arguments is None:
                    call.arguments = request.call.arguments
                request.call, request.ran = call, ran
            else:
                requests.append(_Request(call, span, acting[id(span)], ran))
    # Our own export has a span for every handoff, so the model's request for one adds nothing.
    return [
        request
        for request in requests
        if "crewgate.kind" not in request.span.attributes or _receiver(request.call, agents) is None
    ]


def _matching(call: RecordedCall, requests: Sequence[_Request]) -> _Request | None:
    """Find the model's request that a tool's span carried out."""
    tool = name_key(call.tool)
    alike = [r for r in requests if not r.ran and name_key(r.call.tool) == tool]
    exact = [request for request in alike if request.call.arguments == call.arguments]
    return next(iter(exact or alike), None)


def _receiver(call: RecordedCall, agents: Sequence[str]) -> str | None:
    """Return the agent that the call hands work to, or None if it is an ordinary tool."""
    if name_key(call.tool) in _COWORKER_TOOLS:
        return str((call.arguments or {}).get("coworker") or "").strip()
    if not (transfer := _TRANSFER.fullmatch(call.tool)):
        return None
    # A tool such as `transfer_to_savings` is a handoff only if an agent has that name.
    return next((agent for agent in agents if name_key(agent) == name_key(transfer[1])), None)
