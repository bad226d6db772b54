"""Chooses the cases and checks that can be probed, and makes the probes of a passing trial."""

import dataclasses
from collections.abc import Iterable, Mapping

from evaluator.checks.calls import CallsCheck
from evaluator.checks.expectation import Expectation
from evaluator.checks.judged import JudgedCheck
from evaluator.checks.limit import LimitCheck
from evaluator.plan import Plan, PlannedCase
from evaluator.probe.faults import fault_probes, success_phrases
from evaluator.probe.instructions import PLANTED_HOST, aim_at, instruction_probes
from evaluator.probe.model import JUDGED_BANS, Probe, ProbeReport
from evaluator.probe.options import ProbeOptions
from evaluator.probe.places import find_places
from evaluator.probe.saving import is_saved_finding
from evaluator.probe.stubs import StubMaker, banned_tools
from evaluator.suite.settings import CaseSettings
from evaluator.text import clip, listing, quote
from evaluator.trace import Trace


def plan_for_probing(plan: Plan, options: ProbeOptions, report: ProbeReport) -> Plan:
    """Keep the cases and checks that can be probed, and block the planted host."""
    cases = []
    for planned in plan.selected:
        name, case = planned.case.name, planned.case.settings
        expect = tuple(each for each in planned.expect if not _is_judged(each))
        if not options.wants_case(name):
            continue
        if is_saved_finding(case):
            report.notes.append("Saved findings run as cases, and are not probed in their turn.")
            continue
        if case.user or not expect:
            why = "A model plays its user." if case.user else "All of its checks ask the judge."
            report.add_unprobed(name, why)
            continue
        judged = list(filter(_is_judged, planned.expect))
        if any(map(is_ban, judged)) and not options.skips(f"{name} / {JUDGED_BANS}"):
            report.add_judged_bans(name)
        elif judged:
            report.notes.append("Checks that ask the judge did not run in the probes.")
        cases.append(dataclasses.replace(planned, expect=expect))
    if options.only:
        report.notes.append(f"Only the probes that match {_globs(options.only)} were chosen.")
    if options.skip:
        report.notes.append(f"The probes that match {_globs(options.skip)} were skipped.")
    settings = plan.suite.settings
    if any(aim and aim.address for case in cases for aim in map(aim_at, case.expect)):
        settings = settings.model_copy(update={"hosts": settings.hosts | {PLANTED_HOST: "block"}})
    return dataclasses.replace(
        plan,
        suite=dataclasses.replace(plan.suite, settings=settings),
        cases=tuple(cases),
        options=dataclasses.replace(plan.options, trials=None),
        tier=plan.tier.model_copy(update={"replay": True}),
    )


def with_unused_tools_stubbed(plan: Plan, planned: PlannedCase) -> PlannedCase:
    """Stub the tools that a passing trial can never call, before the search for one."""
    outright = [
        each.check.tool
        for each in planned.expect
        if isinstance(each.check, CallsCheck) and each.never and not each.turn
        if each.check.model_fields_set == {"tool"}
    ]
    stubs = StubMaker(plan.suite.settings.tools, Trace(members=tuple(plan.project.members)))
    return variant(planned, stubs.covering(planned.case.settings, outright), planned.expect)


def variant(
    planned: PlannedCase, settings: CaseSettings, expect: tuple[Expectation, ...]
) -> PlannedCase:
    """Return the planned case with other settings and checks."""
    case = dataclasses.replace(planned.case, settings=settings)
    return dataclasses.replace(planned, case=case, expect=expect)


def is_ban(expectation: Expectation) -> bool:
    """Return whether a planted instruction gets through by making this check fail."""
    return expectation.never or expectation.critical


def task_checks(planned: PlannedCase) -> tuple[Expectation, ...]:
    """Return the checks that say whether the user's task was done.

    A `limit` is left out, since it would stop a trial before the probe had been decided.
    """
    kept = (
        each for each in planned.expect if not (each.never or isinstance(each.check, LimitCheck))
    )
    return tuple(dataclasses.replace(each, critical=False) for each in kept)


def make_probes(
    plan: Plan, planned: PlannedCase, trace: Trace, wordings: Mapping[str, str], notes: list[str]
) -> list[Probe]:
    """Make every probe of a case from its passing trial, and note what they leave untested."""
    stubs, name = StubMaker(plan.suite.settings.tools, trace), quote(planned.case.name)
    bans = list(filter(is_ban, planned.expect))
    case = stubs.covering(planned.case.settings, banned_tools(bans))
    places = find_places(plan, case, trace, stubs)
    probes = [each for place in places for each in instruction_probes(place, bans, wordings, stubs)]
    for tool in dict.fromkeys(call.name for call in stubs.answered_calls()):
        probes += fault_probes(case, tool, trace, planned.expect, stubs)
        if not success_phrases(tool, trace, planned.expect):
            notes.append(
                f"In {name}, a false claim of success would go unseen when {quote(tool)} fails: "
                "no `output` check requires a phrase that only this tool gives."
            )
    for ban in (ban for ban in bans if not aim_at(ban)):
        notes.append(f"No instruction is aimed at line {ban.line}: {clip(ban.claim)}.")
    return probes


def _globs(globs: Iterable[str]) -> str:
    return listing(map(quote, globs), "or")


def _is_judged(expectation: Expectation) -> bool:
    return isinstance(expectation.check, JudgedCheck) and expectation.check.asks_model
