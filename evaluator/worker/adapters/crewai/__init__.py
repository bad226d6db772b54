"""CrewAI, from 0.203 on."""

from __future__ import annotations

import contextlib
import importlib
import importlib.metadata
import os
import pkgutil
import re
import sys
from pathlib import Path
from typing import Any

from ...errors import Unrunnable
from ...http import share_certificates
from ...recorder import Recorder
from ...tools import Tools
from .events import Listener
from .tools import ToolCalls

OLDEST = (0, 203)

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

# Imported lazily, and so once in every trial unless the parent has them already.
_LAZY = (
    "openai.resources",
    "openai.types.chat",
    "httpcore",
    "httpcore2",
    "anyio._backends._asyncio",
    "openai.resources.chat",
    "crewai.project",
    "crewai.skills.tool",
    "crewai.llms.providers.openai.completion",
)

# Pydantic builds these models' validators on first use, which is half of a short trial's CPU.
_DEFERRED = (
    "crewai.tools.agent_tools.delegate_work_tool:DelegateWorkTool",
    "crewai.tools.agent_tools.ask_question_tool:AskQuestionTool",
    "crewai.events.types.agent_events:AgentExecutionStartedEvent",
    "crewai.events.types.agent_events:AgentExecutionCompletedEvent",
    "openai.types.chat:ChatCompletion",
    "openai.types.chat:ChatCompletionMessage",
    "openai.types.chat.chat_completion:Choice",
)


class CrewAI:
    def warm_up(self, project: Path) -> str:
        version = _supported_version()
        os.environ.update(_NO_TELEMETRY)
        _stop_searching_for_dotenv()
        importlib.import_module("crewai")
        for name in (*_LAZY, *_imported_by(project, "crewai_tools", "litellm")):
            # If a trial needs a module that fails here, the trial will report the failure.
            with contextlib.suppress(Exception):
                importlib.import_module(name)
        for name in _DEFERRED:
            with contextlib.suppress(Exception):
                pkgutil.resolve_name(name).model_rebuild()
        share_certificates()
        return f"crewai {version}"

    def isolate(self, workspace: Path) -> None:
        storage = workspace / "crewai"
        storage.mkdir(exist_ok=True)
        os.environ["CREWAI_STORAGE_DIR"] = str(storage)
        # Until 1.9 at least, these hold the path that was current at import.
        for name in ("config", "constants"):
            module: Any = sys.modules.get(f"crewai.rag.chromadb.{name}")
            if module:
                module.DEFAULT_STORAGE_PATH = str(storage)

    def observe(self, recorder: Recorder, tools: Tools) -> None:
        calls = ToolCalls(recorder, tools)
        calls.install()
        Listener(recorder, calls).install()
        _raise_from_async_tasks()


def _supported_version() -> str:
    try:
        version = importlib.metadata.version("crewai")
    except importlib.metadata.PackageNotFoundError:
        raise Unrunnable(
            "CrewAI is not installed in the crew's environment. Add `crewai` to the project's "
            "dependencies, or point --python at an environment that has it."
        ) from None
    if tuple(map(int, re.findall(r"\d+", version)[:2])) < OLDEST:
        raise Unrunnable(
            f"The project uses CrewAI {version}, and crewgate supports "
            f"{OLDEST[0]}.{OLDEST[1]} and later. Upgrade CrewAI in the project's dependencies."
        )
    return version


def _stop_searching_for_dotenv() -> None:
    """CrewAI looks for a `.env` above site-packages, which may be the user's own checkout.

    That file's keys would enter the trial, and its base URL would go round the gateway.
    """
    with contextlib.suppress(ImportError):
        for name in ("dotenv", "dotenv.main"):
            module: Any = importlib.import_module(name)
            module.find_dotenv = lambda *args, **kwargs: ""


def _imported_by(project: Path, *modules: str) -> list[str]:
    pattern = re.compile(rf"^\s*(?:from|import)\s+({'|'.join(modules)})\b".encode(), re.MULTILINE)
    sources = (path.read_bytes() for path in project.rglob("*.py") if path.is_file())
    return sorted({name.decode() for source in sources for name in pattern.findall(source)})


def _raise_from_async_tasks() -> None:
    """On 0.203 and 1.0 an async task that raises leaves kickoff waiting for ever."""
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
