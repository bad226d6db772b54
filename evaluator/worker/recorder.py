"""Records a trial's spans, and sends each change at once so that a killed trial leaves a trace."""

from __future__ import annotations

import concurrent.futures
import contextlib
import functools
import hashlib
import itertools
import json
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, Literal

from ..trace import Aspect, BlindSpot, BlindSpotCause, Kind, Member, Notice, NoticeKind, Status
from .jsonable import to_jsonable

_current: ContextVar[OpenSpan | None] = ContextVar("crewgate_span", default=None)


@dataclass(eq=False)
class OpenSpan:
    """A span that can still change, because its trial is running. `fields` holds what was sent."""

    id: int
    kind: Kind
    parent: OpenSpan | None
    key: object = None
    """The value by which an adapter finds this span again when its closing event arrives."""
    is_open: bool = False
    in_body: bool = False
    """True while the tool's own function, or the receiver of the handoff, is running."""
    reported_error: str | None = None
    """A failure that a tool's body, such as an MCP call, reported without raising it."""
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
    """Opens, updates and closes the spans of one trial, and sends each change to crewgate.

    Each thread and coroutine has its own current span, which becomes the parent of new spans.
    """

    def __init__(
        self, send: Callable[[dict[str, object]], None], next_id: Callable[[], int] | None = None
    ) -> None:
        self._send = send
        self._next_id = next_id or itertools.count(1).__next__
        self.began = 0.0
        """When the crew started, by the monotonic clock, which all processes share."""
        self._notes: list[str] = []
        self.spans: list[OpenSpan] = []
        self.members: dict[Member, None] = {}

    def send(self, message: dict[str, object]) -> None:
        """Send crewgate a message as it is."""
        self._send(message)

    def begin(self) -> None:
        """Start the trial's clock. This is called once the project has been loaded."""
        self.began = self.began or time.monotonic()
        self._send({"began": True})

    def enclosing(self) -> Iterator[OpenSpan]:
        """Yield the open spans around the calling code, innermost first."""
        span = _current.get()
        while span:
            if span.is_open:
                yield span
            span = span.parent

    @property
    def current(self) -> OpenSpan | None:
        """The innermost open span around the calling code."""
        return next(self.enclosing(), None)

    @property
    def position(self) -> OpenSpan | None:
        """The span that this thread or coroutine entered last, even if it has closed since."""
        return _current.get()

    @contextlib.contextmanager
    def at(self, position: OpenSpan | None) -> Iterator[None]:
        """Make `position` the current span inside this block, then restore the old one."""
        before = _current.get()
        _current.set(position)
        try:
            yield
        finally:
            _current.set(before)

    def nearest(self, kind: Kind, key: object = None) -> OpenSpan | None:
        """Return the innermost open span of this kind, and with this key if one is given."""
        around = (span for span in self.enclosing() if span.kind == kind)
        return next((span for span in around if key is None or span.key == key), None)

    def add(
        self, kind: Kind, key: object = None, *, within: OpenSpan | None = None, **fields: Any
    ) -> OpenSpan:
        """Record a span without making it the current one."""
        parent, agent = within or self.current, self.nearest("agent")
        if self._notes:
            fields["notes"], self._notes = self._notes, []
        span = OpenSpan(self._next_id(), kind, parent, key)
        self.spans.append(span)
        origin = {"parent": parent and parent.id, "agent": agent and agent.name}
        self.update(span, **{"kind": kind, "start": self.now(), **origin, **fields})
        return span

    def open(self, kind: Kind, key: object = None, **fields: Any) -> OpenSpan:
        """Record a span and make it the current one."""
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

    def declare(self, kind: Kind, name: str, *aliases: str, **details: Any) -> None:
        """Record that the crew has this agent, tool, step or guardrail, whether or not it runs."""
        others = tuple(alias for alias in aliases if alias and alias != name)
        member = Member(kind=kind, name=name, aliases=others, **details)
        if member not in self.members:
            self.members[member] = None
            self._send({"member": to_jsonable(member)})

    def note(self, text: str) -> None:
        """Add a remark about the whole trial to the report. It is sent with the next span."""
        self._notes.append(text)

    def blind_spot(
        self,
        cause: BlindSpotCause,
        reason: str,
        *,
        hides: tuple[Aspect, ...],
        only: tuple[Literal["agent", "tool"], str] | None = None,
    ) -> None:
        """Record that part of the trial is out of sight. `only` limits that to an agent or tool."""
        here, limit = self.current, dict([only] if only else [])
        spot = BlindSpot(
            cause=cause,
            hides=hides,
            reason=reason,
            span=here.id if here else None,
            agent=limit.get("agent"),
            tool=limit.get("tool"),
        )
        self._send({"blind_spot": to_jsonable(spot)})

    def notice(self, kind: NoticeKind, message: str) -> None:
        """Record a failure that the crew survived, so that the report shows it even on a pass."""
        here = self.current
        notice = Notice(kind=kind, message=message, span=here.id if here else None)
        self._send({"notice": to_jsonable(notice)})

    def paused(self, key: str, waiting_for: str) -> None:
        """Record that a run waits for a person. Unless it is resumed, the trial ends as paused.

        `waiting_for` completes the sentence "It paused for ...".
        """
        self._send({"pause": to_jsonable([key, waiting_for])})

    def resumed(self, key: str) -> None:
        self._send({"pause": [to_jsonable(key), None]})

    def fingerprint(self, what: str, value: object) -> None:
        """Record a hash of one part of the crew, such as a prompt, so that changes can be named."""
        digest = hashlib.sha256(json.dumps(to_jsonable(value), sort_keys=True).encode()).hexdigest()
        self._send({"fingerprint": [to_jsonable(what), digest[:12]]})

    @contextlib.contextmanager
    def reporting_faults(self) -> Iterator[None]:
        """Report an exception in this block as a tracing fault, which makes the trial an error.

        The exception is not raised further, because it would look like the crew's own.
        """
        try:
            yield
        except Exception:
            self._send({"fault": f"Tracing failed.\n{traceback.format_exc(limit=-2)}"})

    def now(self) -> float:
        return round(time.monotonic() - self.began, 4) if self.began else 0.0


def follow_threads() -> None:
    """Make work that is passed to another thread stay inside the span that passed it on."""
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
