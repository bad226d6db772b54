"""Installs the trial's tracing and stubs in a new interpreter that the crew has started."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from ..frameworks import prepare_for_imports
from ..recorder import OpenSpan
from ..tracing import ProcessTracing
from .journal import TrialJournal


def join_trial(launch: dict[str, Any]) -> None:
    """Record this process's work inside the spans that were open where it was started."""
    journal = TrialJournal(Path(launch["journal"]))
    if launch["announces"]:
        journal.append({"joined": True})
    settings = journal.read_settings()
    prepare_for_imports()
    tracing = ProcessTracing([], journal.append, journal, Path(settings["root"]))
    recorder, kickoffs = tracing.instrumentation.recorder, tracing.instrumentation.kickoffs
    recorder.began = settings["began"]
    kickoffs.restore(settings["kickoffs"])
    kickoffs.report_to(journal.append)
    for number, kind, name in launch["spans"]:
        recorder.enter(
            OpenSpan(number, kind, recorder.current, in_body=True, fields={"name": name})
        )
    with recorder.reporting_faults():
        tracing.start(settings["gateway"], settings["stubs"])
