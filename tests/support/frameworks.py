"""The other frameworks, each in an environment of its own, and runs with several cases."""

import shutil

from evaluator.report.reading import read_trace
from tests.support.environments import environment
from tests.support.needs import REPOSITORY

REQUIREMENTS = {
    "langgraph": ("langgraph==1.3.6", "langchain==1.7.1", "langchain-openai==1.8.11"),
    "openai-agents": ("openai-agents==0.28.0",),
    "autogen": ("autogen-agentchat==0.7.5", "autogen-ext[openai]==0.7.5"),
}


def framework_python(name):
    return environment(*REQUIREMENTS[name])


def outcomes(ran):
    """For each case, those of its first trial's checks, in the suite's order."""
    return {
        case.name: [c.outcome for c in sorted(case.records[0].checks, key=_line) if c.line]
        for case in ran.report.cases
    }


def _line(check):
    return check.line or 0


def said(ran, name):
    [case] = [case for case in ran.report.cases if case.name == name]
    return "\n".join(failure.message for failure in case.failures + case.ungraded)


def trace(ran, name):
    [case] = [case for case in ran.report.cases if case.name == name]
    return read_trace(ran.out / case.records[0].trace)


def case(name, *expect, **keys):
    """Its name is also its message, unless it has inputs or turns."""
    inputs = {} if "turns" in keys else {"inputs": {"message": name}}
    return {"name": name, **inputs, **keys, "expect": list(expect)}


def copy_example(name, lab):
    ignored = shutil.ignore_patterns(".*", "__pycache__")
    shutil.copytree(REPOSITORY / "examples" / name, lab.folder, dirs_exist_ok=True, ignore=ignored)


def edit(lab, file, old, new):
    source = (lab.folder / file).read_text()
    assert old in source
    (lab.folder / file).write_text(source.replace(old, new))
