"""Tracks kickoffs: the outermost calls with which the user's code starts a crew, graph or agent."""

import contextlib
import hashlib
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from .aborts import TrialAborter
from .arguments import MESSAGE, quoted_names
from .errors import CannotStartCrew, Unanswered
from .jsonable import to_jsonable
from .recorder import OpenSpan, SpanRecorder

_ADDRESS = re.compile(r" at 0x[0-9a-f]+")


class KickoffTracker:
    """Tracks the crews that the user's code starts in one turn, and gives them the inputs."""

    def __init__(self, recorder: SpanRecorder) -> None:
        self._recorder = recorder
        self._refusal: str | None = None
        self._report: Callable[[dict[str, object]], None] = lambda message: None
        self.abort = TrialAborter(lambda error: self._report({"kickoffs": _describe_abort(error)}))
        self._contexts: dict[int, tuple[object, str]] = {}
        """Each context and its first hash, by its id. Keeping the object keeps that id unique."""
        self.reset()

    def reset(self) -> None:
        """Forget the kickoffs of the previous turn."""
        self.begun = False
        self.last: tuple[Any, Any] = (None, None)
        """The last crew, graph or agent to finish, and what it returned."""
        self._last_at_kickoff = self.last
        self.inputs: Mapping[str, Any] = {}
        """The case's inputs that no parameter took. They replace the values in the code."""
        self.used: set[str] = set()
        """The names of the inputs that a kickoff has read."""
        self._replaced: dict[str, Any] = {}

    def note_context(self, run: OpenSpan, context: object) -> None:
        """Record a hash of a run's context, which may be all that tells a batch's items apart."""
        if context is not None:
            fields = repr(to_jsonable(getattr(context, "__dict__", context)))
            digest = hashlib.sha256(_ADDRESS.sub("", fields).encode()).hexdigest()[:12]
            # A retry passes the same object again, which the failed run may have changed.
            _, digest = self._contexts.setdefault(id(context), (context, digest))
            self._recorder.update(run, also_sent=[{"context": digest}])

    @contextlib.contextmanager
    def refused(self, entry: str) -> Iterator[None]:
        """Refuse any kickoff inside this block, which imports the entry point's module.

        A module that starts its crew on import would run it twice, once with the wrong inputs.
        """
        path = entry.partition(":")[0]
        self._refusal = (
            f"Importing {path} kicks off a crew. Run it as a script, with no `:name` after the "
            'file in `crew`, or put the kickoff under `if __name__ == "__main__":`.'
        )
        try:
            yield
        finally:
            self._refusal = None

    @property
    def is_nested(self) -> bool:
        """Whether a crew, flow or agent of any framework is already running around this code."""
        return any(span.kind not in ("turn", "function") for span in self._recorder.enclosing())

    @contextlib.contextmanager
    def beginning(self) -> Iterator[None]:
        """Mark the start of a kickoff. An adapter passes on the case's inputs inside this block."""
        try:
            if self._refusal:
                raise CannotStartCrew(self._refusal)
            yield
        except CannotStartCrew as error:
            self.abort(error)
        self.begun, self._last_at_kickoff = True, self.last
        self._report({"kickoffs": {"used": sorted(self.used)}})

    def message(self, own: Any) -> Any:
        """Return the case's `message` for the first kickoff, and otherwise the code's own text."""
        if MESSAGE not in self.inputs or self.begun:
            return own
        self.used.add(MESSAGE)
        return self.inputs[MESSAGE]

    def overlay(self, own: Mapping[str, Any]) -> dict[str, Any]:
        """Return the case's inputs that should replace the code's `own` inputs in this kickoff.

        If a later kickoff passes a different value from the first, that value is kept, because it
        came from an earlier crew's work.
        """
        return {
            name: value
            for name, value in self.inputs.items()
            if name not in own or self._replaced.setdefault(name, own[name]) == own[name]
        }

    @property
    def has_answered(self) -> bool:
        """Whether the latest kickoff has finished without an error."""
        return self.last is not self._last_at_kickoff

    @property
    def unused(self) -> list[str]:
        """The names of the inputs that no kickoff has read."""
        return [name for name in self.inputs if name not in self.used]

    def check_inputs_were_used(self) -> None:
        """Raise if nothing read the case's inputs, since all cases would test the same thing."""
        if self.inputs and self.begun and not self.used:
            raise CannotStartCrew(
                f"Nothing read {quoted_names(self.inputs)} from the case's `inputs`: no parameter, "
                "kickoff input or {placeholder} has such a name. Check the spelling, or use "
                "`args`, `answers` or `files`."
            )

    # Sharing this state with the crew's child processes

    def export(self) -> Any:
        """Return what a new process needs to give the case's inputs to its own kickoffs."""
        return to_jsonable([self.inputs, self.begun, self._replaced])

    def restore(self, exported: Any) -> None:
        """Continue from the state that the parent process exported."""
        self.inputs, self.begun, self._replaced = exported

    def report_to(self, send: Callable[[dict[str, object]], None]) -> None:
        """Send each kickoff and abort from now on, for the trial's own process to `merge`."""
        self._report = send

    def merge(self, report: Mapping[str, Any]) -> None:
        """Count a child process's kickoff, or its abort, as this process's own."""
        if "abort" in report:
            kind = Unanswered if report["unanswered"] else CannotStartCrew
            self.abort.remember(kind(report["abort"]))
        else:
            self.begun = True
            self.used.update(report["used"])


def _describe_abort(error: BaseException) -> dict[str, object]:
    return {"abort": str(error), "unanswered": isinstance(error, Unanswered)}
