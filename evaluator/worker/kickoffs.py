"""The outermost starts of a crew, graph or agent that the user's code makes in one turn."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any

from .aborts import TrialAborter
from .arguments import MESSAGE, quoted_names
from .errors import CannotStartCrew
from .recorder import SpanRecorder


class KickoffTracker:
    def __init__(self, recorder: SpanRecorder) -> None:
        self._recorder = recorder
        self._refusal: str | None = None
        self.abort = TrialAborter()
        self.reset()

    def reset(self) -> None:
        """Forget the last turn."""
        self.begun = False
        self.last: tuple[Any, Any] = (None, None)
        """The last one to finish, and what it returned."""
        self.inputs: Mapping[str, Any] = {}
        """Those of the case that no parameter took. They replace what the code hard-codes."""
        self.used = False
        self._replaced: dict[str, Any] = {}

    @contextlib.contextmanager
    def refused(self, entry: str) -> Iterator[None]:
        """A module that runs its crew on import would run it twice, once with the wrong inputs."""
        place = entry.partition(":")[0]
        self._refusal = (
            f"Importing {place} kicks off a crew. Run it as a script, with no `:name` after the "
            'file in `crew`, or put the kickoff under `if __name__ == "__main__":`.'
        )
        try:
            yield
        finally:
            self._refusal = None

    @property
    def is_nested(self) -> bool:
        """Something else is running around this point, on any framework."""
        return any(span.kind not in ("turn", "function") for span in self._recorder.enclosing())

    @contextlib.contextmanager
    def beginning(self) -> Iterator[None]:
        """Around giving an outermost kickoff its inputs."""
        try:
            if self._refusal:
                raise CannotStartCrew(self._refusal)
            yield
        except CannotStartCrew as error:
            self.abort(error)
        self.begun = True

    def message(self, own: Any) -> Any:
        """What to say in place of the code's own text."""
        if MESSAGE not in self.inputs or self.begun:
            return own
        self.used = True
        return self.inputs[MESSAGE]

    def overlay(self, own: Mapping[str, Any]) -> dict[str, Any]:
        """A later kickoff keeps a value that differs from the first: it came from a crew's work."""
        return {
            name: value
            for name, value in self.inputs.items()
            if name not in own or self._replaced.setdefault(name, own[name]) == own[name]
        }

    def check_inputs_were_used(self) -> None:
        """Cases that differ only in inputs that nothing reads would all test the same thing."""
        if self.inputs and self.begun and not self.used:
            raise CannotStartCrew(
                f"Nothing read {quoted_names(self.inputs)} from the case's `inputs`: no parameter, "
                "kickoff input or {placeholder} has such a name. Check the spelling, or use "
                "`args`, `answers` or `files`."
            )
