"""Identifies which comment, incident and artifact belong to a job's result."""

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
"""What selected the tier: the action's input, a pull request's label, or the event."""


class ResultKey(BaseModel):
    """The suite, variant and tier that a result is for."""

    model_config = ConfigDict(frozen=True)

    suite: str
    variant: str = ""
    tier: str
    chosen_by: ChosenBy

    @classmethod
    def of_job(cls, job: GitHubJob, options: RunOptions, variant: str) -> "ResultKey":
        """Build the key before the suite is read. Until then the tier is only a guess."""
        suite = Path(os.path.relpath(suite_file(options.config))).as_posix()
        usual = "nightly" if job.event in ("schedule", "workflow_dispatch") else "smoke"
        tier = options.tier or next(iter(job.labelled_tiers), usual)
        chosen_by = "input" if options.tier else _label_or_event(job, tier)
        return cls(suite=suite, variant=variant, tier=tier, chosen_by=chosen_by)

    def with_tier(self, tier: str, job: GitHubJob) -> "ResultKey":
        """Return the key with the guessed tier replaced by the one that the suite selected."""
        if self.chosen_by == "input":
            return self
        return self.model_copy(update={"tier": tier, "chosen_by": _label_or_event(job, tier)})

    def shares_suite(self, other: "ResultKey") -> bool:
        return (self.suite, self.variant) == (other.suite, other.variant)

    def shares_comment(self, other: "ResultKey") -> bool:
        """Whether the two results belong in the same pull request comment."""
        # If the suite could not be read, the name of the event's tier was only a guess.
        by_event = self.chosen_by == other.chosen_by == "event"
        return self.shares_suite(other) and (self.tier == other.tier or by_event)

    @property
    def artifact(self) -> str:
        """The artifact's name. It must differ for each job of a run, and cannot contain a path."""
        name = "crewgate-" + re.sub(r"[^\w.-]", "-", self.tier)
        if (self.suite, self.variant) == ("crewgate.yaml", ""):
            return name
        digest = hashlib.sha256(f"{self.suite}\n{self.variant}".encode()).hexdigest()
        words = re.findall(r"\w+", f"{Path(self.suite).parent} {self.variant}")
        return "-".join([name, *words[-4:], digest[:6]])


def _label_or_event(job: GitHubJob, tier: str) -> ChosenBy:
    return "label" if tier in job.labelled_tiers else "event"
