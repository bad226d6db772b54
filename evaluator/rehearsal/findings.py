"""Reads from a rehearsal's trials what the project has, what it wanted, and what to do next."""

import json
from collections.abc import Iterator, Sequence

from evaluator.checks.request_spans import requests_in
from evaluator.gateway import ModelExchange
from evaluator.gateway.destinations import Destinations
from evaluator.plan import Plan
from evaluator.rehearsal.model import CrewPart, RehearsalReport, WantedModel, WantedVariable
from evaluator.rehearsal.plan import unset_variables
from evaluator.rehearsal.trials import RehearsedTrial
from evaluator.rehearsal.variables import stand_ins
from evaluator.text import listing, quote
from evaluator.trace import Trace
from evaluator.trace.names import could_become, name_key
from evaluator.trial.assembly import NO_PROVIDER
from evaluator.trial.outages import is_incidental
from evaluator.trial.startup_advice import NAME_THE_PROVIDER


def with_findings(
    report: RehearsalReport, plan: Plan, trials: Sequence[RehearsedTrial]
) -> RehearsalReport:
    """Fill in a report from its trials. `plan` is that of the real run, not of the rehearsal."""
    traces = [trial.trace for trial in trials]
    delivered = (span for trace in traces for span in trace.handoffs if span.status == "ok")
    hosts = list(dict.fromkeys(host for trace in traces for host in _blocked_hosts(trace)))
    added = dict.fromkeys(name for trial in trials for name in trial.added_variables)
    found = {
        "problem": report.problem or _problem(trials, hosts),
        "agents": _parts(traces, "agent"),
        "tools": _parts(traces, "tool"),
        "steps": _parts(traces, "step"),
        "handoffs": list(dict.fromkeys((span.agent or "", span.name) for span in delivered)),
        "models": _models(plan, [call for trial in trials for call in trial.session.exchanges]),
        "variables": [
            WantedVariable(name=name, is_listed=name not in added)
            for name in (*stand_ins(unset_variables(plan)), *added)
        ],
        "hosts": hosts,
    }
    report = report.model_copy(update=found)
    return report.model_copy(update={"next_steps": list(_next_steps(report, plan))})


def why_stopped(trace: Trace) -> str | None:
    """Say why a trial did not run to its end, or return None if it did."""
    return None if trace.ending == "finished" else trace.reason or trace.fault


def _problem(trials: Sequence[RehearsedTrial], hosts: list[str]) -> str | None:
    """One case may have no need of a model, but none may fail before it reaches one."""
    short = [trial.trace for trial in trials if not trial.reached_a_model]
    failed = [trace for trace in short if trace.ending != "finished"]
    if not failed and len(short) < len(trials):
        return None
    trace = (failed or short)[0]
    errors = (span.error for span in trace.spans if span.error and span.kind == "model")
    why = why_stopped(trace) or trace.fault or next(errors, None)
    answer = f" Its answer was {quote(trace.output)}." if trace.output else ""
    said = why or f"The case {quote(trace.case)} ended without calling a model.{answer}"
    if NO_PROVIDER in said and NAME_THE_PROVIDER not in said:  # The crew caught the error.
        said += f"\n{NAME_THE_PROVIDER}"
    if hosts:
        said += (
            f"\nBefore that it tried to reach {listing(hosts, most=5)}, and a rehearsal contacts "
            "no host. If the crew cannot start without that, use `crewgate run`."
        )
    return said


def _blocked_hosts(trace: Trace) -> Iterator[str]:
    """Yield the hosts that the crew wanted, without those of its libraries' telemetry."""
    for span, request in requests_in(trace.spans):
        if span.status == "rejected" and not is_incidental(span, request, trace.tool_calls):
            yield request.label


def _parts(traces: Sequence[Trace], kind: str) -> list[CrewPart]:
    members = [member for trace in traces for member in trace.members if member.kind == kind]
    spans = [span for trace in traces for span in trace.spans if span.kind == kind]
    parts: dict[str, CrewPart] = {}
    for number, member in enumerate(members):
        # The source adds a tool under its class's name, and an agent under its `{topic}` template.
        is_listed = any(earlier.answers_to(member.name) for earlier in members[:number]) or any(
            member.answers_to(part.name) or could_become(member.name, part.name)
            for part in parts.values()
        )
        if not is_listed:
            ran = any(member.answers_to(span.name) for span in spans)
            parts[name_key(member.name)] = CrewPart(name=member.name.strip(), ran=ran)
    for span in spans:
        if not any(member.answers_to(span.name) for member in members):
            parts[name_key(span.name)] = CrewPart(name=span.name.strip(), ran=True)
    return list(parts.values())


def _models(plan: Plan, exchanges: Sequence[ModelExchange]) -> list[WantedModel]:
    destinations = Destinations(plan.environ)
    asked = dict.fromkeys((each.requested_model, each.provider) for each in exchanges)
    return [
        WantedModel(name=name, provider=provider, unset=destinations.unset_for(provider))
        for name, provider in asked
    ]


def _next_steps(report: RehearsalReport, plan: Plan) -> Iterator[str]:
    suite = plan.suite_path
    cases = [planned.case.settings for planned in plan.selected]
    if any('"TODO' in json.dumps([c.inputs, c.args, c.answers], default=str) for c in cases):
        yield f"Replace each TODO in {suite} with a real value."
    if unlisted := [variable.name for variable in report.variables if not variable.is_listed]:
        yield f"List {listing(unlisted)} under `env` in {suite}, which is all that the crew gets."
    keys = [name for model in report.models for name in model.unset]
    if unset := list(dict.fromkeys([*keys, *(variable.name for variable in report.variables)])):
        yield f"Set {listing(unset)}, in your shell or in a .env file beside the suite."
    if report.problem:
        return
    if release := plan.suite.settings.sandbox.written_for_crewai:
        yield (
            f"The code is written for CrewAI {release}, and ran on {report.framework}. Upgrade the "
            "project, so that the suite tests the release that it ships with."
        )
    if day := plan.suite.settings.sandbox.released_before:
        yield f"Only versions from before {day} were installed. Pin them in the project too."
    if report.tools or report.hosts:
        yield (
            "A real run calls the crew's tools and services for real. Stub any tool that must not "
            "run under `tools`, or block its host under `hosts`."
        )
    yield "Run `crewgate run` to grade the suite with the real model."
