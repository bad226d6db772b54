"""The Python interface to crewgate. `run` runs a suite, and `crewgate.trace` has a trace's types.

pytest imports this package whenever it starts, to load the plugin. Each name is therefore imported
only when it is first used.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from crewgate._running import BadUsage, CannotEvaluate, CrewgateError, RunResult, run

__all__ = ["BadUsage", "CannotEvaluate", "CrewgateError", "RunResult", "run"]

if not TYPE_CHECKING:  # A type checker would accept any misspelt name if it saw this function.

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'crewgate' has no attribute {name!r}")
        return getattr(importlib.import_module("crewgate._running"), name)
