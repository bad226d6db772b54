"""The stand-in for a hosted model: the product's scripted one, with a record of its requests."""

import contextlib
from pathlib import Path

from evaluator.scripted import Script, ScriptedModel, read_script


class WatchedModel(ScriptedModel):
    """`intercept(body)` may return an aiohttp response to send in place of the script's."""

    def __init__(self, script, intercept=None):
        super().__init__(script)
        self.intercept = intercept
        self.requests = []
        self.headers = []

    async def chat(self, request):
        self.requests.append(await request.json())
        self.headers.append(dict(request.headers))
        response = self.intercept(self.requests[-1]) if self.intercept else None
        return await super().chat(request) if response is None else response


@contextlib.contextmanager
def serve_script(script=(), intercept=None):
    """From a script's file, or from a list of its rules."""
    if isinstance(script, Path):
        script = read_script(script)
    else:
        script = Script.model_validate({"rules": list(script)})
    with WatchedModel(script, intercept).serve() as model:
        yield model


def rule(agent, *replies, **conditions):
    return {"agent": agent, "replies": list(replies), **conditions}


def call(tool, **arguments):
    return {"call": {"tool": tool, "with": arguments}}


def delegate(coworker, task="Find the status of order A1092.", context="A customer asks."):
    return call("Delegate work to coworker", coworker=coworker, task=task, context=context)
