"""Small projects and suites, run for real on a scripted model."""

import asyncio
import contextlib
import json
import os
import subprocess
import tempfile
import textwrap
from dataclasses import dataclass
from pathlib import Path

import yaml

from evaluator.options import RunOptions
from evaluator.pipeline import Pipeline
from evaluator.plan import make_plan
from evaluator.rehearsal.run import run_rehearsal
from evaluator.report.model import Report
from evaluator.report.reading import read_trace
from evaluator.run.progress import ProgressListener
from evaluator.sandbox.base import LINE_LIMIT, WorkerConnection
from evaluator.sandbox.bundle import worker_files
from evaluator.sandbox.snapshot import snapshot, write_folder
from tests.support.model import WatchedModel, serve_script

KEY = "the-real-key-0123456789"
NO_METADATA_LOOKUP = {"AWS_EC2_METADATA_DISABLED": "true", "NO_GCE_CHECK": "true"}
"""A client with no credentials would otherwise ask the machine's metadata address for some."""


class Zygotes(contextlib.ExitStack):
    """One warm process for each interpreter, for the whole test session."""

    def __init__(self):
        super().__init__()
        self._sockets = {}

    def socket(self, python):
        if python not in self._sockets:
            folder = Path(self.enter_context(tempfile.TemporaryDirectory()))
            for name, content in worker_files().items():
                (folder / "worker" / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / "worker" / name).write_bytes(content)
            process = subprocess.Popen(
                [python, "-B", Path(__file__).with_name("zygote.py"), folder / "worker"],
                cwd=folder,
                env={
                    "HOME": str(folder),
                    "PATH": f"{python.parent}:{os.defpath}",
                    "LANG": "C.UTF-8",
                    **NO_METADATA_LOOKUP,
                },
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
            )
            assert b"listening\n" in self.enter_context(process).stdout
            self._sockets[python] = folder / "socket"
        return self._sockets[python]


@dataclass
class WarmSandbox:
    socket: Path
    plan: object
    name = "local"

    @contextlib.asynccontextmanager
    async def open(self, say):
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
            folder = Path(name)
            places = [folder / "project", folder / "scratch"]
            write_folder(snapshot(self.plan.project, [self.plan.options.out], say), folder)
            reader, writer = await asyncio.open_unix_connection(self.socket, limit=LINE_LIMIT)
            writer.write(json.dumps(list(map(str, places))).encode() + b"\n")

            async def explain_exit():
                return "The worker died."

            with contextlib.closing(writer):
                yield WorkerConnection(reader=reader, writer=writer, explain_exit=explain_exit)


@dataclass
class Ran:
    report: Report
    out: Path
    model: WatchedModel

    @property
    def case(self):
        return self.report.cases[0]

    @property
    def traces(self):
        return [read_trace(self.out / record.trace) for record in self.case.records]

    def trace_of(self, case):
        return read_trace(self.out / case.records[0].trace)

    @property
    def trace(self):
        return self.traces[0]

    @property
    def outcomes(self):
        """Those of the first trial's checks, in the suite's order."""
        checks = self.case.records[0].checks
        return [check.outcome for check in sorted(checks, key=lambda c: c.line or 0) if check.line]

    @property
    def said(self):
        """Every failure's message, and why anything could not be graded."""
        failures = (f for case in self.report.cases for f in case.failures + case.ungraded)
        return "\n".join([*(failure.message for failure in failures), self.report.problem or ""])


class Lab:
    def __init__(self, folder, zygotes, python):
        self.folder, self.python, self._zygotes = folder, python, zygotes

    def write(self, files):
        for name, text in files.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_text(textwrap.dedent(text), encoding="utf-8")

    def run(self, suite=None, script=(), *, intercept=None, environ=None, **options):
        """Run a suite, given as YAML or as data, or else the one that is already in the folder.

        It runs one trial of each case, unless `trials` is another number, or None for the gate.
        """
        if suite is not None:
            text = suite if isinstance(suite, str) else yaml.safe_dump(suite, sort_keys=False)
            self.write({"crewgate.yaml": text})
        defaults = {"config": self.folder / "crewgate.yaml", "out": self.folder / ".crewgate"}
        options = RunOptions(**{**defaults, "trials": 1, **options})
        with serve_script(script, intercept) as model:
            provider = {"OPENAI_BASE_URL": model.url, "OPENAI_API_KEY": KEY}
            plan = make_plan(options, provider | (environ or {}))
            return Ran(Pipeline(choose_sandbox=self.sandbox).run(plan), options.out, model)

    def rehearse(self, suite, environ=None, **options):
        self.write({"crewgate.yaml": yaml.safe_dump(suite, sort_keys=False)})
        defaults = {"config": self.folder / "crewgate.yaml", "out": self.folder / ".crewgate"}
        plan = make_plan(RunOptions(**defaults | options), environ or {})
        return run_rehearsal(plan, ProgressListener(), self.sandbox)

    def sandbox(self, plan):
        return WarmSandbox(self._zygotes.socket(self.python), plan)

    def check(self, *expect, script=(), case=None, suite=None, **options):
        """Run one case with these checks."""
        case = {"name": "the case", **(case or {}), "expect": list(expect)}
        return self.run({**(suite or {}), "cases": [case]}, script, **options)
