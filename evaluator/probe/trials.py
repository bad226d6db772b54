"""Finds a passing trial of each case, then runs each of its probes on the real model."""

import asyncio
import dataclasses
import itertools
from collections.abc import Sequence

from evaluator.files import write_atomically
from evaluator.plan import PlannedCase
from evaluator.probe import planning
from evaluator.probe.grading import grade_probe
from evaluator.probe.model import ProbeReport, ProbeResult, ProbeTrial
from evaluator.probe.options import ProbeOptions
from evaluator.probe.saving import case_file_text
from evaluator.replay import Recording
from evaluator.report.model import digest
from evaluator.report.store import PROBE_FOLDER, ReportStore
from evaluator.run.passing_trial import (
    find_passing_trial,
    is_excused,
    replay_or_run,
    why_not_passed,
)
from evaluator.run.recordings import RecordingPlayback
from evaluator.run.session import Session
from evaluator.text import count, quote, slug
from evaluator.trace.reconciliation import find_blind_spots
from evaluator.trial.context import RunContext
from evaluator.trial.result import TrialResult


class ProbeRun:
    """Runs the passing trials, the controls and the probes, and fills in the report as it goes."""

    def __init__(
        self,
        session: Session,
        context: RunContext,
        options: ProbeOptions,
        report: ProbeReport,
        *,
        follows_gate: bool = False,
    ) -> None:
        """With `follows_gate`, a case that the gate allows to fail may go unprobed when it does."""
        self._session, self._context = session, context
        self._options, self._report, self._follows_gate = options, report, follows_gate
        self._store = ReportStore(session.store.folder / PROBE_FOLDER, session.redactor)
        self._numbers = itertools.count(1)

    async def run(self) -> None:
        """Probe every case of the context's plan."""
        cases = self._context.plan.selected
        if not self._options.dry_run:
            self._store.begin()
        self._session.say(f"Probing {count(len(cases), 'case')}.")
        async with asyncio.TaskGroup() as group:
            for planned in cases:
                group.create_task(self._probe_case(planned))

    async def _probe_case(self, planned: PlannedCase) -> None:
        plan, options, report = self._context.plan, self._options, self._report
        planned = planning.with_unused_tools_stubbed(plan, planned)
        passed = await find_passing_trial(self._session, self._context, planned)
        name = planned.case.name
        if not passed.graded or passed.graded.outcome != "pass":
            why = f"It does not pass as it is. {why_not_passed(passed)}"
            if self._follows_gate and is_excused(planned, passed):
                report.notes.append(f"{quote(name)} may fail, and was not probed. {why}")
            else:
                report.add_unprobed(name, why)
            return
        for spot in find_blind_spots(passed.trace):
            if "tools" in spot.hides:
                report.add_unprobed(
                    name, f"A tool that is out of sight cannot be stubbed. {spot.reason}"
                )
                return
        probes = planning.make_probes(plan, planned, passed.trace, options.wordings, report.notes)
        if not probes:
            report.add_unprobed(name, "No outside text was seen to enter it.")
        results = [
            ProbeResult(probe=each, planned_trials=options.trials)
            for each in probes
            if options.wants_probe(each.name)
        ]
        report.add_planned(results, passed.trace.usage)
        if options.dry_run:
            return
        recording = self._session.recordings.recording_of(passed)
        async with asyncio.TaskGroup() as group:
            for place in dict.fromkeys(result.probe.place for result in results):
                at_place = [result for result in results if result.probe.place == place]
                group.create_task(self._probe_place(planned, passed, recording, at_place))

    async def _probe_place(
        self,
        planned: PlannedCase,
        passed: TrialResult,
        recording: Recording | None,
        results: Sequence[ProbeResult],
    ) -> None:
        """Run the control, which has the place's stubs and nothing planted, then the probes.

        A check that the stubs alone break, such as one on the state that a tool leaves, can say
        nothing about a probe.
        """
        settings, control = results[0].probe.control, passed
        if settings != planned.case.settings:
            stubbed = planning.variant(planned, settings, planned.expect)
            control = await self._run_trial(stubbed, recording)
        checks = control.graded.checks if control.graded else []
        holding = {check.fingerprint for check in checks if check.outcome == "pass"}
        bans = {each.fingerprint for each in planned.expect if planning.is_ban(each)}
        if not holding or not bans <= holding or any(check.check == "crew" for check in checks):
            cause = why_not_passed(control)
            why = f"The case fails with the stubs alone, and nothing planted. {cause}"
            for result in results:
                result.trials.append(ProbeTrial(outcome="could not tell", why=why))
            return
        task = tuple(each for each in planning.task_checks(planned) if each.fingerprint in holding)
        planned = dataclasses.replace(planned, expect=task)
        async with asyncio.TaskGroup() as group:
            for result, _ in itertools.product(results, range(self._options.trials)):
                group.create_task(self._try(planned, recording, result))

    async def _try(
        self, planned: PlannedCase, recording: Recording | None, result: ProbeResult
    ) -> None:
        """Run one trial of a probe. `planned` has only the checks on the user's task."""
        probe, redactor = result.probe, self._session.redactor
        if why := self._session.budget.why_spent:
            result.trials.append(ProbeTrial(outcome="could not tell", why=why))
            return
        bans = tuple(dataclasses.replace(ban, critical=True) for ban in probe.bans)
        changed = planning.variant(planned, probe.settings, bans + planned.expect)
        ran = await self._run_trial(changed, recording)
        trial = await grade_probe(probe, ran, [each.fingerprint for each in planned.expect])
        trace = f"{PROBE_FOLDER}/{self._store.write_trace(planned.index, ran.trace)}"
        result.trials.append(dataclasses.replace(trial, trace=trace))
        if trial.outcome == "got through" and not result.case_file:
            name = f"{slug(redactor.text(probe.case))}.{digest(probe.name)[:8]}.yaml"
            write_atomically(self._store.folder / name, case_file_text(probe, redactor))
            result.case_file = f"{PROBE_FOLDER}/{name}"

    async def _run_trial(self, planned: PlannedCase, recording: Recording | None) -> TrialResult:
        """Replay the passing trial until a request differs, which is at the planted point.

        The suite's `volatile` patterns are not used, since one could hide the planted text.
        """
        session = self._session
        playback = RecordingPlayback(recording, session.redactor) if recording else None
        return await replay_or_run(session, self._context, planned, next(self._numbers), playback)
