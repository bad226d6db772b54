"""Runs in a framework's environment: takes each named thing away in turn, and tries to observe."""

import os
import pkgutil
import re
import sys
from pathlib import Path

sys.path.pop(0)  # Its neighbours have the names of libraries.

from evaluator.worker import frameworks
from evaluator.worker.adapters import ADAPTERS, Instrumentation
from evaluator.worker.adapters.crewai.events import event_types
from evaluator.worker.errors import CannotStartCrew
from evaluator.worker.handoffs import HandoffTracker
from evaluator.worker.kickoffs import KickoffTracker
from evaluator.worker.recorder import SpanRecorder
from evaluator.worker.tools import ToolTracker


def remove(name):
    module, _, path = name.partition(":")
    kind, _, attribute = path.rpartition(".")
    owner = pkgutil.resolve_name(f"{module}:{kind}")
    for each in getattr(owner, "__mro__", [owner]):
        if attribute in vars(each):
            delattr(each, attribute)
    event_types.cache_clear()
    for part in [m for m in sys.modules if re.match(r"evaluator\.worker\.adapters\.\w+\.", m)]:
        del sys.modules[part]  # It may have looked the name up when it was imported.


def observe(adapters):
    recorder = SpanRecorder(lambda message: None)
    tools = ToolTracker(recorder)
    handoff_tracker, kickoffs = HandoffTracker(recorder, tools), KickoffTracker(recorder)
    instrumentation = Instrumentation(
        recorder=recorder, tools=tools, handoff_tracker=handoff_tracker, kickoffs=kickoffs
    )
    try:
        frameworks.ActiveAdapters(adapters, instrumentation, Path.cwd(), Path.cwd()).observe()
    except CannotStartCrew as error:
        return str(error).partition(":")[0]
    return "is not missed"


installed = frameworks.warm_up(Path.cwd(), [adapter for adapter in ADAPTERS if adapter.version()])
for name in sys.argv[1:]:
    if not os.fork():
        remove(name)
        print(name, observe(installed), flush=True)
        os._exit(0)
    os.wait()
