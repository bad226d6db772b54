"""Runs a Streamlit page with no browser: fills in its fields and clicks its buttons.

Streamlit's own test runner does the work, so reruns, callbacks and session state are the real ones.
"""

from __future__ import annotations

import datetime
import functools
import importlib
import inspect
import json
import math
import mimetypes
import os
import pkgutil
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from .arguments import MESSAGE, convert_input, quoted_names
from .errors import CannotStartCrew, is_clean_exit
from .importing import when_imported
from .kickoffs import KickoffTracker
from .libraries import imported_libraries

_SENDS_THE_PAGE = ("button", "chat_input")
_TEXT_FIELDS = ("text_input", "text_area", "chat_input")


def is_page(file: Path, root: Path) -> bool:
    """Return whether the script uses a Streamlit that has the test runner, which came in 1.28."""
    if not imported_libraries(root, [file], ["streamlit"]):
        return False
    try:
        importlib.import_module("streamlit.testing.v1")
    except ImportError:
        return False
    return True


def give_variables_as_secrets() -> None:
    """Make `st.secrets` hold the trial's variables, since a project's own are seldom committed."""

    def write(_: Any) -> None:
        text = functools.partial(json.dumps, ensure_ascii=False)
        lines = (f"{text(name)} = {text(value)}\n" for name, value in os.environ.items())
        file = Path.home() / ".streamlit" / "secrets.toml"
        file.parent.mkdir(exist_ok=True)
        file.write_text("".join(lines), encoding="utf-8", errors="replace")

    when_imported("streamlit", write)


class StreamlitPage:
    """One visit to a page. `inputs` loses each entry that a widget takes."""

    def __init__(
        self, script: Callable[[], None], inputs: dict[str, Any], kickoffs: KickoffTracker
    ) -> None:
        self._script, self._inputs, self._kickoffs = script, inputs, kickoffs
        self._uploads: dict[str, Any] = {}
        self._error: BaseException | None = None
        runner: Any = pkgutil.resolve_name("streamlit.testing.v1:AppTest")
        source = "import streamlit\nstreamlit._crewgate_draw()"
        self._app = runner.from_string(source, default_timeout=math.inf)

    def visit(self) -> None:
        """Draw the page, and draw it again after each change that a person would make."""
        streamlit: Any = importlib.import_module("streamlit")
        streamlit._crewgate_draw = self._draw
        for owner in (streamlit, type(streamlit.sidebar)):
            owner.file_uploader = self._uploading(owner.file_uploader)
            owner.error = self._keeping_the_cause(owner.error)
        self._run()
        while self._fill_in() or self._send():
            self._run()

    def describe(self) -> str:
        """Say what the page showed and what a case could do on it."""
        shown = [str(alert.value) for alert in (*self._app.error, *self._app.warning)]
        buttons = [_names(each)[0] for each in self._widgets() if each.type == "button"]
        fields = [_names(each)[0] for each in self._widgets() if each.type != "button"]
        names = {name for each in self._widgets() for name in _names(each)}
        unknown = [name for name in self._kickoffs.unused if name not in names]
        refused = [name for name in self._kickoffs.unused if name in names]
        parts = (
            shown and f"It showed: {' '.join(shown)[:600]}",
            unknown and f"It has no field or button named {quoted_names(unknown)}.",
            refused
            and f"{quoted_names(refused)} could not be entered. A widget must be enabled, and a "
            "form needs a click on its own button.",
            fields and f"A case's `inputs` can fill in {quoted_names(fields)}.",
            buttons and f"To click {quoted_names(buttons)}, give it the value `true` there.",
        )
        return " ".join(part for part in parts if isinstance(part, str))

    def _draw(self) -> None:
        """Run the script in Streamlit's thread, and keep an error that it would only display."""
        try:
            self._script()
        except BaseException as error:
            if type(error).__name__ in ("RerunException", "StopException"):
                raise
            if not is_clean_exit(error):
                self._error = error

    def _keeping_the_cause(self, show: Callable[..., Any]) -> Callable[..., Any]:
        """Make `st.error` keep the exception that it reports, if the crew has answered by then.

        Pages also use it as a red box, and for a missing logo or key before any crew starts. A
        crew's own crash is in the trace, where `allow_crashes` decides whether it counts.
        """

        @functools.wraps(show)
        def error(*args: Any, **kwargs: Any) -> Any:
            if self._kickoffs.has_answered:
                self._error = self._error or sys.exc_info()[1]
            return show(*args, **kwargs)

        return error

    def _run(self) -> None:
        try:
            self._app.run()
        except (ValueError, TypeError) as error:
            raise CannotStartCrew(f"An input does not fit its field on the page: {error}") from None
        if self._error:
            raise self._error
        for shown in self._app.exception:  # A widget's callback runs outside the script.
            if not shown.is_warning:
                raise RuntimeError(shown.message)

    def _widgets(self) -> Iterator[Any]:
        return (each for each in self._app if _names(each) and hasattr(each, "set_value"))

    def _wanted(self) -> Iterator[tuple[str, Any]]:
        """Yield the inputs that a person could enter now, in their order, with their widgets."""
        usable = [each for each in self._widgets() if not each.disabled]
        by_name = {name: each for each in reversed(usable) for name in _names(each)}
        return ((name, by_name[name]) for name in list(self._inputs) if name in by_name)

    def _fill_in(self, form_id: str = "") -> bool:
        """Fill in the fields of one form, or else those of none. Return whether there was one."""
        fields = [
            (name, widget)
            for name, widget in self._wanted()
            if widget.type not in _SENDS_THE_PAGE and widget.proto.form_id == form_id
        ]
        for name, widget in fields:
            widget.set_value(_as_value_of(widget, name, self._inputs.pop(name)))
        return bool(fields)

    def _send(self) -> bool:
        """Click the next button or send the chat message. Return whether there was one."""
        for name, widget in self._wanted():
            if widget.type in _SENDS_THE_PAGE:
                value = _as_value_of(widget, name, self._inputs.pop(name))
                self._fill_in(getattr(widget.proto, "form_id", ""))
                widget.set_value(value)
                return True
        return False

    def _uploading(self, uploader: Callable[..., Any]) -> Callable[..., Any]:
        """Make a file uploader return the file that an input names. Few test runners can upload."""
        signature = inspect.signature(uploader)

        @functools.wraps(uploader)
        def upload(*args: Any, **kwargs: Any) -> Any:
            nothing, given = uploader(*args, **kwargs), signature.bind(*args, **kwargs).arguments
            for name in (given.get("key") or "", given["label"].strip()):
                if name in self._inputs and not given.get("disabled"):
                    self._uploads[name] = self._inputs.pop(name)
                if paths := self._uploads.get(name):
                    files = list(map(_uploaded, paths if isinstance(paths, list) else [paths]))
                    return files if given.get("accept_multiple_files") else files[0]
            return nothing

        return upload


def _names(widget: Any) -> list[str]:
    """Return the names by which an input can refer to a widget, with the usual one first."""
    is_chat = getattr(widget, "type", "") == "chat_input"
    names = (MESSAGE if is_chat else getattr(widget, "label", ""), getattr(widget, "key", ""))
    return [name.strip() for name in names if isinstance(name, str) and name.strip()]


def _as_value_of(widget: Any, name: str, value: Any) -> Any:
    if widget.type in _TEXT_FIELDS:
        return str(value)
    if widget.type in ("button", "checkbox", "toggle"):
        return convert_input(name, value, bool)
    if widget.type == "date_input" and isinstance(value, str):
        return convert_input(name, value, datetime.date)
    return convert_input(name, value, inspect.Parameter.empty, default=widget.value)


def _uploaded(name: object) -> Any:
    path = Path(str(name))
    if not path.is_file():
        raise CannotStartCrew(
            f"The page is to be given the file {path}, which the project does not have. "
            "Add it, or give it to the case under `files`."
        )
    manager: Any = importlib.import_module("streamlit.runtime.uploaded_file_manager")
    kind = mimetypes.guess_type(path)[0] or "application/octet-stream"
    record = manager.UploadedFileRec(str(path), path.name, kind, path.read_bytes())
    urls = pkgutil.resolve_name("streamlit.proto.Common_pb2:FileURLs")()
    return manager.UploadedFile(record, urls)
