"""Spans as they open and close, sent at once so that a trial that dies leaves its trace."""

from __future__ import annotations

import concurrent.futures
import contextlib
import functools
import hashlib
import itertools
import json
import os
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from ..trace import Kind, Member, Status
from .jsonable import to_jsonable

_current: ContextVar[OpenSpan | None] = ContextVar("crewgate_span", default=None)


@dataclass(eq=False)
class OpenSpan:
    """A span while the trial runs. `fields` is what has been sent of it."""

    id: int
    kind: Kind
    parent: OpenSpan | None
    key: object = None
    """What the event that closes it will be recognised by."""
    is_open: bool = False
    in_body: bool = False
    """A tool's body is running, or a handoff's receiver is."""
    fields: dict[str, Any] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return str(self.fields.get("name", ""))

    @property
    def runs(self) -> int:
        return int(self.fields.get("runs", 0))

    @property
    def final(self) -> bool:
        return bool(self.fields.get("final"))


class SpanRecorder:
    """Each thread and coroutine has a current span, which new spans go inside."""

    def __init__(self, send: Callable[[dict[str, object]], None]) -> None:
        self._send = send
        self._ids = itertools.count(1)
        self._began = 0.0
        self._notes: list[str] = []
        self.spans: list[OpenSpan] = []
        self.members: dict[Member, None] = {}
        os.register_at_fork(after_in_child=self._renumber)

    def _renumber(self) -> None:
        """A process that the crew forks must not reuse ids, and so overwrite its parent's spans."""
        self._ids = itertools.count((os.getpid() % 9_000 + 1) * 100_000)

    def begin(self) -> None:
        """The project is loaded, and the crew's own time starts."""
        self._began = self._began or time.monotonic()
        self._send({"began": True})

    def enclosing(self) -> Iterator[OpenSpan]:
        """The open spans around this point, innermost first."""
        span = _current.get()
        while span:
            if span.is_open:
                yield span
            span = span.parent

    @property
    def current(self) -> OpenSpan | None:
        return next(self.enclosing(), None)

    @property
    def position(self) -> OpenSpan | None:
        """The span last entered here, even if it has closed since."""
        return _current.get()

    @contextlib.contextmanager
    def at(self, position: OpenSpan | None) -> Iterator[None]:
        """Work from another position, and come back."""
        before = _current.get()
        _current.set(position)
        try:
            yield
        finally:
            _current.set(before)

    def nearest(self, kind: Kind, key: object = None) -> OpenSpan | None:
        around = (span for span in self.enclosing() if span.kind == kind)
        return next((span for span in around if key is None or span.key == key), None)

    def add(
        self, kind: Kind, key: object = None, *, within: OpenSpan | None = None, **fields: Any
    ) -> OpenSpan:
        """Record a span without entering it."""
        parent, agent = within or self.current, self.nearest("agent")
        if self._notes:
            fields["notes"], self._notes = self._notes, []
        span = OpenSpan(next(self._ids), kind, parent, key)
        self.spans.append(span)
        place = {"parent": parent and parent.id, "agent": agent and agent.name}
        self.update(span, **{"kind": kind, "start": self.now(), **place, **fields})
        return span

    def open(self, kind: Kind, key: object = None, **fields: Any) -> OpenSpan:
        span = self.add(kind, key, **fields)
        self.enter(span)
        return span

    def enter(self, span: OpenSpan) -> None:
        span.is_open = True
        _current.set(span)

    def update(self, span: OpenSpan, **fields: Any) -> None:
        fields = {name: to_jsonable(value) for name, value in fields.items()}
        span.fields.update(fields)
        self._send({"span": {"id": span.id, **fields}})

    def close(self, span: OpenSpan | None, status: Status = "ok", **fields: Any) -> None:
        if span and span.is_open:
            span.is_open = False
            self.update(span, status=status, end=self.now(), **fields)

    def declare(self, kind: Kind, name: str, *aliases: str) -> None:
        """Note that the crew has this agent, tool, step or guardrail."""
        member = Member(kind=kind, name=name, aliases=tuple(a for a in aliases if a and a != name))
        if member not in self.members:
            self.members[member] = None
            self._send({"member": to_jsonable(member)})

    def note(self, text: str) -> None:
        """Something for the report to say about the whole trial. The next span carries it."""
        self._notes.append(text)

    def fingerprint(self, what: str, value: object) -> None:
        """Note one of the things that the crew is made of, as a hash that holds no text."""
        digest = hashlib.sha256(json.dumps(to_jsonable(value), sort_keys=True).encode()).hexdigest()
        self._send({"fingerprint": [to_jsonable(what), digest[:12]]})

    @contextlib.contextmanager
    def reporting_faults(self) -> Iterator[None]:
        """A fault in tracing voids the trial, and must not surface as the crew's exception."""
        try:
            yield
        except Exception:
            self._send({"fault": f"Tracing failed.\n{traceback.format_exc(limit=-2)}"})

    def now(self) -> float:
        return round(time.monotonic() - self._began, 4) if self._began else 0.0


def follow_threads() -> None:
    """Let work that is handed to another thread stay inside the span that handed it over."""
    start = threading.Thread.start
    submit: Any = concurrent.futures.ThreadPoolExecutor.submit

    def carried(function: Callable[..., Any]) -> Callable[..., Any]:
        span = _current.get()

        def run(*args: Any, **kwargs: Any) -> Any:
            _current.set(span)
            return function(*args, **kwargs)

        return run

    @functools.wraps(start)
    def start_inside(thread: Any) -> None:
        thread.run = carried(thread.run)
        start(thread)

    @functools.wraps(submit)
    def submit_inside(pool: Any, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        return submit(pool, carried(function), *args, **kwargs)

    threading.Thread.start = start_inside  # type: ignore[method-assign, assignment]
    concurrent.futures.ThreadPoolExecutor.submit = submit_inside  # type: ignore[method-assign]
