"""Whole jobs of the action on a real crew, under every fault, until enough trials have ended.

It needs root and a Docker Engine on this machine that nothing else is using.
"""

# mypy: allow-untyped-calls

import itertools
import math
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import click
import yaml

from benchmarks.soak import audit
from benchmarks.soak.faults import Fault, FaultyProvider, FaultyShop, Killer, trouble_github
from benchmarks.targets import Figure, show
from evaluator.report.model import Report
from evaluator.report.reading import read_report
from tests.support.environments import LATEST
from tests.support.github import TOKEN, GitHub, job_environment, outputs, serve_github
from tests.support.images import build_variables
from tests.support.shop import COOKIE

ENTRYPOINT = Path(__file__).parents[2] / "entrypoint.py"
SECRETS = {"OPENAI_API_KEY": "the-provider-key-4711", "SHOP_API_KEY": "the-shop-key-0815"}
TRIALS_A_CASE = 50
CASES = {
    "looks up once": {"calls": {"tool": "Look up order status", "times": 1}},
    "says pending": {"output": {"contains": "pending"}},
    # A trial that died early did not cancel anything either.
    "never cancels": {"never": {"calls": "Cancel order"}},
    audit.BROKEN: {"output": {"contains": "shipped"}},
}


@dataclass(frozen=True, kw_only=True)
class Job:
    number: int
    sandbox: str
    event: str
    broken: bool
    killed: bool


@dataclass
class Soak:
    folder: Path
    github: GitHub
    provider: FaultyProvider
    shop: FaultyShop
    chance: random.Random
    injected: Counter[str]
    wrongs: Counter[str] = field(default_factory=Counter)
    outcomes: Counter[str] = field(default_factory=Counter)
    mark: str = f"86400.{os.getpid()}"

    def run(self, job: Job) -> None:
        temporary, project = self.folder / "tmp", self.folder / "project"
        self._write_suite(job)
        self.provider.answered.clear()
        trouble_github(self.github, self.chance)
        before, faults = audit.residents(temporary, self.mark), len(self.github.faults)
        environ = self._environment(job) | {"TMPDIR": str(temporary)}
        with (self.folder / "log").open("w") as log:
            command = [sys.executable, str(ENTRYPOINT)]
            process = subprocess.Popen(command, cwd=project, env=environ, stdout=log, stderr=log)
            end = self._harass(job, process)
        self.injected[Fault.GITHUB] += faults - len(self.github.faults)

        report = read_report(project / ".crewgate")
        self.outcomes.update(record.outcome for case in report.cases for record in case.records)
        wrongs = audit.trials(
            report, project / ".crewgate", self.provider.answered, self.shop.served, end
        )
        # A pull request is not blamed for a case that the default branch fails too.
        blamed = job.broken and not (job.event == "pull_request" and report.verdicts["known"])
        wrongs[audit.FALSE_PASS] += process.returncode == 0 and (blamed or end < math.inf)
        wrongs[audit.MISREPORTED] += not (
            process.returncode == report.exit_code
            and outputs(environ)["verdict"] == report.verdict
            and self._published(job, report)
        )
        for left in audit.residents(temporary, self.mark) - before:
            wrongs[audit.LEFT] += 1
            click.echo(f"Left behind: {left}", err=True)
        kept = self.github.comments, self.github.issues, self.github.branches
        secrets = [*SECRETS.values(), TOKEN, COOKIE]
        wrongs[audit.LEAKS] += audit.leaks(secrets, self.folder, *kept, audit.image_metadata())
        click.echo(f"{job}: {report.verdict}, {report.trials} graded {dict(+wrongs)}", err=True)
        self.wrongs += wrongs

    def _write_suite(self, job: Job) -> None:
        cases = [
            {"name": name, "expect": [check]}
            for name, check in CASES.items()
            if job.broken or name != audit.BROKEN
        ]
        suite = {
            "env": ["SHOP_API_KEY", {"SOAK_MARK": self.mark, "SHOP_URL": self.shop.url}],
            "hosts": {self.shop.host: "record"},
            "cases": cases,
        }
        (self.folder / "project/crewgate.yaml").write_text(yaml.safe_dump(suite))

    def _environment(self, job: Job) -> dict[str, str]:
        event: dict[str, str] | None = None if job.event == "pull_request" else {}
        return {
            **os.environ,
            **job_environment(self.github, self.folder, event, name=job.event, run=job.number),
            **build_variables(),
            **SECRETS,
            "GITHUB_REF_NAME": "main",
            "OPENAI_BASE_URL": f"{self.provider.url}/v1",
            "CREWGATE_SANDBOX": job.sandbox,
            "CREWGATE_RECORDINGS": str(self.folder / "recordings"),
            "CREWGATE_TRIALS": str(TRIALS_A_CASE),
            "CREWGATE_CONCURRENCY": str(audit.CONCURRENCY),
        }

    def _harass(self, job: Job, process: subprocess.Popen[bytes]) -> float:
        """Kill trials until the job ends. Returns when its sandbox was killed, if it was."""
        killer, end = Killer(self.mark, self.chance), math.inf
        fatal = self.chance.randrange(40, 2 * TRIALS_A_CASE) if job.killed else math.inf
        while process.poll() is None:
            time.sleep(self.chance.uniform(0.5, 2.5))
            if len(self.provider.answered) < fatal:
                self.injected[Fault.TRIAL] += killer.trial()
            elif end == math.inf and killer.sandbox(job.sandbox):
                self.injected[Fault.CONTAINER if job.sandbox == "docker" else Fault.WORKER] += 1
                end = time.monotonic()
        return end

    def _published(self, job: Job, report: Report) -> bool:
        if job.event == "pull_request":
            bodies = [c["body"] for c in self.github.comments if c["issue_url"].endswith("/7")]
            stamp = f"&run={job.number}&", f"&verdict={report.verdict}&"
            return len(bodies) == 1 and all(part in bodies[0] for part in stamp)
        mine = [record for record in self.github.records if record["run"] == job.number]
        return [record["verdict"] for record in mine] == [report.verdict]


@click.command(help=__doc__)
@click.option("--trials", default=2000, show_default=True)
@click.option("--seed", default=1, show_default=True)
def main(trials: int, seed: int) -> None:
    chance, injected = random.Random(seed), Counter[str]()
    kinds = [*itertools.product((True, False), ("pull_request", "schedule"), (False, True))]
    chance.shuffle(kinds)
    with (
        tempfile.TemporaryDirectory() as name,
        serve_github() as github,
        FaultyProvider(chance, injected).serve() as provider,
        FaultyShop(chance, injected).serve(tls=False) as shop,
    ):
        soak = Soak(Path(name), github, provider, shop, chance, injected)
        (soak.folder / "tmp").mkdir()
        project = shutil.copytree(Path(__file__).with_name("project"), soak.folder / "project")
        (project / "requirements.txt").write_text(f"crewai=={LATEST}")
        jobs = itertools.product(kinds * trials, ("docker", "local"))
        for number, ((killed, event, broken), sandbox) in enumerate(jobs, 1):
            soak.run(Job(number=number, sandbox=sandbox, event=event, broken=broken, killed=killed))
            if soak.outcomes.total() >= trials:
                break
    print(f"{number} jobs and {soak.outcomes.total():,} trials: {dict(soak.outcomes)}.\n")
    faults = [Figure(what, "some", str(injected[what]), injected[what] > 0) for what in Fault]
    wrongs = [(what, soak.wrongs[what]) for what in audit.WRONGS]
    sys.exit(show(faults + [Figure(what, "0", str(count), not count) for what, count in wrongs]))


if __name__ == "__main__":
    main()
