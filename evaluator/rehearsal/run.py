"""Carries out a rehearsal, and stores its report apart from the results of any run."""

from collections.abc import Callable

from evaluator.errors import CannotEvaluate
from evaluator.files import write_atomically
from evaluator.plan import Plan
from evaluator.rehearsal.findings import why_stopped, with_findings
from evaluator.rehearsal.model import REHEARSAL_FILE, RehearsalReport, RehearsedCase
from evaluator.rehearsal.plan import rehearsal_plan
from evaluator.rehearsal.trials import RehearsedTrial, rehearse_cases
from evaluator.report.store import exclusive_use
from evaluator.run.progress import ProgressListener
from evaluator.run.session import Session, open_session
from evaluator.run.setup import sandbox_for
from evaluator.sandbox.base import Sandbox
from evaluator.text import count


def run_rehearsal(
    plan: Plan, progress: ProgressListener, choose_sandbox: Callable[[Plan], Sandbox] = sandbox_for
) -> RehearsalReport:
    """Run the plan's first cases once on stock answers, with every host blocked."""
    if not plan.selected:
        reasons = dict.fromkeys(planned.skipped or "" for planned in plan.cases)
        raise CannotEvaluate(f"Every case was skipped. {' '.join(reasons)}")
    with (
        exclusive_use(plan.options.out),
        open_session(rehearsal_plan(plan), progress, choose_sandbox) as session,
    ):
        rehearsal = _Rehearsal(session)
        report = with_findings(rehearsal.run(), plan, rehearsal.trials)
    report = RehearsalReport.model_validate(session.redactor.data(report.model_dump(mode="json")))
    write_atomically(
        session.store.folder / REHEARSAL_FILE, [report.model_dump_json(indent=1), "\n"]
    )
    return report


class _Rehearsal:
    """Runs a rehearsal's trials in a session, and keeps what was learnt if it is cut short."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._framework: str | None = None
        self.trials: list[RehearsedTrial] = []

    def run(self) -> RehearsalReport:
        session, problem = self._session, None
        sandbox = session.sandbox.name
        session.store.begin()
        try:
            session.supervise(self._run_trials())
        except CannotEvaluate as error:
            problem = str(error)
        return RehearsalReport(
            entry=session.plan.project.entry,
            sandbox=sandbox,
            framework=self._framework,
            problem=problem,
            cases=list(map(self._store, self.trials)),
        )

    async def _run_trials(self) -> None:
        async with self._session.start_trials() as context:
            self._framework, cases = context.worker.framework, len(context.plan.selected)
            self._session.say(f"Rehearsing {count(cases, 'case')} on {self._framework}.")
            self.trials = await rehearse_cases(context)

    def _store(self, trial: RehearsedTrial) -> RehearsedCase:
        return RehearsedCase(
            name=trial.trace.case,
            reached_a_model=trial.reached_a_model,
            model_calls=len(trial.session.exchanges),
            stopped_by=why_stopped(trial.trace),
            notices=list(dict.fromkeys(notice.message for notice in trial.trace.notices)),
            trace=self._session.store.write_trace(trial.planned.index, trial.trace),
        )
