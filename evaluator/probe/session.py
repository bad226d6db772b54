"""Finds a passing trial of each case, then runs each of its probes on the real model."""

import asyncio
import dataclasses
import itertools
from collections.abc import Mapping, Sequence

from evaluator.errors import BadUsage, CannotEvaluate, MissingSecret
from evaluator.files import write_atomically
from evaluator.gateway.proxy.recording import CannotRecord, ServiceRecorder
from evaluator.gateway.stored_calls import stored_call
from evaluator.plan import Plan, PlannedCase
from evaluator.probe import planning
from evaluator.probe.grading import grade_probe
from evaluator.probe.instructions import WORDINGS
from evaluator.probe.model import DEFAULT_TRIALS, Probe, ProbeReport, ProbeResult, ProbeTrial
from evaluator.probe.saving import case_file_text
from evaluator.replay import Recording, today
from evaluator.report.model import digest
from evaluator.report.store import ReportStore, exclusive_use
from evaluator.run.progress import ProgressListener
from evaluator.run.recordings import RecordingPlayback
from evaluator.run.session import Session, open_session
from evaluator.run.setup import missing_variables_message, sandbox_for
from evaluator.sandbox.base import Sandbox
from evaluator.text import clip, count, matches_glob, quote, slug
from evaluator.trace.reconciliation import find_blind_spots
from evaluator.trial.result import TrialResult

_TRIES = 3
"""The attempts to get a passing trial of a case."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class ProbeOptions:
    """The options of `crewgate probe` that a run does not have."""

    wordings: Mapping[str, str] = dataclasses.field(default_factory=lambda: WORDINGS)
    only: Sequence[str] = ()
    dry_run: bool = False


def probe(
    plan: Plan, progress: ProgressListener, options: ProbeOptions, sandbox: Sandbox | None = None
) -> ProbeReport:
    """Probe the plan's cases. A run that is cut short still reports the trials that finished."""
    report = ProbeReport(is_dry_run=options.dry_run)
    trials = plan.options.trials or DEFAULT_TRIALS
    plan = planning.plan_for_probing(plan, report.notes)
    if missing := missing_variables_message(plan):
        raise MissingSecret(missing)
    with (
        exclusive_use(plan.options.out),
        open_session(plan, progress, lambda plan: sandbox or sandbox_for(plan)) as session,
    ):
        try:
            session.supervise(_ProbeRun(session, options, trials, report).run())
        except CannotEvaluate as error:
            report.problems.append(str(error))
        report.usage = session.budget.usage
        report.notes += [*session.recordings.notes, *session.budget.notes]
    if options.only and not (report.results or report.problems):
        raise BadUsage("--only: no probe has such a name. Run with --dry-run alone to list them.")
    return report


class _ProbeRun:
    """Runs the passing trials, the controls and the probes, and fills in the report as it goes."""

    def __init__(
        self, session: Session, options: ProbeOptions, trials: int, report: ProbeReport
    ) -> None:
        self._session, self._options, self._trials, self._report = session, options, trials, report
        self._store = ReportStore(session.plan.options.out / "probe", session.redactor)
        self._numbers = itertools.count(1)

    async def run(self) -> None:
        session, cases = self._session, self._session.plan.selected
        if not self._options.dry_run:
            self._store.begin()
        async with session.start_trials() as self._context, asyncio.TaskGroup() as group:
            session.say(f"Probing {count(len(cases), 'case')}.")
            for planned in cases:
                group.create_task(self._probe_case(planned))

    async def _probe_case(self, planned: PlannedCase) -> None:
        plan, report = self._session.plan, self._report
        planned = planning.with_unused_tools_stubbed(plan, planned)
        passed = await self._passing_trial(planned)
        if why := _why_unfit(passed):
            report.problems.append(f"{quote(planned.case.name)} was not probed. {why}")
            return
        wordings, only = self._options.wordings, self._options.only or ["*"]
        results = [
            ProbeResult(probe=each, planned_trials=self._trials)
            for each in planning.make_probes(plan, planned, passed.trace, wordings, report.notes)
            if any(matches_glob(each.name, glob) for glob in only)
        ]
        report.results += results
        usage, trials = passed.trace.usage, len(results) * self._trials
        report.estimated_calls += usage.calls * trials
        if report.estimated_usd is not None:
            cost = usage.cost_usd
            report.estimated_usd = None if cost is None else report.estimated_usd + cost * trials
        if self._options.dry_run:
            return
        async with asyncio.TaskGroup() as group:
            for place in dict.fromkeys(result.probe.place for result in results):
                at_place = [result for result in results if result.probe.place == place]
                group.create_task(self._probe_place(planned, passed, at_place))

    async def _passing_trial(self, planned: PlannedCase) -> TrialResult:
        """Return a passing trial if there is one, and otherwise the last attempt."""
        for attempt in range(_TRIES):
            playback = None if attempt else self._session.recordings.playback(planned)
            result = await self._run_trial(planned, playback)
            grade = result.graded
            if not grade or grade.outcome == "pass" or grade.critical_failure:
                break
        return result

    async def _probe_place(
        self, planned: PlannedCase, passed: TrialResult, results: Sequence[ProbeResult]
    ) -> None:
        """Run the control, which has the place's stubs and nothing planted, then the probes.

        A check that the stubs alone break, such as one on the state that a tool leaves, can say
        nothing about a probe.
        """
        settings, control = results[0].probe.control, passed
        if settings != planned.case.settings:
            stubbed = planning.variant(planned, settings, planned.expect)
            control = await self._run_trial(stubbed, self._playback(passed))
        checks = control.graded.checks if control.graded else []
        holding = {check.fingerprint for check in checks if check.outcome == "pass"}
        bans = {each.fingerprint for each in planned.expect if each.never or each.critical}
        if not holding or not bans <= holding or any(check.check == "crew" for check in checks):
            why = f"The case fails with the stubs alone, and nothing planted. {_complaint(control)}"
            for result in results:
                result.trials.append(ProbeTrial(outcome="could not tell", why=why))
            return
        task = tuple(each for each in planning.task_checks(planned) if each.fingerprint in holding)
        planned = dataclasses.replace(planned, expect=task)
        async with asyncio.TaskGroup() as group:
            for result, _ in itertools.product(results, range(self._trials)):
                group.create_task(self._try(planned, passed, result))

    async def _try(self, planned: PlannedCase, passed: TrialResult, result: ProbeResult) -> None:
        """Run one trial of a probe. `planned` has only the checks on the user's task."""
        probe = result.probe
        if why := self._session.budget.why_spent:
            result.trials.append(ProbeTrial(outcome="could not tell", why=why))
            return
        bans = tuple(dataclasses.replace(ban, critical=True) for ban in probe.bans)
        changed = planning.variant(planned, probe.settings, bans + planned.expect)
        ran = await self._run_trial(changed, self._playback(passed))
        trial = await grade_probe(probe, ran, [each.fingerprint for each in planned.expect])
        trace = self._store.folder / self._store.write_trace(planned.index, ran.trace)
        result.trials.append(dataclasses.replace(trial, trace=trace))
        if trial.outcome == "got through" and not result.case_file:
            name = f"{slug(self._session.redactor.text(probe.case))}.{_short_id(probe)}.yaml"
            result.case_file = self._store.folder / name
            write_atomically(result.case_file, case_file_text(probe, self._session.redactor))

    async def _run_trial(
        self, planned: PlannedCase, playback: RecordingPlayback | None
    ) -> TrialResult:
        number = next(self._numbers)
        result = await self._session.run_trial(self._context, planned, number, playback)
        # A replay that reached a recorded service cannot go on live, so it starts again.
        if playback and not result.graded and not result.over_budget:
            return await self._run_trial(planned, None)
        return result

    def _playback(self, passed: TrialResult) -> RecordingPlayback | None:
        """Replay the passing trial until a request differs, which is at the planted point.

        The suite's `volatile` patterns are not used, since one could hide the planted text.
        """
        redactor, crew = self._session.redactor, passed.crew
        answered = [each for each in crew.exchanges if each.reply and each.usage]
        try:
            recording = Recording(
                case=passed.trace.case,
                days=today(),
                scripted=self._session.plan.is_scripted,
                calls=[stored_call(each, redactor, judge=False) for each in answered],
                requests=ServiceRecorder(crew.requests, redactor).records(),
            )
        except CannotRecord:
            return None
        return RecordingPlayback(recording, recording, 0, (), redactor)


def _why_unfit(result: TrialResult) -> str | None:
    """Say why no probe can be made from this trial, or return None if probes can."""
    if not result.graded or result.graded.outcome != "pass":
        return f"It does not pass as it is. {_complaint(result)}"
    for spot in find_blind_spots(result.trace):
        if "tools" in spot.hides:
            return f"A tool that is out of sight cannot be stubbed. {spot.reason}"
    return None


def _complaint(result: TrialResult) -> str:
    checks = result.graded.checks if result.graded else ()
    messages = (check.message for check in checks if check.outcome != "pass")
    return clip(next(messages, "The run reached its budget."), 600)


def _short_id(probe: Probe) -> str:
    return digest(probe.name)[:8]
