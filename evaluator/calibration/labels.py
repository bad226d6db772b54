"""The labels file, which the HTML report saves and a team commits."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from evaluator.errors import BadUsage
from evaluator.files import write_atomically
from evaluator.report.model import JudgeSetup, digest
from evaluator.suite.document import read_text
from evaluator.text import slug

LABELS_FORMAT = 2
"""Format 2 added `about`, `of_trial` and the run's `pass_rate`."""
LABELS_FILES = "crewgate-labels*.json"
"""The files beside a suite that a run reads. A browser numbers a second download."""
_ROUNDING = 1e-9


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class LabelEvidence(_Record):
    """The trial as the person saw it."""

    request: Any = None
    steps: list[dict[str, Any]] = []
    answer: Any = None
    cut: bool = False
    """Whether long texts or steps were left out."""


class JudgeAnswer(_Record):
    """What one judge said about one criterion in one trial."""

    model: str
    score: float = Field(ge=0, le=1)
    reason: str = ""


class LabelledTrial(_Record):
    """A trial that counts in the run's pass rate, and whose outcome the judge alone decided."""

    results: int = Field(gt=0)
    """The number of the judge's verdicts on it."""
    weight: float = Field(ge=1e-12, le=1)
    """Its share of the pass rate."""


class Label(_Record):
    """A person's answer on one criterion in one trial, beside the judge's."""

    case: str
    trial: int
    criterion: str
    never: bool = False
    """Whether the check bans the criterion, so that a trial passes by not meeting it."""
    minimum: float = Field(gt=0, le=1)
    about: str = ""
    """The part of the trial that the judge was shown. It is empty for all of it."""
    met: bool
    """Whether the person found the criterion to be true."""
    judge: JudgeAnswer
    evidence: LabelEvidence = LabelEvidence()
    of_trial: LabelledTrial | None = None

    @property
    def setup(self) -> JudgeSetup:
        return self.judge.model, self.criterion, self.never, self.minimum, self.about

    @property
    def person_passes(self) -> bool:
        return self.met != self.never

    @property
    def judge_passes(self) -> bool:
        return self.passes_at(self.minimum)

    def passes_at(self, minimum: float) -> bool:
        """Return whether the judge would pass the trial if the check had this `min`."""
        return (self.judge.score >= minimum - _ROUNDING) != self.never


class SampledPassRate(_Record):
    """A run's pass rate, and the shares of it that rest on the judge alone."""

    reported: float = Field(ge=0, le=1)
    judge_passed: float = Field(ge=0, le=1)
    judge_failed: float = Field(ge=0, le=1)


class SampledRun(_Record):
    """The run that the labels are a random sample of."""

    results: int = Field(gt=0)
    """The number of verdicts that the judge gave: one for each criterion in each trial."""
    passed: int = Field(ge=0)
    pass_rate: SampledPassRate | None = None


class LabelsFile(_Record):
    """A set of labels. `sample_of` is None unless they are a random sample of one run."""

    format: int
    sample_of: SampledRun | None = None
    labels: list[Label] = Field(min_length=1)

    @model_validator(mode="after")
    def _fits_its_run(self) -> Self:
        passed = sum(label.judge_passes for label in self.labels)
        run = self.sample_of
        if run and (passed > run.passed or len(self.labels) - passed > run.results - run.passed):
            raise ValueError("these labels cannot all come from the run in `sample_of`: remove it")
        return self


def read_labels(path: Path) -> LabelsFile:
    """Read and validate a labels file, or raise BadUsage."""
    advice = "Save the labels from a run's report.html."
    try:
        data = json.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise BadUsage(f"{path} is not JSON: {error}. {advice}") from None
    if not (isinstance(data, dict) and isinstance(data.get("format"), int) and "labels" in data):
        needs = "it needs `labels`, and a whole number as its `format`"
        raise BadUsage(f"{path} is not a labels file: {needs}. {advice}")
    if data["format"] > LABELS_FORMAT:
        raise BadUsage(
            f"{path} is format {data['format']}, and this crewgate reads up to {LABELS_FORMAT}. "
            "Upgrade it."
        )
    try:
        return LabelsFile.model_validate(data)
    except ValidationError as invalid:
        mistake = invalid.errors()[0]
        where = ".".join(map(str, mistake["loc"])) or "the top"
        raise BadUsage(f"{path} has a mistake at {where}: {mistake['msg']}.") from None


def save_labels(labels: Sequence[Label], model: str, folder: Path) -> Path:
    """Save the labels with one judge's answers under a name that a run reads, or raise BadUsage.

    That judge read each whole trial, so its answers do not measure it on a part of one.
    """
    if not (whole := [label for label in labels if not label.about]):
        raise BadUsage("--save: these labels are all for checks with `about` or `turn`.")
    path = folder / LABELS_FILES.replace("*", f"-{slug(model)}-{digest(model, whole)[:6]}")
    text = json.dumps(LabelsFile(format=LABELS_FORMAT, labels=whole).model_dump(), indent=1)
    write_atomically(path, text + "\n")
    return path
