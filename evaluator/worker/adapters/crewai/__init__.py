"""The adapter for CrewAI 0.100 and later."""

from __future__ import annotations

import contextlib
import importlib
import os
import pkgutil
import sys
from pathlib import Path
from typing import Any

from ...errors import CannotStartCrew
from ...http import REQUEST_HOOKS
from ...importing import import_if_available
from ...libraries import imported_libraries, mentions
from ..base import EntryLoader, FrameworkAdapter, Instrumentation, major_minor
from . import legacy
from .a2a import RemoteHandoffInterceptor
from .calls import ToolCallListener
from .direct_steps import watch_direct_steps
from .events import event_types, listen
from .legacy.old_api import accept_old_api
from .lifecycle import LifecycleListener
from .members import MemberRecorder
from .memory import MemoryListener
from .models import ModelCallListener
from .providers import (
    complete_gemini_request,
    ignore_max_rpm_on_request,
    set_provider_variables_on_demand,
)
from .tools import ToolBodyWatcher

OLDEST = (0, 100)

# CrewAI and its dependencies read these at import.
_NO_TELEMETRY = {
    "CREWAI_DISABLE_TELEMETRY": "true",
    "CREWAI_DISABLE_VERSION_CHECK": "true",
    "CREWAI_TRACING_ENABLED": "false",
    "CREWAI_TESTING": "true",  # Skips a 20-second question about traces on the first run.
    "ANONYMIZED_TELEMETRY": "False",
    "MEM0_TELEMETRY": "False",
    "EC_TELEMETRY": "false",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
}

# CrewAI imports these on first use. Importing them in the parent saves every trial from doing so.
_LAZY = (
    "crewai.project",
    "crewai.skills.tool",
    "crewai.hooks.contexts",
    "crewai.tools.mcp_native_tool",
    "crewai.tools.mcp_tool_wrapper",
    f"{__name__}.loader",
    "crewai.llms.providers.openai.completion",
)

# Pydantic builds these models' validators on first use, which would take half of a short trial's
# CPU time.
_DEFERRED = (
    "crewai.tools.agent_tools.delegate_work_tool:DelegateWorkTool",
    "crewai.tools.agent_tools.ask_question_tool:AskQuestionTool",
    "crewai.events.types.agent_events:AgentExecutionStartedEvent",
    "crewai.events.types.agent_events:AgentExecutionCompletedEvent",
    "openai.types.chat:ChatCompletion",
    "openai.types.chat:ChatCompletionMessage",
    "openai.types.chat.chat_completion:Choice",
)

# The same two lists, for a project that mentions memory.
_LAZY_FOR_MEMORY = (
    "crewai.memory.encoding_flow",
    "crewai.memory.recall_flow",
    "crewai.tools.memory_tools",
)
_DEFERRED_FOR_MEMORY = (
    "openai.types:CreateEmbeddingResponse",
    "openai.types:Embedding",
    "openai.types.create_embedding_response:Usage",
)


class CrewAIAdapter(FrameworkAdapter):
    """Imports, isolates and traces CrewAI."""

    title, distribution, module = "CrewAI", "crewai", "crewai"
    companions = ("crewai_tools",)
    definitions = ("crew.json", "crew.jsonc", "agent.json", "agent.jsonc")
    tested = (f"{OLDEST[0]}.{OLDEST[1]}", "1.15")
    environment = _NO_TELEMETRY

    def reads(self, file: Path) -> bool:
        return True  # A CrewAI definition file may have any name.

    def warm_up(self, project: Path) -> None:
        version = self.version() or "0"
        if major_minor(version) < OLDEST:
            raise CannotStartCrew(
                f"The project uses CrewAI {version}, and crewgate supports {self.tested[0]} and "
                "later. Upgrade CrewAI in the project's dependencies."
            )
        legacy.disable_telemetry()
        importlib.import_module("crewai")
        wanted = imported_libraries(project, project.rglob("*.py"), ("crewai_tools", "litellm"))
        has_memory = mentions(project.rglob("*.py"), "memory")
        import_if_available(*_LAZY, *sorted(wanted), *_LAZY_FOR_MEMORY * has_memory)
        for name in _DEFERRED + _DEFERRED_FOR_MEMORY * has_memory:
            with contextlib.suppress(Exception):
                pkgutil.resolve_name(name).model_rebuild()
        for prepare in (_prepare_executor, event_types):
            with contextlib.suppress(Exception):
                prepare()

    def isolate(self, workspace: Path) -> None:
        storage = workspace / "crewai"
        storage.mkdir(exist_ok=True)
        os.environ["CREWAI_STORAGE_DIR"] = str(storage)
        # From 0.186 to 1.9 at least, these modules keep the storage path that was current at
        # import:
        # https://github.com/crewAIInc/crewAI/blob/1.9.3/lib/crewai/src/crewai/rag/chromadb/constants.py
        for name in ("config", "constants"):
            module: Any = sys.modules.get(f"crewai.rag.chromadb.{name}")
            if module:
                module.DEFAULT_STORAGE_PATH = str(storage)

    def observe(self, instrumentation: Instrumentation) -> EntryLoader:
        from .kickoffs import KickoffInterceptor  # These two import the framework.
        from .loader import CrewAILoader

        recorder = instrumentation.recorder
        bodies = ToolBodyWatcher(recorder, instrumentation.tools)
        calls = ToolCallListener(recorder, instrumentation.tools, bodies)
        models, memory = ModelCallListener(recorder, calls), MemoryListener(recorder)
        kickoffs, remote = KickoffInterceptor(instrumentation), RemoteHandoffInterceptor(recorder)
        lifecycle = LifecycleListener(instrumentation, MemberRecorder(recorder, bodies), calls)
        listen(recorder, lifecycle, models, calls, memory)
        # On an old release `listen` wraps some of the same methods, and must be the inner wrapper.
        for part in (bodies, calls, models, memory, kickoffs, remote):
            part.install()
        watch_direct_steps(recorder)
        set_provider_variables_on_demand()
        ignore_max_rpm_on_request()
        REQUEST_HOOKS.append(complete_gemini_request)
        _raise_from_async_tasks()
        accept_old_api(recorder, self.version())
        return CrewAILoader(instrumentation.kickoffs)


def _prepare_executor() -> None:
    """Do once, in the parent, the setup that CrewAI 1.15 would repeat in every trial.

    In 1.15 an agent runs as a flow, whose definition is built on first use. Each agent also builds
    the same state class, at 15 ms a time, unless `_initial_state_t` already derives from
    `FlowState`:
    https://github.com/crewAIInc/crewAI/blob/1.15.44/lib/crewai/src/crewai/flow/runtime/__init__.py
    """
    executor: Any = pkgutil.resolve_name("crewai.agents.agent_executor:AgentExecutor")
    flow_state: Any = pkgutil.resolve_name("crewai.flow.flow:FlowState")
    state = executor._initial_state_t
    if not issubclass(state, flow_state):
        executor._initial_state_t = type(state)("StateWithId", (flow_state, state), {})
    executor.flow_definition()


def _raise_from_async_tasks() -> None:
    """Make an async task's exception reach `kickoff`, which in 0.203 and 1.0 would wait for ever.

    In those versions, `Task._execute_task_async` never gives the exception to its future:
    https://github.com/crewAIInc/crewAI/blob/1.0.0/lib/crewai/src/crewai/task.py
    """
    task: Any = pkgutil.resolve_name("crewai:Task")
    if not (execute := getattr(task, "_execute_task_async", None)):
        return

    def reporting(*args: Any) -> None:
        future = args[-1]
        try:
            execute(*args)
        except BaseException as error:
            if not future.done():
                future.set_exception(error)

    task._execute_task_async = reporting
