"""Watches CrewAI's memory and knowledge searches, and the failures that its memory only logs."""

from __future__ import annotations

import logging
from pathlib import Path
from typing import Any

from ...importing import when_imported
from ...planted_searches import KNOWLEDGE, MEMORY, plant_in_searches
from ...recorder import SpanRecorder


class MemoryListener:
    """Adds a notice to the trace when saving to or recalling from memory fails."""

    def __init__(self, recorder: SpanRecorder) -> None:
        self._recorder = recorder
        self._reported: set[str] = set()

    def install(self) -> None:
        """Watch the log, where 1.9 and earlier put storage errors that have no event.

        https://github.com/crewAIInc/crewAI/blob/1.9.3/lib/crewai/src/crewai/memory/storage/rag_storage.py
        """
        logging.root.addFilter(self._read_log)
        when_imported("crewai.memory.unified_memory", self._watch_recalls)
        when_imported("crewai.memory.contextual.contextual_memory", self._watch_older_recalls)
        when_imported("crewai.knowledge.knowledge", self._watch_knowledge)

    def _watch_recalls(self, module: Any) -> None:
        def add(matches: list[Any], text: str) -> list[Any]:
            record = module.MemoryRecord(content=text)
            return [module.MemoryMatch(record=record, score=1.0), *matches]

        plant_in_searches(self._recorder, MEMORY, module.Memory, "recall", add)

    def _watch_older_recalls(self, module: Any) -> None:
        """Wrap the methods with which 1.9 and earlier join all that they recall into one text."""

        def add(recalled: str, text: str) -> str:
            return f"{recalled}\n- {text}".strip()

        owner = module.ContextualMemory
        for method in vars(owner).keys() & {"build_context_for_task", "abuild_context_for_task"}:
            plant_in_searches(self._recorder, MEMORY, owner, method, add)

    def _watch_knowledge(self, module: Any) -> None:
        def add(results: list[Any], text: str) -> list[Any]:
            # A result's text is under `context` in 0.186 and earlier.
            return [{"content": text, "context": text, "metadata": {}, "score": 1.0}, *results]

        for method in vars(module.Knowledge).keys() & {"query", "aquery"}:
            plant_in_searches(self._recorder, KNOWLEDGE, module.Knowledge, method, add)

    def on_memory_save_failed(self, _: Any, event: Any) -> None:
        self._report("Saving to memory", event.error)

    def on_memory_query_failed(self, _: Any, event: Any) -> None:
        self._report("Recalling from memory", event.error)

    def on_memory_retrieval_failed(self, _: Any, event: Any) -> None:
        self._report("Recalling from memory", event.error)

    def _read_log(self, record: logging.LogRecord) -> bool:
        in_storage = Path(record.pathname).parts[-4:-1] == ("crewai", "memory", "storage")
        if in_storage and record.levelno >= logging.ERROR:
            action = "Saving to memory" if "save" in record.funcName else "Recalling from memory"
            self._report(action, record.getMessage())
        return True

    def _report(self, action: str, error: object) -> None:
        """Report only the first failure of each kind, since every task repeats it."""
        if action not in self._reported:
            self._reported.add(action)
            cause = str(error).strip().partition("\n")[0].rstrip(".")
            self._recorder.notice("memory", f"{action} failed: {cause}.")
