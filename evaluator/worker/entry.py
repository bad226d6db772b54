"""From the suite's `crew` key to something that can be started with a case's inputs."""

import functools
import importlib
import inspect
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .aborts import Abort
from .answer import Answer, Loaded, settle
from .arguments import Inputs
from .errors import Unanswered, Unrunnable
from .importing import extend_path, import_file, run_script
from .prompts import Keyboard

if TYPE_CHECKING:
    from .adapters.crewai.shapes import Shapes

__all__ = ["Answer", "Loaded", "load", "prepare"]

_DEFINITIONS = (".json", ".jsonc", ".yaml", ".yml")


def prepare(entry: str, root: Path, home: Path) -> None:
    """Make the trial's copy of the project importable."""
    place = entry.partition(":")[0]
    extend_path(root / place if place.endswith(".py") else None, root, home)


def load(
    entry: str, root: Path, *, inputs: dict[str, Any], args: list[str], answers: list[str]
) -> Loaded:
    """Import and build all that can be had without running the crew. Once for each turn."""
    place, _, name = entry.partition(":")
    launcher = _launcher(entry, tuple(answers))
    sys.argv = [str(root / place), *args]
    try:
        loaded = launcher.load(root / place, name, Inputs(inputs))
    except Unanswered as error:
        raise Unrunnable(str(error)) from None
    return Loaded(start=functools.partial(launcher.run, loaded), whole=loaded.whole)


@functools.cache
def _launcher(entry: str, answers: tuple[str, ...]) -> "_Launcher":
    """One for all the turns of a conversation, which share its answers and its instances."""
    from .adapters.crewai.shapes import Shapes  # Imports the framework.

    abort = Abort()
    Keyboard(answers, abort).install()
    return _Launcher(Shapes(abort), abort, entry)


class _Launcher:
    def __init__(self, shapes: "Shapes", abort: Abort, entry: str) -> None:
        self._shapes, self._abort, self._entry = shapes, abort, entry
        self._inputs = Inputs({})
        self._instances: dict[str, Any] = {}

    def load(self, file: Path, name: str, inputs: Inputs) -> Loaded:
        self._inputs = inputs
        self._shapes.kickoffs.reset()
        loaded = self._load(file, name)
        self._abort.check()
        return loaded

    def _load(self, file: Path, name: str) -> Loaded:
        if file.suffix in _DEFINITIONS and not name:
            return self._shapes.load_definition(file, self._inputs.all)
        if not name:
            return self._call(functools.partial(self._run_script, file))
        with self._shapes.kickoffs.refused(self._entry):
            module = (
                import_file(file) if file.suffix == ".py" else importlib.import_module(file.name)
            )
        return self._shape(functools.reduce(self._member, name.split("."), module))

    def _member(self, owner: Any, name: str) -> Any:
        unbound = inspect.getattr_static(owner, name, None)
        if inspect.isclass(owner) and not isinstance(unbound, staticmethod | classmethod):
            # A chat bot keeps its history in itself, so it is built again only for new arguments.
            build = self._inputs.bind(owner)
            if repr(build) not in self._instances:
                self._instances[repr(build)] = build()
            owner = self._instances[repr(build)]
        if not hasattr(owner, name):
            raise Unrunnable(f"`{self._entry}` leads nowhere: there is no `{name}`.")
        return getattr(owner, name)

    def _shape(self, target: Any) -> Loaded:
        if inspect.isclass(target):
            target = self._inputs.bind(target)()
        if loaded := self._shapes.load_object(target, self._inputs):
            return loaded
        if not callable(target):
            raise Unrunnable(
                f"`{self._entry}` is a {type(target).__name__}, which cannot be started. Point "
                "`crew` at a crew, flow, agent or function, or at a method as `file.py:Class.run`."
            )
        if self._shapes.is_kickoff(target):
            return self._shape(target.__self__)
        if hasattr(target, "make_context"):  # A click command reads `args` for itself.
            return self._call(target)
        call = self._inputs.bind(target)
        return self._shape(settle(call())) if self._shapes.is_factory(target) else self._call(call)

    def _call(self, call: Callable[[], Any]) -> Loaded:
        """Code that starts its own crews, or that turns out to return one."""

        def start() -> Answer:
            kickoffs = self._shapes.kickoffs
            kickoffs.lay_over(self._inputs.left)
            try:
                value = settle(call())
            except SystemExit as stop:
                if stop.code not in (None, 0):
                    raise
                value = None
            if not kickoffs.begun and (loaded := self._shapes.load_object(value, self._inputs)):
                kickoffs.lay_over({})
                return loaded.start()
            kickoffs.check_inputs_were_used()
            return self._shapes.answer(value)

        return Loaded(start=start)

    def _run_script(self, file: Path) -> None:
        try:
            run_script(file)
        except Exception as error:
            if self._shapes.kickoffs.begun:
                raise
            cause = f"{type(error).__name__}: {error}"
            raise Unrunnable(f"{self._entry} raised before it started a crew. {cause}") from error

    def run(self, loaded: Loaded) -> Answer:
        try:
            try:
                return loaded.start()
            finally:
                self._abort.check()
        except (Unanswered, SystemExit) as error:
            if self._shapes.kickoffs.begun:
                raise
            if isinstance(error, Unanswered):
                raise Unrunnable(str(error)) from None
            raise Unrunnable(
                f"{self._entry} exited ({error.code}) before it started a crew. If it reads the "
                "command line, give the case `args`."
            ) from None
