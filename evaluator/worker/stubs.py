"""The stubs that a suite puts in place of real tools."""

from __future__ import annotations

import builtins
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from ..trace.values import loosely_includes
from .functions import call_and_wait, load_function
from .jsonable import to_jsonable


class ToolStub:
    """Answers calls to a tool with the replies that the suite gives under `tools`."""

    def __init__(self, root: Path, settings: Mapping[str, Any]) -> None:
        self._root, self._settings = root, settings

    def load(self) -> Callable[..., Any] | None:
        """Return the user's function that answers for this stub, if it has one.

        A child process loads it only when it is needed, since its module may import the crew's.
        """
        reference = self._settings["python"]
        return load_function(reference, self._root) if reference else None

    def __call__(self, arguments: dict[str, Any]) -> Any:
        time.sleep(self._settings["delay_seconds"])
        for reply in self._settings["replies"]:
            if loosely_includes(to_jsonable(arguments), reply["with"]):
                return _answer(reply)
        if function := self.load():
            return call_and_wait(function, **arguments)
        if self._settings["returns"] is None and self._settings["raises"] is None:
            raise LookupError(f"the stub has no reply for {arguments}")
        return _answer(self._settings)


def _answer(reply: Mapping[str, Any]) -> Any:
    if reply["raises"] is None:
        return reply["returns"]
    name, _, message = reply["raises"].partition(":")
    named = getattr(builtins, name, None)
    if isinstance(named, type) and issubclass(named, Exception):
        raise named(message.strip())
    raise RuntimeError(reply["raises"])
