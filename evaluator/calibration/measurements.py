"""Measures a suite's judges from the labels files beside it, for the run's report."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from evaluator.calibration.agreement import agreement_of
from evaluator.calibration.labels import LABELS_FILES, Label, read_labels
from evaluator.errors import BadUsage
from evaluator.report.model import JudgeMeasurement, JudgeSetup


def measurements_in(folder: Path) -> tuple[list[JudgeMeasurement], list[str]]:
    """Return what the folder's labels show, and a note for each file that could not be read."""
    labels, notes = [], []
    for path in sorted(folder.glob(LABELS_FILES)):
        try:
            labels += read_labels(path).labels
        except BadUsage as why:  # Labels gate nothing, so they must not cost a run its report.
            notes.append(f"Some labels were left out. {str(why).replace(str(path), path.name)}")
    return _measured(labels), notes


def _measured(labels: Iterable[Label]) -> list[JudgeMeasurement]:
    # Saving twice gives two files that begin with the same trials. Each counts once.
    distinct = {
        (label.setup, label.case, label.trial, label.evidence.model_dump_json()): label
        for label in labels
    }.values()
    groups: dict[JudgeSetup, list[Label]] = defaultdict(list)
    for label in distinct:
        groups[label.setup].append(label)
    return [
        JudgeMeasurement(
            model=model,
            criterion=criterion,
            never=never,
            minimum=minimum,
            about=about,
            agreement=agreement_of(group),
        )
        for (model, criterion, never, minimum, about), group in groups.items()
    ]
