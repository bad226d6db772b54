"""Measures a suite's judges from the labels files beside it, for the run's report."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from evaluator.calibration.agreement import agreement_of
from evaluator.calibration.labels import LABELS_FILES, Label, read_labels
from evaluator.errors import BadUsage
from evaluator.report.model import JudgeMeasurement, JudgeSetup, digest
from evaluator.text import count


def measurements_in(folder: Path) -> tuple[list[JudgeMeasurement], list[str]]:
    """Return what the folder's labels show, and notes on any that had to be left out."""
    labels, notes = [], []
    for path in sorted(folder.glob(LABELS_FILES)):
        try:
            labels += read_labels(path).labels
        except BadUsage as why:  # Labels gate nothing, so they must not cost a run its report.
            notes.append(f"Some labels were left out. {str(why).replace(str(path), path.name)}")
    # Saving twice gives two files that begin with the same trials. Each counts once.
    copies = defaultdict(list)
    for label in labels:
        copies[label.setup, label.case, label.trial, digest(vars(label.evidence))].append(label)
    agreed = [same[-1] for same in copies.values() if len({label.met for label in same}) == 1]
    if disputed := len(copies) - len(agreed):
        notes.append(
            f"The labels files give both answers for {count(disputed, 'result')}, which the "
            "judge's record leaves out. Delete the labels that are wrong."
        )
    return _measured(agreed), notes


def _measured(labels: Iterable[Label]) -> list[JudgeMeasurement]:
    groups: dict[JudgeSetup, list[Label]] = defaultdict(list)
    for label in labels:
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
