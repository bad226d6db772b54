"""Loads the entry point that a suite's `crew` key names, ready to start with a case's inputs."""

import ast
import functools
import importlib
import inspect
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from .adapters import EntryLoader
from .answer import EntryResult, LoadedEntry, output_text, run_to_completion
from .arguments import CaseInputs, quoted_names
from .context import TrialContext
from .errors import CannotStartCrew, Unanswered, is_clean_exit
from .importing import extend_path, import_file, run_script, when_imported
from .returns import definition_of, returns_an_answer
from .stdin import ScriptedStdin
from .streamlit_page import StreamlitPage, give_variables_as_secrets, is_page

_DEFINITIONS = (".json", ".jsonc", ".yaml", ".yml")


def prepare(entry: str, root: Path, home: Path) -> None:
    """Make the trial's copy of the project importable."""
    path = entry.partition(":")[0]
    extend_path(root / path if path.endswith(".py") else None, root, home)
    give_variables_as_secrets()


def load(
    context: TrialContext, *, inputs: dict[str, Any], args: list[str], answers: list[str]
) -> LoadedEntry:
    """Import and build everything that can be built without running the crew.

    This is called once for each turn of a conversation.
    """
    path, _, name = context.entry.partition(":")
    launcher = _launcher(context, tuple(answers))
    sys.argv = [str(context.root / path), *args]
    try:
        loaded = launcher.load(context.root / path, name, CaseInputs(inputs))
    except Unanswered as error:
        raise CannotStartCrew(str(error)) from None
    return LoadedEntry(
        start=functools.partial(launcher.run, loaded), members_known=loaded.members_known
    )


@functools.cache
def _launcher(context: TrialContext, answers: tuple[str, ...]) -> "_EntryLauncher":
    """Return the launcher that all turns of a conversation share, with its answers and objects."""
    ScriptedStdin(answers, context.instrumentation.kickoffs.abort).install()
    return _EntryLauncher(context)


class _EntryLauncher:
    """Works out what kind of thing the entry point is, and how to start it."""

    def __init__(self, context: TrialContext) -> None:
        self._frameworks, self._entry = context.frameworks, context.entry
        self._kickoffs, self._children = context.instrumentation.kickoffs, context.tracing.children
        self._root, self._inputs = context.root, CaseInputs({})
        self._instances: dict[str, Any] = {}

    @property
    def _loaders(self) -> list[EntryLoader]:
        return list(self._frameworks.loaders.values())

    def load(self, file: Path, name: str, inputs: CaseInputs) -> LoadedEntry:
        self._inputs = inputs
        self._kickoffs.reset()
        loaded = self._load(file, name)
        self._kickoffs.abort.check()
        return loaded

    def _load(self, file: Path, name: str) -> LoadedEntry:
        if not name and file.suffix not in _DEFINITIONS:
            return self._call(functools.partial(self._run_script, file))
        when_imported("gradio", _never_launch)
        with self._kickoffs.refused(self._entry):
            if file.suffix in _DEFINITIONS and file.is_file():
                return self._frameworks.reader_of(file).load_definition(file, name, self._inputs)
            module = (
                import_file(file) if file.suffix == ".py" else importlib.import_module(file.name)
            )
        return self._load_target(functools.reduce(self._member, name.split("."), module))

    def _member(self, owner: Any, name: str) -> Any:
        unbound = inspect.getattr_static(owner, name, None)
        if inspect.isclass(owner) and not isinstance(unbound, staticmethod | classmethod):
            # A chat bot keeps its history in its instance, so reuse it while the arguments are
            # equal.
            build = self._inputs.bind(owner)
            if repr(build) not in self._instances:
                self._instances[repr(build)] = build()
            owner = self._instances[repr(build)]
        if not hasattr(owner, name):
            raise CannotStartCrew(f"`{self._entry}` leads nowhere: there is no `{name}`.")
        return getattr(owner, name)

    def _load_target(self, target: Any) -> LoadedEntry:
        """Prepare a class, a framework's object, a factory or a plain function to be started."""
        if inspect.isclass(target):
            target = self._inputs.bind(target)()
        if loaded := self._load_object(target):
            return loaded
        if not callable(target):
            raise CannotStartCrew(
                f"`{self._entry}` is a {type(target).__name__}, which cannot be started. Point "
                "`crew` at a crew, flow, graph, team, agent or function, or at a method as "
                "`file.py:Class.run`."
            )
        if any(loader.is_kickoff(target) for loader in self._loaders):
            return self._load_target(target.__self__)
        if hasattr(target, "make_context"):  # A click command reads `args` for itself.
            return self._call(target)
        call = self._inputs.bind(target)
        made = _returned_class(target)
        is_factory = any(made in loader.factories for loader in self._loaders)
        if is_factory:
            return self._load_target(run_to_completion(call()))
        return self._call(call, must_answer=returns_an_answer(target))

    def _load_object(self, thing: Any) -> LoadedEntry | None:
        return next(filter(None, (s.load_object(thing, self._inputs) for s in self._loaders)), None)

    def _answer(self, value: Any) -> EntryResult:
        """Use the entry point's return value, or else the result of the last crew that it ran."""
        source, returned = self._kickoffs.last
        if source is not None and (value is None or isinstance(value, int)):
            value = returned
        answers = (loader.answer(value) for loader in self._loaders)
        return next(filter(None, answers), None) or EntryResult(output_text(value), value)

    def _call(self, call: Callable[[], Any], *, must_answer: bool = False) -> LoadedEntry:
        """Prepare a function that either starts its own crews or returns one to be started."""

        def start() -> EntryResult:
            kickoffs = self._kickoffs
            kickoffs.inputs = self._inputs.left
            try:
                value = run_to_completion(call())
                is_missing = must_answer and value is None
            except SystemExit as stop:
                if not is_clean_exit(stop):
                    raise
                value, is_missing = None, False
            self._children.catch_up()
            if not kickoffs.begun and (loaded := self._load_object(value)):
                kickoffs.inputs = {}
                return loaded.start()
            kickoffs.check_inputs_were_used()
            return EntryResult(is_missing=True) if is_missing else self._answer(value)

        return LoadedEntry(start=start)

    def _run_script(self, file: Path) -> None:
        try:
            if is_page(file, self._root):
                self._visit_page(file)
            else:
                run_script(file)
        except Exception as error:
            self._children.catch_up()
            if self._kickoffs.begun:
                raise
            cause = f"{type(error).__name__}: {error}"
            raise CannotStartCrew(
                f"{self._entry} raised before it started a crew. {cause}"
            ) from error

    def _visit_page(self, file: Path) -> None:
        page = StreamlitPage(functools.partial(run_script, file), self._inputs.left, self._kickoffs)
        page.visit()
        self._children.catch_up()
        if self._loaders and not self._kickoffs.begun:
            raise CannotStartCrew(
                f"{self._entry} drew its page and started no crew. {page.describe()}".strip()
            )
        if unused := self._kickoffs.unused:  # The crew may have run on a field's default instead.
            raise CannotStartCrew(
                f"Nothing read {quoted_names(unused)} from the case's `inputs`. {page.describe()}"
            )

    def run(self, loaded: LoadedEntry) -> EntryResult:
        try:
            try:
                with self._children.collecting():
                    return loaded.start()
            finally:
                self._kickoffs.abort.check()
        except (Unanswered, SystemExit) as error:
            if self._kickoffs.begun:
                raise
            if isinstance(error, Unanswered):
                raise CannotStartCrew(str(error)) from None
            raise CannotStartCrew(
                f"{self._entry} exited ({error.code}) before it started a crew. If it reads the "
                "command line, give the case `args`."
            ) from None


def _never_launch(gradio: Any) -> None:
    """Let a file that ends in `demo.launch()` be imported. It would serve its page for ever."""
    gradio.Blocks.launch = lambda *args, **kwargs: (None, "", "")


def _returned_class(function: Callable[..., Any]) -> str | None:
    """Read the class that a function returns from its annotation or its last statement."""
    if not (definition := definition_of(function)):
        return None
    last = definition.body[-1]
    made = last.value if isinstance(last, ast.Return) else None
    kind = definition.returns or (made.func if isinstance(made, ast.Call) else None)
    return None if kind is None else ast.unparse(kind).strip("'")
