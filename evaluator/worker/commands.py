"""The commands that crewgate can send to a trial's process.

Each command returns a JSON reply, and reports failures in that reply instead of raising.
"""

from __future__ import annotations

import importlib
import os
import threading
import traceback
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from ..trace import Raised, Status
from ..trace.record import trace_from_json
from . import apps, entry, readings
from .answer import LoadedEntry, shared_loop
from .chunks import take_yielded_texts
from .context import TrialContext
from .errors import CannotStartCrew
from .function_tools import stub_functions, watch_offered_functions
from .functions import call_and_wait, load_function
from .http import BODY_READERS, reread_metadata_address
from .jsonable import to_jsonable
from .network import carry_traffic
from .open_files import flush_open_files
from .python_checks import missed_its_return, returned_expression
from .recorder import OpenSpan
from .threads import has_tasks_left, has_work_left
from .watched_trace import TraceWatcher

_OUR_FILES = str(Path(__file__).parent)
_IMPORTLIB = importlib.__path__[0]


def prepare(
    context: TrialContext,
    *,
    gateway: str,
    proxy: dict[str, Any],
    files: dict[str, str],
    setup: str | None,
    stubs: dict[str, dict[str, Any]],
    working_directory: str | None,
) -> dict[str, Any]:
    """Install tracing and stubs, write the case's files and run its setup function.

    The reply is empty unless one of those steps failed.
    """
    stage = "Preparing the trial"
    try:
        context.tracing.start(gateway, stubs)
        reread_metadata_address()
        carry_traffic(context.instrumentation.recorder, proxy)
        entry.prepare(context.entry, context.root, context.home)
        _write(context.root, files)
        if working_directory:
            _enter(context.root, working_directory)
        stage = "Loading a tool's stub"
        for stub in context.instrumentation.tools.stubs.values():
            stub.load()
        if setup:
            stage = f"The setup function {setup}"
            _run_setup(context, load_function(setup, context.root))
    except BaseException as error:
        return _unrunnable(context, stage, error)
    return {}


def _run_setup(context: TrialContext, setup: Callable[[], Any]) -> None:
    """Run a case's `setup`. A tool that it calls by itself is left out of the trace."""
    recorder = context.instrumentation.recorder
    before = len(recorder.spans)
    call_and_wait(setup)
    for span in recorder.spans[before:]:
        if span.kind == "tool" and not span.fields["agent"]:
            recorder.update(span, in_setup=True)


def kickoff(context: TrialContext, *, message: str | None, **given: Any) -> dict[str, Any]:
    """Run the crew once with the case's inputs. With a `message`, that is one conversation turn."""
    recorder, threads = context.instrumentation.recorder, set(threading.enumerate())
    try:
        loaded = entry.load(context, **given)
        if not context.frameworks.loaders:
            tools = context.instrumentation.tools
            stub_functions(tools, context.root)
            BODY_READERS[:] = [partial(watch_offered_functions, tools, context.root, context.entry)]
    except BaseException as error:
        return _unrunnable(context, f"Loading {context.entry}", error)
    context.instrumentation.tools.all_declared = loaded.members_known
    recorder.begin()
    turn = None
    if message is not None:
        number = 1 + sum(span.kind == "turn" for span in recorder.spans)
        turn = recorder.open("turn", name=str(number), input=message)
    function_span = (
        None if context.frameworks.loaders else recorder.open("function", name=context.entry)
    )
    reply = _start(context, loaded, threads)
    flush_open_files()
    status: Status = "ok" if reply["ending"] == "finished" else "failed"
    recorder.close(function_span, status, output=reply.get("output"))
    yielded = [text for text in to_jsonable(take_yielded_texts()) if text != reply.get("output")]
    answer = {"output": reply.get("output"), "result": reply.get("result"), "also_yielded": yielded}
    recorder.close(turn, status, **answer)
    return {**reply, "also_yielded": yielded, "whole": loaded.members_known}


def _start(
    context: TrialContext, loaded: LoadedEntry, threads: set[threading.Thread]
) -> dict[str, Any]:
    """Run the entry point. `threads` are those that were running before it was loaded."""
    spans = context.instrumentation.recorder.spans
    before = len(spans)
    try:
        answer = loaded.start()
    except BaseException as error:
        on_import = isinstance(error, (ImportError, SyntaxError)) and len(spans) == before
        if on_import or isinstance(error, CannotStartCrew):
            return _unrunnable(context, f"Loading {context.entry}", error)
        return {"ending": "raised", "raised": to_jsonable(_raised(context, error))}
    started, root = set(threading.enumerate()) - threads, context.root
    if has_tasks_left(shared_loop(), root) or has_work_left(started, root):
        context.instrumentation.recorder.blind_spot(
            "still_running",
            "The entry point returned without waiting for a thread, timer or task of its own.",
            hides=("agents", "tools", "prompts", "usage", "requests"),
        )
    has_no_text = answer.output is None and not answer.is_missing
    output = _last_output(spans[before:]) if has_no_text else answer.output
    return {
        "ending": "finished",
        "output": to_jsonable(output),
        "result": to_jsonable(answer.result),
    }


def python_check(context: TrialContext, *, function: str, trace: dict[str, Any]) -> dict[str, Any]:
    """Run a check that the user wrote in Python on a finished trace, and report its outcome."""
    try:
        entry.prepare(context.entry, context.root, context.home)
        check = load_function(function, context.root)
    except BaseException as error:
        return {"outcome": "error", "observed": f"It could not be loaded: {_describe(error)}"}
    watcher = TraceWatcher(trace_from_json(trace))
    try:
        returned = call_and_wait(check, watcher.trace)
    except AssertionError as error:
        why = str(error) or traceback.extract_tb(error.__traceback__)[-1].line
        return {"outcome": "fail", "observed": f"It failed: {why}"}
    except BaseException as error:
        return {"outcome": "error", "observed": f"It raised {_describe(error)}"}
    if slip := watcher.slip:
        return {"outcome": "fail", "observed": slip}
    if returned is None and (expression := returned_expression(check)):
        observed = f"`{expression}` was None. Return True or False, as `bool(...)` does."
        return {"outcome": "fail", "observed": observed}
    if returned is None and missed_its_return(check):
        observed = "It went past its `return True`, and returned nothing. End it with a `return`."
        return {"outcome": "fail", "observed": observed}
    if returned is None or isinstance(returned, bool):
        outcome = "fail" if returned is False else "pass"
        return {"outcome": outcome, "observed": f"It returned {returned}."}
    return {
        "outcome": "error",
        "observed": f"It returned a {type(returned).__name__}, not True, False or None.",
    }


COMMANDS: dict[str, Callable[..., dict[str, Any]]] = {
    "prepare": prepare,
    "kickoff": kickoff,
    "python": python_check,
    **readings.COMMANDS,
    **apps.COMMANDS,
}


def _enter(root: Path, name: str) -> None:
    folder = (root / name).resolve()
    if not (folder.is_dir() and folder.is_relative_to(root.resolve())):
        raise CannotStartCrew(
            f"`sandbox.working_directory` leads to {name}, which is not a folder of the project. "
            "Its path starts from the suite's folder."
        )
    os.chdir(folder)


def _write(root: Path, files: dict[str, str]) -> None:
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text, encoding="utf-8")


def _last_output(spans: list[OpenSpan]) -> str | None:
    """Return the output of the last crew, flow or agent, for an entry point that returns nothing.

    If the last one failed and the code swallowed the failure, there is no output: what an earlier
    one said must not count as the answer.
    """
    ended = [s for s in spans if s.kind in ("crew", "flow", "agent") and "end" in s.fields]
    for span in sorted(ended, key=lambda span: (-span.fields["end"], span.id)):
        if span.fields["status"] == "failed":
            return None
        if isinstance(output := span.fields.get("output"), str):
            return output
    return None


def _unrunnable(context: TrialContext, stage: str, error: BaseException) -> dict[str, Any]:
    if isinstance(error, CannotStartCrew):
        cause = error.__cause__ and to_jsonable(_raised(context, error.__cause__))
        return {"ending": "unrunnable", "reason": str(error), "raised": cause}
    raised = _raised(context, error)
    reason = f"{stage} raised {raised.types[0]}: {raised.message}"
    return {"ending": "unrunnable", "reason": to_jsonable(reason), "raised": to_jsonable(raised)}


def _raised(context: TrialContext, error: BaseException) -> Raised:
    """Describe an exception with paths relative to the project, so it is the same in each trial."""
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if not frame.filename.startswith((_OUR_FILES, "<frozen", _IMPORTLIB))
    ]
    own = [frame for frame in frames if frame.filename.startswith(str(context.root))]
    shown = [frame for frame in frames if frame in own[-6:] or frame in frames[-2:]]
    copy = str(context.root) + os.sep
    return Raised(
        types=tuple(kind.__name__ for kind in type(error).__mro__[:-1]),
        message=str(error).replace(copy, ""),
        traceback="".join(traceback.format_list(shown)).replace(copy, ""),
    )


def _describe(error: BaseException) -> str:
    return str(
        to_jsonable(
            error if isinstance(error, CannotStartCrew) else f"{type(error).__name__}: {error}"
        )
    )
