"""A plain function as the crew, beside a small app that serves the project's files."""

import os
import sys

import yaml

from evaluator.options import RunOptions
from evaluator.pipeline import Pipeline
from evaluator.plan import make_plan
from evaluator.report.reading import read_trace
from tests.support.sandboxes import write

CREW = """
import os, urllib.request

def run(path=""):
    return urllib.request.urlopen(os.environ["APP"] + path).read().decode() if path else "Done."
"""
APP = """
import http.server, os, pathlib, time, urllib.request

class Handler(http.server.SimpleHTTPRequestHandler):
    def do_GET(self):
        _, verb, *rest = self.path.split("/", 2)
        if verb == "status":
            print("the database is locked")
            return self.send_error(int(rest[0]))
        if verb == "exit":
            self.reply("Bye.")
            print("out of memory")
            os._exit(7)
        if verb == "cancel":
            pathlib.Path("status.txt").write_text("cancelled")
            return self.reply("Done.")
        if verb == "fetch":
            return self.reply(urllib.request.urlopen(f"http://{rest[0]}").read().decode())
        if verb == "header":
            return self.reply("<input value='{Cookie} {X-Staff}'>".format_map(self.headers))
        if verb == "redirect":
            return self.reply("", 302, Location=f"/{rest[0]}")
        if verb == "events":
            self.reply("retry: 60000\\n\\n", kind="text/event-stream")
            time.sleep(60)
        if verb == "slow":
            time.sleep(float(rest[0]))
            return self.reply("paid")
        super().do_GET()

    def reply(self, text, status=200, kind="text/html", **headers):
        self.send_response(status)
        length = {"Content-Length": len(text)} if kind == "text/html" else {}
        for name, value in {"Content-Type": kind, **length, **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(text.encode())

http.server.ThreadingHTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
"""


def write_project(folder, cases, *, app=None, files=None, **suite):
    """Write the project, given its cases by name. Returns the suite's path."""
    whole = {
        "crew": "crew.py:run",
        "services": {"apps": {"APP": {"command": "python app.py", **(app or {})}}},
        "cases": [{"name": name, **case} for name, case in cases.items()],
        **suite,
    }
    own = {"crew.py": CREW, "app.py": APP, "crewgate.yaml": yaml.safe_dump(whole)}
    return write(folder, own | (files or {})) / "crewgate.yaml"


class AppRun:
    """One run in the local sandbox, with one trial of each case."""

    def __init__(self, suite, environ=None):
        self.out = suite.with_name(".crewgate")
        options = RunOptions(config=suite, out=self.out, python=sys.executable, trials=1)
        self.report = Pipeline().run(make_plan(options, {"PATH": os.defpath} | (environ or {})))

    def record(self, name):
        (case,) = (case for case in self.report.cases if case.name == name)
        assert case.records, self.report.problem
        return case.records[0]

    def trace(self, name):
        return read_trace(self.out / self.record(name).trace)

    def grades(self, name):
        """Each check of the case's first trial, as `outcome: message`."""
        checks = sorted(self.record(name).checks, key=lambda check: check.line or 0)
        return [f"{'stale' if c.stale else c.outcome}: {c.message}" for c in checks]
