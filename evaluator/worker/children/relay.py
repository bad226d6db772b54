"""Passes the messages of a trial's child processes on to crewgate."""

from __future__ import annotations

import _thread
import contextlib
import os
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NoReturn

from ..adapters import Instrumentation
from ..recorder import OpenSpan
from .journal import TrialJournal

_POLL_SECONDS = 0.02
_START_SECONDS = 3
"""How long a new interpreter is given to show that it uses a framework."""


@dataclass(frozen=True, kw_only=True)
class Launch:
    """A child process that runs the project's code, and so may be about to start a crew."""

    pid: int
    is_alive: Callable[[], bool]
    is_new_program: bool
    """False for a fork or a `multiprocessing` function, which may already have the framework."""
    started: float = field(default_factory=time.monotonic)


class ChildRelay:
    """Relays the journal from the trial's own process, and accounts for unfinished children."""

    def __init__(self, instrumentation: Instrumentation, journal: TrialJournal) -> None:
        self._recorder, self._kickoffs = instrumentation.recorder, instrumentation.kickoffs
        self._journal = journal
        self.launches: list[Launch] = []
        self._lock, self._is_polling = threading.Lock(), False
        self._spans: dict[int, dict[int, OpenSpan]] = {}
        """The spans of each child that has imported a framework, by process id and span id."""

    def start_polling(self) -> None:
        """Relay messages as they appear, so that limits apply and a killed trial keeps them.

        This uses a low-level thread, so that a crew which joins every thread does not wait for it.
        """
        if not self._is_polling and self._journal.is_reader:
            self._is_polling = True
            _thread.start_new_thread(self._poll, ())

    def _poll(self) -> None:
        while True:
            time.sleep(_POLL_SECONDS)
            self.catch_up()

    def catch_up(self) -> None:
        """Relay every message that the children have left so far."""
        if not self._journal.is_reader:
            return
        with self._lock, self._recorder.reporting_faults():
            for pid, message in self._journal.new_messages():
                if "span" in message:
                    self._adopt(pid, message["span"])
                elif "joined" in message:
                    self._spans.setdefault(pid, {})
                elif "kickoffs" in message:
                    self._kickoffs.merge(message["kickoffs"])
                else:
                    self._recorder.send(message)

    def _adopt(self, pid: int, change: dict[str, Any]) -> None:
        """Keep a copy of a child's span, from which the trial's answer may have to be read."""
        spans, number = self._spans.setdefault(pid, {}), change.pop("id")
        if number not in spans and "start" in change and "parent" in change:
            spans[number] = OpenSpan(number, change["kind"], None)
            self._recorder.spans.append(spans[number])
            # A pool's worker outlives the turn that started it, and works for later turns too.
            turns = [span for span in self._recorder.spans if span.kind == "turn"]
            if turns and change["parent"] not in spans and (change["parent"] or 0) < turns[-1].id:
                change["parent"] = turns[-1].id
        if number in spans:
            spans[number].fields.update(change)
        self._recorder.send({"span": {"id": number, **change}})

    @contextlib.contextmanager
    def collecting(self) -> Iterator[None]:
        """Run the entry point inside this block. The children's work is gathered at its end."""
        error = None
        try:
            yield
        except BaseException as raised:
            error = raised
            raise
        finally:
            if not self._journal.is_reader:
                _exit_forked_child(error)
            self._wait_for_new_programs()
            self._account_for_children()

    def _wait_for_new_programs(self) -> None:
        for launch in [launch for launch in self.launches if launch.is_new_program]:
            deadline = launch.started + _START_SECONDS
            while (
                launch.pid not in self._spans and launch.is_alive() and time.monotonic() < deadline
            ):
                time.sleep(_POLL_SECONDS)

    def _account_for_children(self) -> None:
        self.catch_up()
        running = {launch.pid: launch.is_alive() for launch in self.launches}
        functions = {launch.pid for launch in self.launches if not launch.is_new_program}
        alive = {pid: running.get(pid, _exists(pid)) for pid in functions | set(self._spans)}
        self.catch_up()  # One may have finished while we looked.
        for pid, is_alive in alive.items():
            spans = list(self._spans.get(pid, {}).values())
            unfinished = [
                s for s in spans if s.kind in ("crew", "flow", "agent") and "end" not in s.fields
            ]
            if is_alive and (unfinished or not spans):
                self._recorder.blind_spot(
                    "child_process",
                    "The entry point returned while a child process was still running, so the rest "
                    "of that process's work was not seen.",
                    hides=("agents", "tools", "prompts", "usage", "requests"),
                )
            elif not is_alive:
                for span in unfinished:
                    span.is_open = True
                    self._recorder.close(span, "failed", error="its process ended before it did")


def _exists(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except OSError:
        return False
    return True


def _exit_forked_child(error: BaseException | None) -> NoReturn:
    """End a child of `os.fork` as Python would, before it answers crewgate in the trial's name."""
    code = error.code if isinstance(error, SystemExit) else error
    with contextlib.suppress(Exception):
        if isinstance(error, Exception):
            traceback.print_exception(error)
        sys.stdout.flush()
    os._exit(code if isinstance(code, int) else int(code is not None))
