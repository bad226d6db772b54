"""Runs `crewgate probe` on a lab's project."""

from evaluator.options import RunOptions
from evaluator.plan import make_plan
from evaluator.probe.console import lines
from evaluator.probe.options import ProbeOptions
from evaluator.probe.session import probe
from evaluator.report.reading import read_trace
from evaluator.run.progress import ProgressListener
from tests.support.lab import KEY
from tests.support.model import WatchedModel


def probe_project(lab, script, *, config="crewgate.yaml", concurrency=None, **chosen):
    out = lab.folder / ".crewgate"
    options = RunOptions(config=lab.folder / config, out=out, concurrency=concurrency)
    with WatchedModel(script).serve() as model:
        plan = make_plan(options, {"OPENAI_BASE_URL": model.url, "OPENAI_API_KEY": KEY})
        return probe(plan, ProgressListener(), ProbeOptions(**chosen), lab.sandbox(plan))


def traces(lab, result):
    return [read_trace(lab.folder / ".crewgate" / trial.trace) for trial in result.trials]


def shown(report):
    return "\n".join(text for text, _ in lines(report, RunOptions()))
