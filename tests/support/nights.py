"""Runs whose trials are played from a script. All else is real: suite, gate, history and views."""

import asyncio
import contextlib
import itertools
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path

import yaml
from click.testing import CliRunner

from evaluator.cli import crewgate
from evaluator.cli.merge import merge
from evaluator.report.model import CheckRecord, Report, TrialRecord, UsageTotals
from evaluator.report.reading import read_report
from evaluator.run.case_progress import CaseProgress
from evaluator.run.scheduler import BaseCases, schedule
from evaluator.run.summary import summarise
from tests.support.github import job_environment

SAID = "It said something of the model's own."
PROMPT = "Triage's prompt"
EXPECT = [{"output": {"contains": "done"}}, {"calls": "Look up"}]


@dataclass
class Crew:
    """Each case has a string of trials, repeated as needed. Those not listed always pass.

    `.` passes, a digit fails that check, `b` fails both, `s` is stale and `e` is an outage.
    `r` is a replay that fails both with no key to go on with, and `p` passes, replayed in part.
    `C` crashes with a ConnectionError and `N` with a NameError, and so fail both checks too.
    """

    trials: dict = field(default_factory=dict)
    prompt: str = "v1"
    model: str = "gpt-4o-mini-2024-07-18"
    cost: float = 0.001
    problem: str | None = None
    days_ago: float = 0
    base: dict | None = None
    """The trials of the base commit. Without them, no control run is possible."""

    def evaluate(self, session):
        plan = session.plan
        session.store.begin()
        cases = [CaseProgress(planned) for planned in plan.cases]
        selected = [] if self.problem else [case for case in cases if not case.planned.skipped]
        self._plan, self._scripts = plan, self._scripts_for(selected, self.trials)
        for case in selected:
            case.fingerprints = {PROMPT: self.prompt, "Triage's tools": "t1"}
        asyncio.run(schedule(selected, self))
        started = datetime.now(UTC) - timedelta(days=self.days_ago)
        facts = {"started_at": started.isoformat(), "models": [self.model], "framework": "CrewAI 1"}
        return summarise(
            plan, cases, Report(tier="", verdict="error", problem=self.problem, **facts)
        )

    async def replay(self, case):
        pass

    async def run_batch(self, case, size):
        if case.missing_secret:
            return False
        for step in itertools.islice(self._scripts[case], size):
            self._play(case, step, self._plan.options.out)
        return True

    def case_decided(self, case):
        pass

    @contextlib.asynccontextmanager
    async def open_base(self, cases):
        twins = {case: CaseProgress(case.planned) for case in cases}
        self._scripts |= self._scripts_for(twins.values(), self.base or {})
        yield None if self.base is None else BaseCases("ba5e" * 10, twins)

    def _scripts_for(self, cases, trials):
        return {case: itertools.cycle(trials.get(case.planned.case.name, ".")) for case in cases}

    def _play(self, tally, step, out):
        crash = {"C": "ConnectionError", "N": "NameError"}.get(step)
        checks = [
            CheckRecord(
                check=each.key,
                layer=each.layer,
                outcome="fail" if step in (str(number), "b", "s", "r", "C", "N") else "pass",
                message=f"Expected {each.claim}. {SAID}",
                critical=each.critical,
                stale=step == "s",
                fingerprint=each.fingerprint,
            )
            for number, each in enumerate(tally.planned.expect, 1)
        ]
        outcome = "fail" if any(check.outcome == "fail" for check in checks) else "pass"
        if step == "e":
            outcome = "error"
            checks = [CheckRecord(check="trial", outcome="error", message="OpenAI answered 503.")]
        number = len(tally.records) + 1
        trace = f"traces/{tally.planned.index:03}-case.{number}.json"
        if number == 1:
            (out / trace).write_text("{}")
        usage = UsageTotals(live_calls=1, replayed_calls=int(step in "rp"), cost_usd=self.cost)
        if crash:
            checks.insert(0, CheckRecord(check="crew", outcome="fail", fingerprint="crew"))
        tally.add(
            TrialRecord(
                number=number,
                outcome=outcome,
                replayed=step == "r",
                trace=trace,
                seconds=2,
                usage=usage,
                checks=checks,
                crash=crash,
            )
        )
        if step == "r":
            tally.missing_secret = "There is no key."


class Repository:
    """A project in the working folder, and the commands that are run in it."""

    def __init__(self, folder, monkeypatch):
        self.folder, self._monkeypatch, self._runs = folder, monkeypatch, itertools.count(100)
        monkeypatch.chdir(folder)
        (folder / "crew.py").write_text("def crew(): ...\n")
        self.suite("a", "b", "c")

    def suite(self, *cases, path="crewgate.yaml", **settings):
        listed = [{"name": case} if isinstance(case, str) else case for case in cases]
        suite = {"crew": "crew.py:crew", "expect": EXPECT, **settings, "cases": listed}
        (self.folder / path).write_text(yaml.safe_dump(suite))

    def command(self, *words, crew=None, env=None):
        self._monkeypatch.setattr("evaluator.pipeline.run_live", (crew or Crew()).evaluate)
        command, words = (merge, words[1:]) if words[0] == "merge" else (crewgate, words)
        result = CliRunner().invoke(command, words, env=env, catch_exceptions=False)
        assert "a bug in crewgate" not in result.output, result.output
        out = words[words.index("--out") + 1] if "--out" in words else ".crewgate"
        with contextlib.suppress(Exception):
            result.report = read_report(Path((env or {}).get("CREWGATE_OUT", out)))
            result.cases = {case.name: case for case in result.report.cases}
        return result

    def run(self, trials=None, *words, **crew):
        return self.command("run", "--history", "kept", *words, crew=Crew(trials or {}, **crew))

    def record(self, trials=None, *words, nights=1, until=1, **crew):
        """So many nights in the local history, the last of them `until` days ago."""
        for ago in reversed(range(until, until + nights)):
            with self._monkeypatch.context() as patch:
                if ago > until:  # Only the last night's pages are ever read, and they are slow.
                    patch.setattr("evaluator.cli.publishing.write_views", lambda *_: None)
                night = self.run(
                    trials, "--tier", "nightly", "--write-history", *words, days_ago=ago, **crew
                )
        return night

    def job(self, github, crew=None, event=None, *, name="pull_request", run=None, **variables):
        """Keywords in capitals are variables."""
        run = run or next(self._runs)
        environ = job_environment(github, self.folder, event, name=name, run=run)
        environ |= variables
        result = self.command("github", crew=crew, env=environ)
        result.environ = environ
        return result

    def night(self, github, crew=None, **variables):
        return self.job(github, crew, {}, name="schedule", GITHUB_REF_NAME="main", **variables)
