"""The crew and the scripted model that every part of the speed benchmark runs."""

import os
import shutil
import sys
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

from benchmarks.measure import Cost, measure
from evaluator.scripted import Script, ScriptedModel

REPOSITORY = Path(__file__).parents[2]
CREWAI = "crewai==1.15.44"
LATENCY = 0.5
NO_TELEMETRY = {
    "CREWAI_DISABLE_TELEMETRY": "true",
    "CREWAI_DISABLE_VERSION_CHECK": "true",
    "CREWAI_TRACING_ENABLED": "false",
    "ANONYMIZED_TELEMETRY": "False",
    "DEEPEVAL_TELEMETRY_OPT_OUT": "1",
}


@dataclass(frozen=True)
class Bench:
    folder: Path
    model: ScriptedModel
    script: Script
    sandboxes: tuple[str, ...]
    has_memory: bool = False
    """Whether `folder` holds the crew with memory and knowledge, in place of the plain one."""

    def run(self, *command: str | Path, latency: float = LATENCY, **more: str) -> Cost:
        self.model.script = self.script.model_copy(update={"delay_seconds": latency})
        # A trial is not recorded if a reply holds the key, so it must not be the model's name.
        provider = {"OPENAI_BASE_URL": self.model.url, "OPENAI_API_KEY": "not-a-real-key"}
        env = {**os.environ, **NO_TELEMETRY, **provider, "MODEL": "gpt-4o-mini", **more}
        # Like the peers, an installed crewgate does not compile its own source in every run.
        env.pop("PYTHONDONTWRITEBYTECODE", None)
        return measure(command, self.folder, env)

    def peer(self, *command: str | Path, latency: float = LATENCY) -> Cost:
        with tempfile.TemporaryDirectory() as empty:  # No run recalls an earlier one's memories.
            return self.run(*command, latency=latency, PYTHONPATH="src:.", CREWAI_STORAGE_DIR=empty)

    def ours(self, sandbox: str, trials: int, *more: str, latency: float = LATENCY) -> Cost:
        """That many trials of each of the four cases."""
        options = ["--sandbox", sandbox, "--trials", str(trials), *more]
        return self.run(sys.executable, "-m", "evaluator", "run", *options, latency=latency)

    def with_memory(self) -> "Bench":
        """Return the same benchmark on a copy of the crew that has memory and knowledge."""
        folder = self.folder.with_name("crew-with-memory")
        shutil.copytree(self.folder, folder, dirs_exist_ok=True)
        crew = folder / "src/support_crew/crew.py"
        before, found, after = crew.read_text().rpartition("Crew(")
        assert found
        source = "crewai.knowledge.source.string_knowledge_source"
        knowledge = "[StringKnowledgeSource(content='Orders ship within two days.')]"
        crew.write_text(
            f"from {source} import StringKnowledgeSource\n"
            f"{before}Crew(memory=True, knowledge_sources={knowledge}, {after}"
        )
        return replace(self, folder=folder, has_memory=True)
