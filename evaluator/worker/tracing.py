"""Puts together everything that traces one of a trial's processes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from .adapters import FrameworkAdapter, Instrumentation
from .children.journal import TrialJournal
from .children.launching import LaunchInterceptor
from .children.relay import ChildRelay
from .frameworks import ActiveAdapters
from .handoffs import HandoffTracker
from .http import label_requests
from .kickoffs import KickoffTracker
from .recorder import SpanRecorder, follow_threads
from .stubs import ToolStub
from .tools import ToolTracker


class ProcessTracing:
    """Traces the trial's own process, or one that its crew started. Messages go to `send`."""

    def __init__(
        self,
        preloaded: Sequence[FrameworkAdapter],
        send: Callable[[dict[str, object]], None],
        journal: TrialJournal,
        root: Path,
    ) -> None:
        self._root = root
        recorder = SpanRecorder(send, journal.next_span_id)
        tools = ToolTracker(recorder)
        self.instrumentation = Instrumentation(
            recorder=recorder,
            tools=tools,
            handoff_tracker=HandoffTracker(recorder, tools),
            kickoffs=KickoffTracker(recorder),
        )
        self.frameworks = ActiveAdapters(preloaded, self.instrumentation, root, root.parent)
        self.children = ChildRelay(self.instrumentation, journal)
        self._launches = LaunchInterceptor(self.instrumentation, journal, self.children, root)

    def start(self, gateway: str, stubs: dict[str, dict[str, Any]]) -> None:
        """Trace this process, and any that it starts, with these stubs in place of their tools."""
        self.instrumentation.tools.stubs.update(
            {name: ToolStub(self._root, settings) for name, settings in stubs.items()}
        )
        self.frameworks.observe()
        follow_threads()
        label_requests(self.instrumentation.recorder, gateway)
        self._launches.install({"root": str(self._root), "gateway": gateway, "stubs": stubs})
