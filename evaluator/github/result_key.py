"""What a job's result is about. Its comment, incident and artifact are all known by that."""

import hashlib
import os
import re
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict

from evaluator.github.job import GitHubJob
from evaluator.options import RunOptions
from evaluator.suite import suite_file

ChosenBy = Literal["input", "label", "event"]


class ResultKey(BaseModel):
    model_config = ConfigDict(frozen=True)

    suite: str
    variant: str = ""
    tier: str
    chosen_by: ChosenBy

    @classmethod
    def of_job(cls, job: GitHubJob, options: RunOptions, variant: str) -> "ResultKey":
        """The tier is a guess, since the suite may turn out to be unreadable."""
        suite = Path(os.path.relpath(suite_file(options.config))).as_posix()
        usual = "nightly" if job.event in ("schedule", "workflow_dispatch") else "smoke"
        tier = options.tier or next(iter(job.labelled_tiers), usual)
        chosen_by = "input" if options.tier else _label_or_event(job, tier)
        return cls(suite=suite, variant=variant, tier=tier, chosen_by=chosen_by)

    def with_tier(self, tier: str, job: GitHubJob) -> "ResultKey":
        if self.chosen_by == "input":
            return self
        return self.model_copy(update={"tier": tier, "chosen_by": _label_or_event(job, tier)})

    def shares_suite(self, other: "ResultKey") -> bool:
        return (self.suite, self.variant) == (other.suite, other.variant)

    def shares_comment(self, other: "ResultKey") -> bool:
        # A suite that cannot be read does not say what the event's tier is called.
        by_event = self.chosen_by == other.chosen_by == "event"
        return self.shares_suite(other) and (self.tier == other.tier or by_event)

    @property
    def artifact(self) -> str:
        """Each job of a run needs a name of its own, and a name cannot hold a path."""
        name = "crewgate-" + re.sub(r"[^\w.-]", "-", self.tier)
        if (self.suite, self.variant) == ("crewgate.yaml", ""):
            return name
        digest = hashlib.sha256(f"{self.suite}\n{self.variant}".encode()).hexdigest()
        words = re.findall(r"\w+", f"{Path(self.suite).parent} {self.variant}")
        return "-".join([name, *words[-4:], digest[:6]])


def _label_or_event(job: GitHubJob, tier: str) -> ChosenBy:
    return "label" if tier in job.labelled_tiers else "event"
